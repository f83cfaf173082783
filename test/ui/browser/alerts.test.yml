# For `promtool test rules`. In each case "sick" must alert, and "well" comes close and must not.
rule_files:
  - ../../../docs/examples/alerts.yml
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: leister_component_back_pressure_ratio{pipeline="sick",component="read"}
        values: 0.95x20
      - series: leister_component_back_pressure_ratio{pipeline="well",component="read"}
        values: 0.1x14 1x5
    alert_rule_test:
      - { eval_time: 5m, alertname: LeisterBackPressure, exp_alerts: [] }
      - eval_time: 20m
        alertname: LeisterBackPressure
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: sick, component: read }
            exp_annotations: { summary: 'sick: read mostly waits for the components after it.' }

  - interval: 1m
    input_series:
      - series: leister_behind_seconds{pipeline="sick"}
        values: 0+60x10
      - series: leister_behind_seconds{pipeline="well"}
        values: 2x10
    alert_rule_test:
      - eval_time: 10m
        alertname: LeisterBehind
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: sick }
            exp_annotations: { summary: sick has not caught up with its input for 5 minutes. }

  - interval: 1m
    input_series:
      - series: leister_source_lag{pipeline="sick",source="orders",unit="bytes"}
        values: 200000+50000x20
      - series: leister_source_lag{pipeline="well",source="orders",unit="bytes"}
        values: 9000000-50000x20
    alert_rule_test:
      - eval_time: 20m
        alertname: LeisterLagGrowing
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: sick, source: orders, unit: bytes }
            exp_annotations: { summary: 'sick: orders grows faster than it is read.' }

  - interval: 1m
    input_series:
      - series: leister_watermark_stalled_seconds{job="j",instance="a",pipeline="sick",state="hourly"}
        values: 0+60x30
      - series: leister_rows_total{job="j",instance="a",pipeline="sick"}
        values: 0+1000x30
      - series: leister_watermark_stalled_seconds{job="j",instance="b",pipeline="well",state="hourly"}
        values: 0+60x30
      - series: leister_rows_total{job="j",instance="b",pipeline="well"}
        values: 5000x30
    alert_rule_test:
      - eval_time: 30m
        alertname: LeisterWatermarkStalled
        exp_alerts:
          - exp_labels: { severity: warning, job: j, instance: a, pipeline: sick, state: hourly }
            exp_annotations: { summary: 'sick: rows come in, but the watermark of hourly stands still.' }

  - interval: 1m
    input_series:
      - series: leister_failing{pipeline="sick"}
        values: 1x10
      - series: leister_failing{pipeline="well"}
        values: 1x4 0 1x4
    alert_rule_test:
      - eval_time: 10m
        alertname: LeisterFailing
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: sick }
            exp_annotations: { summary: sick has only been retrying for 5 minutes. }

  - interval: 1m
    input_series:
      - series: leister_undelivered_age_seconds{pipeline="sick",sink="out"}
        values: 0+60x10
      - series: leister_undelivered_age_seconds{pipeline="well",sink="out"}
        values: 200x10
    alert_rule_test:
      - eval_time: 10m
        alertname: LeisterSinkBehind
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: sick, sink: out }
            exp_annotations: { summary: 'sick: rows have waited 5 minutes for the sink out.' }

  - interval: 1m
    input_series:
      - series: leister_undelivered_bytes{pipeline="sick",sink="out"}
        values: 0+10x10
      - series: leister_undelivered_limit_bytes{pipeline="sick",sink="out"}
        values: 100x10
      - series: leister_undelivered_bytes{pipeline="well",sink="out"}
        values: 0+4x10
      - series: leister_undelivered_limit_bytes{pipeline="well",sink="out"}
        values: 100x10
    alert_rule_test:
      - eval_time: 10m
        alertname: LeisterSinkBacklogFilling
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: sick, sink: out }
            exp_annotations: { summary: 'sick: the backlog of out is over half of what stops the reading.' }

  - interval: 1m
    input_series:
      - series: leister_hung_call_seconds{pipeline="sick",component="sink:out"}
        values: 30+60x10
      - series: leister_hung_call_seconds{pipeline="well",component="sink:out"}
        values: 60x10
    alert_rule_test:
      - eval_time: 10m
        alertname: LeisterCallHung
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: sick, component: 'sink:out' }
            exp_annotations: { summary: 'sick: a call in sink:out has not returned for 2 minutes.' }
