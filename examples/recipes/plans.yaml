limits:
  - name: monthly
    per: customer
    rate: 1000/month
    timezone: America/New_York
    count_from: quota
    anchor_from: billed_on
    on_missing: deny
    overrides:
      - {match: {customer: acme}, rate: 5_000_000/month}
      - {match: {plan: paid}, rate: 100_000/month}
