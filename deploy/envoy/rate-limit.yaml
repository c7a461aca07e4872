# Envoy's rate limit filter, for `ratewell serve --grpc 127.0.0.1:8081`.
#
# While Ratewell is stopped, requests get 500; failure_mode_deny: false lets them through.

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
                      domain: edge
                      # Above --max-delay and --store-timeout. The default of 20 ms is below both.
                      timeout: 15s
                      failure_mode_deny: true
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service: {envoy_grpc: {cluster_name: ratewell}}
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
      connect_timeout: 1s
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
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
