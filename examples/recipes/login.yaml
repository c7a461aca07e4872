limits:
  - name: login-by-address
    match: {method: POST, path: /login}
    per: ip
    rate: 20/10 minutes
  - name: login-by-account
    match: {method: POST, path: /login}
    per: account
    ignore_case: true
    rate: 5/10 minutes
  - name: login-by-pair
    match: {method: POST, path: /login}
    per: [account, ip]
    ignore_case: true
    rate: 3/10 minutes
    lockout: 15m
