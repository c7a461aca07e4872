# For the file provider of Traefik 3.3 or later. Add the middleware `ratewell@file` to each router.
#
# forwardAuth takes one address, so Traefik asks itself, and chooses a server there. Add this entry
# point to the static configuration:
#
#   --entryPoints.ratewell.address=127.0.0.1:8079
#   --entryPoints.ratewell.forwardedHeaders.trustedIPs=127.0.0.1
#
# Traefik waits 30s for an answer, which is above the default --max-delay of 10s. While no Ratewell
# answers, requests get 502.
#
# Behind a load balancer, list it in your own entry point's forwardedHeaders.trustedIPs and in
# Ratewell's --trusted-proxy.

http:
  middlewares:
    ratewell:
      chain:
        middlewares: [ratewell-forget-claims, ratewell-ask]

    # A trusted load balancer passes these on from the client, and Traefik would believe them. If
    # yours always sets X-Forwarded-Host itself, remove that line.
    ratewell-forget-claims:
      headers:
        customRequestHeaders:
          X-Forwarded-Method: ""
          X-Forwarded-Host: ""
          X-Forwarded-Uri: ""

    ratewell-ask:
      forwardAuth:
        address: http://127.0.0.1:8079/v1/auth/traefik
        trustForwardHeader: true
        # Gives the application the host that was judged.
        authResponseHeaders: [X-Forwarded-Host]

    # Repeats only a question that was never sent, for longer than a health check takes.
    ratewell-retry:
      retry: {attempts: 8, initialInterval: 200ms}

  routers:
    ratewell:
      entryPoints: [ratewell]
      rule: Path(`/v1/auth/traefik`)
      # Above your own routers, which are on every entry point unless they name one.
      priority: 1000000
      middlewares: [ratewell-retry]
      service: ratewell
      observability: {accessLogs: false}

  services:
    ratewell:
      failover: {service: ratewell-first, fallback: ratewell-others}
    ratewell-others:
      failover: {service: ratewell-second, fallback: ratewell-unchecked}

    ratewell-first:
      loadBalancer:
        servers: &first [{url: "http://127.0.0.1:8080"}]
        healthCheck: {path: /healthcheck, interval: 1s, timeout: 900ms}
    # It need not be running.
    ratewell-second:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:8680"}]
        healthCheck: {path: /healthcheck, interval: 1s, timeout: 900ms}
    # The first again, for while it is alone and about to stop, or has only just started.
    ratewell-unchecked:
      loadBalancer:
        servers: *first
