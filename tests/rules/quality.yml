# In each test the model `bad` must fire and the model `good` must not.
rule_files: [../../config/prometheus/rules/*.yml]
tests:
  - name: recall drops, overall and in two slices
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="good",version="v1",alert="RecallDrop"}', values: 0x5 }
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="PrecisionDrop"}', values: 0x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 0.45x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 0.801x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 400x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 1772366400x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop",segment="country",value="DE"}', values: 0.2x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallDrop",segment="country",value="DE"}', values: 0.81x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallDrop",segment="country",value="DE"}', values: 120x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallDrop",segment="country",value="DE"}', values: 1772368200x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop",class="billing"}', values: 0.5x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallDrop",class="billing"}', values: 0.9x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallDrop",class="billing"}', values: 90x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallDrop",class="billing"}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: >-
                Overall: 0.450 now, against a baseline of 0.801, over 400 cases since 2026-03-01 12:00 UTC.
                country = DE: 0.200 now, against a baseline of 0.810, over 120 cases since 2026-03-01 12:30 UTC.
                Class billing: 0.500 now, against a baseline of 0.900, over 90 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#recalldrop
      - alertname: PrecisionDrop
        eval_time: 1m
        exp_alerts: []

  - name: the service is down for a day, and comes back to a model that has recovered
    interval: 1h
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 0 1 stale _x23 0 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: _ 0.45 stale }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: _ 0.801 stale }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: _ 400 stale }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: _ 1772366400 stale }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 30m
        exp_alerts: []
      - alertname: RecallDrop
        eval_time: 1h
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: >-
                Overall: 0.450 now, against a baseline of 0.801, over 400 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#recalldrop
      - alertname: RecallDrop
        eval_time: 25h
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: "Runbook: docs/alerts.md#recalldrop"
      - alertname: RecallDrop
        eval_time: 26h
        exp_alerts: []

  - name: an alert stays open through a fail-over, and the new pod closes it
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 1x2 stale }
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: _x10 1x4 0x5 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 8m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: "Runbook: docs/alerts.md#recalldrop"
      - alertname: RecallDrop
        eval_time: 14m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: "Runbook: docs/alerts.md#recalldrop"
      - alertname: RecallDrop
        eval_time: 15m
        exp_alerts: []

  - name: the new pod's first word closes the old pod's alert
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 1x2 stale }
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: _x4 0x5 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 3m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: "Runbook: docs/alerts.md#recalldrop"
      - alertname: RecallDrop
        eval_time: 4m
        exp_alerts: []

  - name: two pods at once make one alert
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: 1x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 0.45x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 0.801x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 400x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallDrop",instance="a"}', values: 1772366400x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: 0.45x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: 0.801x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: 400x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallDrop",instance="b"}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: >-
                Overall: 0.450 now, against a baseline of 0.801, over 400 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#recalldrop

  - name: a fault of the pipeline holds nothing back
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 0x5 1x5 }
      - { series: 'streameval_task_stopped{task="t"}', values: 1x10 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0"}', values: 0x10 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 6m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: "Runbook: docs/alerts.md#recalldrop"

  - name: a slice lacks some of its figures
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="good",version="v1",alert="RecallDrop"}', values: 0x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallDrop"}', values: 0.45x5 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 has dropped (t)
              description: >-
                Overall: 0.450 now.
                Runbook: docs/alerts.md#recalldrop

  - name: labels are only text
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="a\"} {{ . }}\\",version="v1",alert="RecallDrop"}', values: 1x5 }
      - { series: 'streameval_alert_value{task="t",model="a\"} {{ . }}\\",version="v1",alert="RecallDrop",segment="shop",value="<b>100%s \"é\""}', values: 0.45x5 }
      - { series: 'streameval_alert_baseline{task="t",model="a\"} {{ . }}\\",version="v1",alert="RecallDrop",segment="shop",value="<b>100%s \"é\""}', values: 0.801x5 }
      - { series: 'streameval_alert_cases{task="t",model="a\"} {{ . }}\\",version="v1",alert="RecallDrop",segment="shop",value="<b>100%s \"é\""}', values: 400x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="a\"} {{ . }}\\",version="v1",alert="RecallDrop",segment="shop",value="<b>100%s \"é\""}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: 'a"} {{ . }}\', version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recalldrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=a%22%7D+%7B%7B+.+%7D%7D%5C&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=a%22%7D+%7B%7B+.+%7D%7D%5C&version=v1
              summary: 'Recall of a"} {{ . }}\ v1 has dropped (t)'
              description: >-
                shop = <b>100%s "é": 0.450 now, against a baseline of 0.801, over 400 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#recalldrop

  - name: precision drops
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="PrecisionDrop"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="good",version="v1",alert="PrecisionDrop"}', values: 0x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="PrecisionDrop"}', values: 0.45x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="PrecisionDrop"}', values: 0.801x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="PrecisionDrop"}', values: 400x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="PrecisionDrop"}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: PrecisionDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: precision, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#precisiondrop
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Precision of bad v1 has dropped (t)
              description: >-
                Overall: 0.450 now, against a baseline of 0.801, over 400 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#precisiondrop
      - alertname: RecallDrop
        eval_time: 1m
        exp_alerts: []

  - name: recall is below the floor
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="RecallBelowFloor"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="good",version="v1",alert="RecallBelowFloor"}', values: 0x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="RecallBelowFloor"}', values: 0.6x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="RecallBelowFloor"}', values: 0.75x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="RecallBelowFloor"}', values: 500x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="RecallBelowFloor"}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: RecallBelowFloor
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: floor, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#recallbelowfloor
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: Recall of bad v1 is below min_recall (t)
              description: >-
                Overall: 0.600 now, against a floor of 0.750, over 500 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#recallbelowfloor

  - name: one class is predicted, and the service then goes down
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="OneClassPredicted"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="good",version="v1",alert="OneClassPredicted"}', values: 0x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="OneClassPredicted",class="ok"}', values: 0x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="OneClassPredicted",class="ok"}', values: 0.02x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="OneClassPredicted",class="ok"}', values: 5000x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="OneClassPredicted",class="ok"}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: OneClassPredicted
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#oneclasspredicted
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: bad v1 predicts only one class (t)
              description: >-
                Share of classes other than ok: 0.00 now, against a baseline of 0.0200, over 5000 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#oneclasspredicted
      - alertname: OneClassPredicted
        eval_time: 2h
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, severity: critical, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#oneclasspredicted
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: bad v1 predicts only one class (t)
              description: "Runbook: docs/alerts.md#oneclasspredicted"

  - name: a small share of flags shifts
    interval: 1m
    input_series:
      - { series: 'streameval_alert_open{task="t",model="bad",version="v1",alert="FlagRateShift"}', values: 1x5 }
      - { series: 'streameval_alert_open{task="t",model="good",version="v1",alert="FlagRateShift"}', values: 0x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="FlagRateShift",class="fraud"}', values: 0.0007x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="FlagRateShift",class="fraud"}', values: 0.0077x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="FlagRateShift",class="fraud"}', values: 1200000x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="FlagRateShift",class="fraud"}', values: 1772366400x5 }
      - { series: 'streameval_alert_value{task="t",model="bad",version="v1",alert="FlagRateShift"}', values: 0.0004x5 }
      - { series: 'streameval_alert_baseline{task="t",model="bad",version="v1",alert="FlagRateShift"}', values: 0.004x5 }
      - { series: 'streameval_alert_cases{task="t",model="bad",version="v1",alert="FlagRateShift"}', values: 1200000x5 }
      - { series: 'streameval_alert_began_timestamp_seconds{task="t",model="bad",version="v1",alert="FlagRateShift"}', values: 1772366400x5 }
    alert_rule_test:
      - alertname: FlagRateShift
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, severity: warning, cause: model }
            exp_annotations:
              runbook_url: docs/alerts.md#flagrateshift
              dashboard_url: http://127.0.0.1:3000/d/streameval-model?var-task=t&var-model=bad&var-version=v1
              page_url: http://127.0.0.1:9464/?task=t&model=bad&version=v1
              summary: What bad v1 flags has shifted (t)
              description: >-
                Confirmed hits per prediction: 0.000400 now, against a baseline of 0.00400, over 1200000 cases since 2026-03-01 12:00 UTC.
                Share of class fraud: 0.000700 now, against a baseline of 0.00770, over 1200000 cases since 2026-03-01 12:00 UTC.
                Runbook: docs/alerts.md#flagrateshift
