# Alert rules for Leister's /metrics. Name this file under rule_files in prometheus.yml, and tune the limits.
groups:
  - name: leister
    rules:
      - alert: LeisterBackPressure
        expr: avg_over_time(leister_component_back_pressure_ratio[5m]) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.pipeline }}: {{ $labels.component }} mostly waits for the components after it.'

      - alert: LeisterBehind
        expr: leister_behind_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.pipeline }} has not caught up with its input for 5 minutes.'

      - alert: LeisterLagGrowing
        expr: leister_source_lag > 100000 and deriv(leister_source_lag[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.pipeline }}: {{ $labels.source }} grows faster than it is read.'

      # With no rows at all the watermark stands still too, and that is no fault.
      - alert: LeisterWatermarkStalled
        expr: >-
          leister_watermark_stalled_seconds > 900
          and on (job, instance) rate(leister_rows_total[5m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.pipeline }}: rows come in, but the watermark of {{ $labels.state }} stands still.'

      - alert: LeisterSinkBehind
        expr: leister_undelivered_age_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.pipeline }}: rows have waited 5 minutes for the sink {{ $labels.sink }}.'

      - alert: LeisterSinkBacklogFilling
        expr: leister_undelivered_bytes > 0.5 * leister_undelivered_limit_bytes
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.pipeline }}: the backlog of {{ $labels.sink }} is over half of what stops the reading.'

      - alert: LeisterCallHung
        expr: leister_hung_call_seconds > 120
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.pipeline }}: a call in {{ $labels.component }} has not returned for 2 minutes.'

      - alert: LeisterFailing
        expr: leister_failing == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.pipeline }} has only been retrying for 5 minutes.'
