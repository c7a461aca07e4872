services:
  ratewell:
    build: .
    image: ratewell
    command: [serve, --rules, /rules/rules.yaml, --store, "redis://redis"]
    environment:
      # Inside its container it listens beyond loopback, so resets and the dashboard need this.
      RATEWELL_ADMIN_TOKEN: ${RATEWELL_ADMIN_TOKEN:-}
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      # The folder and not the file, so that an editor's new copy is seen.
      - ./examples:/rules:ro
      # Used if you take --store out.
      - state:/var/lib/ratewell
    read_only: true
    cap_drop: [ALL]
    depends_on: [redis]
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes"]
    volumes: ["redis:/data"]
    restart: unless-stopped

volumes:
  redis:
  state:
