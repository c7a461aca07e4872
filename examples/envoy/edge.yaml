# For --envoy-config, with deploy/envoy/rate-limit.yaml.
domain: edge
descriptors:
  - key: remote_address
    rate_limit:
      unit: minute
      requests_per_unit: 5
      algorithm: sliding_log    # an extension; without it, fixed windows
