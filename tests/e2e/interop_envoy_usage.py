"""Usage that the real Envoy reports once a response is done."""

import os

from harness import Client, Process, accepts, eventually, free_port

LIMITS = """
domain: d
descriptors: [{key: generic_key, rate_limit: {unit: year, requests_per_unit: 100}}]
"""
TYPES = "type.googleapis.com/envoy.extensions"
ENVOY = """
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: LISTENER}}
    filter_chains:
    - filters:
      - name: manager
        typed_config:
          "@type": TYPES.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: site
          route_config:
            virtual_hosts:
            - name: site
              domains: ["*"]
              routes: [{match: {prefix: /}, route: {cluster: application}}]
              typed_per_filter_config:
                ratelimit:
                  "@type": TYPES.filters.http.ratelimit.v3.RateLimitPerRoute
                  rate_limits:
                  - actions: [{generic_key: {descriptor_value: tokens}}]
                    hits_addend: {number: 0}
                  - actions: [{generic_key: {descriptor_value: tokens}}]
                    hits_addend: {number: 70}
                    apply_on_stream_done: true
          http_filters:
          - name: ratelimit
            typed_config:
              "@type": TYPES.filters.http.ratelimit.v3.RateLimit
              domain: d
              timeout: 30s
              failure_mode_deny: true
              rate_limit_service: {grpc_service: {envoy_grpc: {cluster_name: ratewell}}}
          - name: router
            typed_config: {"@type": TYPES.filters.http.router.v3.Router}
  clusters:
  - name: application
    load_assignment:
      cluster_name: application
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: HTTP_PORT}}}
  - name: ratewell
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": TYPES.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
    load_assignment:
      cluster_name: ratewell
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: GRPC_PORT}}}
"""


def test_envoy_is_denied_once_its_reports_pass_the_limit(launch, serve, write, store):
    server = serve("--envoy-config", write(LIMITS, "config/d.yaml").parent, "--store", store,
                   "--grpc", "127.0.0.1:0")
    port, config = free_port(), ENVOY
    # Ratewell's own health check stands in for an application.
    for name, value in [("TYPES", TYPES), ("LISTENER", port), ("HTTP_PORT", server.port),
                        ("GRPC_PORT", server.ports["grpc"])]:
        config = config.replace(name, str(value))
    envoy = launch(Process, [os.environ["ENVOY"], "--config-path", write(config, "envoy.yaml"),
                             "--concurrency", 1, "--disable-hot-restart"])
    envoy.wait_until(lambda: accepts(port))

    def decisions():
        return sum(count for name, count in server.metrics().items()
                   if name.startswith("ratewell_decisions_total{"))

    def request():
        before = decisions()
        status = Client(port).get("/healthcheck").status
        # The report follows the response.
        eventually(lambda: status != 200 or decisions() == before + 2)
        return status

    assert [request() for _ in range(3)] == [200, 200, 429]
