limits:
  - name: requests
    per: tenant
    rate: 60/minute
  - name: tokens
    per: tenant
    cost: tokens
    rate: 100_000/minute
  - name: streams
    per: tenant
    concurrent: 10
