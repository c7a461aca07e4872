limits:
  - name: exports
    match: {path: /exports/*}
    per: tenant
    concurrent: 2
