# Envoy's rate limit filter, for `ratewell serve --grpc 127.0.0.1:8081`.
#
# While no Ratewell answers, requests get 500; failure_mode_deny: false lets them through.

static_resources:
  listeners:
    - address:
        socket_address: {address: 0.0.0.0, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: site
                # Takes the client's address from the connection, not from what the client claims.
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      rate_limits:
                        - actions: [{remote_address: {}}]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: application}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      # With --envoy-config, the domain of your YAML.
                      domain: edge
                      # Above --max-delay and --store-timeout. The default of 20 ms is below both.
                      timeout: 15s
                      failure_mode_deny: true
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: ratewell}
                          # Repeats only a call that no server has seen.
                          initial_metadata:
                            - {key: x-envoy-retry-on, value: "connect-failure,refused-stream"}
                            - {key: x-envoy-max-retries, value: "5"}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: application
      load_assignment:
        cluster_name: application
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}

    - name: ratewell
      # Takes names as well as addresses, and uses every address of a name.
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      connect_timeout: 1s
      # A server fails these for a few seconds before it stops.
      health_checks:
        - grpc_health_check: {service_name: ratelimit}
          interval: 1s
          no_traffic_interval: 1s
          timeout: 1s
          healthy_threshold: 1
          unhealthy_threshold: 1
      # Servers that fail them are tried only when no other is left.
      common_lb_config: {healthy_panic_threshold: {value: 1}}
      circuit_breakers: {thresholds: [{max_retries: 1024}]}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          # Below --idle-timeout, so that Envoy is the one to close.
          common_http_protocol_options: {idle_timeout: 60s}
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: ratewell
        endpoints:
          - lb_endpoints:
              # The second need not be running. For ../kubernetes/ratewell.yaml, keep one, with the
              # address ratewell.NAMESPACE.svc.cluster.local.
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8681}}}
