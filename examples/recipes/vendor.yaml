limits:
  - name: vendor
    rate: 10/s
    algorithm: leaky_bucket
    burst: 20
    on_store_failure: deny
