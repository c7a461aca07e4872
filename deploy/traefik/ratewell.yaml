# For the file provider. Add the middleware `ratewell@file` to each router.
#
# Traefik waits 30s for an answer, which is above the default --max-delay of 10s. While Ratewell is
# stopped, requests get 500.
#
# Behind a load balancer, list it in the entry point's forwardedHeaders.trustedIPs and in
# Ratewell's --trusted-proxy.

http:
  middlewares:
    ratewell:
      chain:
        middlewares: [ratewell-forget-claims, ratewell-ask]

    # A trusted load balancer passes these on from the client, and Traefik would believe them.
    ratewell-forget-claims:
      headers:
        customRequestHeaders:
          X-Forwarded-Method: ""
          X-Forwarded-Host: ""
          X-Forwarded-Uri: ""

    ratewell-ask:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/auth/traefik
        trustForwardHeader: true
