static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 18320}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: out
                http_filters:
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
                route_config:
                  virtual_hosts:
                    - name: orders
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route:
                            cluster: orders
                            retry_policy: {retry_on: 5xx, num_retries: 2, per_try_timeout: 0.4s}
  clusters:
    - name: orders
      load_assignment:
        cluster_name: orders
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 18310}}}
