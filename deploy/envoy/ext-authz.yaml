# Forward auth through Envoy's ext_authz filter, for `ratewell serve`.
#
# While no Ratewell answers, requests get 503; failure_mode_allow: true lets them through.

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
                      routes:
                        - match: {prefix: /}
                          route: {cluster: application}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      status_on_error: {code: ServiceUnavailable}
                      # Add any header that your rules read, and any --client-header.
                      allowed_headers:
                        patterns: [{exact: x-forwarded-for}]
                      http_service:
                        # The time-out is above --max-delay, which is 10s by default.
                        server_uri: {uri: ratewell, cluster: ratewell, timeout: 15s}
                        path_prefix: /v1/auth/envoy
                        # Repeats only a question that no server has seen.
                        authorization_request:
                          headers_to_add:
                            - {key: x-envoy-retry-on, value: connect-failure}
                            - {key: x-envoy-max-retries, value: "5"}
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns: [{contains: ratelimit}]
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
        - http_health_check: {path: /healthcheck}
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
          explicit_http_config: {http_protocol_options: {}}
      load_assignment:
        cluster_name: ratewell
        endpoints:
          - lb_endpoints:
              # The second need not be running.
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8080}}}
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8680}}}
