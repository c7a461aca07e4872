# Changes take effect within 2 seconds. Check them with: ratewell validate /etc/ratewell/rules.yaml
# The keys are in /usr/share/doc/ratewell/docs/rules.md.

limits:
  - name: address
    per: ip
    rate: 600/minute
