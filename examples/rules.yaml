show: [user]                  # no secret, so the dashboard does not mask it

limits:
  - name: user
    per: user
    rate: 5/minute            # never more than 5 in any minute

  - name: login
    match: {method: POST, path: /login}
    per: ip
    rate: 10/minute

  - name: api
    match: {path: /api/*}
    unless: {ip: 10.0.0.0/8}
    per: ip
    rate: 100/s
    burst: 200                # a burst makes it a token bucket
