domain: shop
descriptors:
  - key: user
    rate_limit: {unit: day, requests_per_unit: 10}
  - key: path
    value: /files/*
    share_threshold: true
    rate_limit: {unit: month, requests_per_unit: 10}
