groups:
  - name: ratewell
    rules:
      - alert: RatewellDown
        expr: up{job="ratewell"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, and its proxy may be failing every request"

      - alert: RatewellDegraded
        expr: ratewell_redis_servers_down > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use Redis, so its limits are not shared"

      - alert: RatewellRefusingCalls
        expr: rate(ratewell_failures_total{cause!~"bad_request|conflict|not_found"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no decision for some calls: {{ $labels.cause }}"

      - alert: RatewellMemoryFull
        expr: rate(ratewell_memory_full_total{step=~"forgot|turned_away"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is at --max-memory, and some subjects are not limited exactly"

      - alert: RatewellRulesStale
        expr: ratewell_rules_stale > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its rules file and runs on older rules"

      - alert: RatewellLimitOnlySkipped
        expr: >
          sum by (limit) (rate(ratewell_decisions_total{outcome="skipped"}[15m])) > 0
          unless sum by (limit) (rate(ratewell_decisions_total{outcome!="skipped"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Every request for limit {{ $labels.limit }} lacks an attribute that it needs"

      - alert: RatewellSlow
        expr: >
          histogram_quantile(0.99, rate(ratewell_decision_duration_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One decision in a hundred takes {{ $labels.instance }} over 50 ms"

      - alert: RatewellWarning
        expr: ratewell_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lists a warning in /healthz"
