# In each test the model `bad` must fire and the model `good` must not. tests/e2e/alerts.rs feeds the
# same rules from the real engine, over days.
rule_files: [../../config/prometheus/rules/*.yml]
group_eval_order: [streameval-fleet, streameval-pipeline, streameval-quality]
tests:
  - name: recall drops, and the alert outlasts the data
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="t"}', values: 1x30 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0"}', values: 1x30 }
      - { series: 'streameval_task_info{task="t",positive="1"}', values: 1x30 }
      - { series: 'streameval_clock_timestamp_seconds{task="t"}', values: 1000000+60x30 }
      - { series: 'streameval_evidence_span_seconds{span="1h"}', values: 3600x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="tp"}', values: 8300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="fn"}', values: 2200x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="tp"}', values: 300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="fn"}', values: 200x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="bad",version="v1",span="1h",measure="recall"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="bad",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="bad",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="baseline",cell="tp"}', values: 8385x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="baseline",cell="fn"}', values: 2115x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="1h",cell="tp"}', values: 385x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="1h",cell="fn"}', values: 115x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="good",version="v1",span="1h",measure="recall"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="good",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="good",version="v1",measure="recall"}', values: 100x30 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              summary: Recall of bad v1 has dropped (t)
              description: "Overall: 0.600 now, against a baseline of 0.800, over 500 cases in 1h. Runbook: docs/alerts.md"
      - alertname: RecallDrop
        eval_time: 10h
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              summary: Recall of bad v1 has dropped (t)
              description: "Overall: 0.600 now, against a baseline of 0.800, over 500 cases in 1h. Runbook: docs/alerts.md"

  - name: a fault of the pipeline holds the alert back while it lasts
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="t"}', values: 1x30 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0"}', values: 1x30 }
      - { series: 'streameval_task_info{task="t",positive="1"}', values: 1x30 }
      - { series: 'streameval_clock_timestamp_seconds{task="t"}', values: 1000000+60x30 }
      - { series: 'streameval_evidence_span_seconds{span="1h"}', values: 3600x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="tp"}', values: 8300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="fn"}', values: 2200x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="tp"}', values: 300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="fn"}', values: 200x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="bad",version="v1",span="1h",measure="recall"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="bad",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="bad",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_checkpoint_failing{task="t"}', values: 1x10 0x20 }
    alert_rule_test:
      - alertname: RecallDrop
        eval_time: 10m
        exp_alerts: []
      - alertname: RecallDrop
        eval_time: 12m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: recall, severity: critical, cause: model }
            exp_annotations:
              summary: Recall of bad v1 has dropped (t)
              description: "Overall: 0.600 now, against a baseline of 0.800, over 500 cases in 1h. Runbook: docs/alerts.md"

  - name: precision drops
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="t"}', values: 1x30 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0"}', values: 1x30 }
      - { series: 'streameval_task_info{task="t",positive="1"}', values: 1x30 }
      - { series: 'streameval_clock_timestamp_seconds{task="t"}', values: 1000000+60x30 }
      - { series: 'streameval_evidence_span_seconds{span="1h"}', values: 3600x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="tp"}', values: 8300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="fp"}', values: 2200x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="tp"}', values: 300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="fp"}', values: 200x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="bad",version="v1",span="1h",measure="precision"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="bad",version="v1",measure="precision"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="bad",version="v1",measure="precision"}', values: 100x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="baseline",cell="tp"}', values: 8385x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="baseline",cell="fp"}', values: 2115x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="1h",cell="tp"}', values: 385x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="1h",cell="fp"}', values: 115x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="good",version="v1",span="1h",measure="precision"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="good",version="v1",measure="precision"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="good",version="v1",measure="precision"}', values: 100x30 }
    alert_rule_test:
      - alertname: PrecisionDrop
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: precision, severity: critical, cause: model }
            exp_annotations:
              summary: Precision of bad v1 has dropped (t)
              description: "Overall: 0.600 now, against a baseline of 0.800, over 500 cases in 1h. Runbook: docs/alerts.md"

  - name: recall is below the floor
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="t"}', values: 1x30 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0"}', values: 1x30 }
      - { series: 'streameval_task_info{task="t",positive="1"}', values: 1x30 }
      - { series: 'streameval_clock_timestamp_seconds{task="t"}', values: 1000000+60x30 }
      - { series: 'streameval_evidence_span_seconds{span="1h"}', values: 3600x30 }
      - { series: 'streameval_min_recall{task="t"}', values: 0.75x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="tp"}', values: 8300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="baseline",cell="fn"}', values: 2200x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="tp"}', values: 300x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="bad",version="v1",span="1h",cell="fn"}', values: 200x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="bad",version="v1",span="1h",measure="recall"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="bad",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="bad",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="baseline",cell="tp"}', values: 8370x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="baseline",cell="fn"}', values: 2130x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="1h",cell="tp"}', values: 370x30 }
      - { series: 'streameval_evidence_pairs{task="t",model="good",version="v1",span="1h",cell="fn"}', values: 130x30 }
      - { series: 'streameval_evidence_burst_misses{task="t",model="good",version="v1",span="1h",measure="recall"}', values: 0x30 }
      - { series: 'streameval_evidence_scatter{task="t",model="good",version="v1",measure="recall"}', values: 100x30 }
      - { series: 'streameval_evidence_scatter_terms{task="t",model="good",version="v1",measure="recall"}', values: 100x30 }
    alert_rule_test:
      - alertname: RecallBelowFloor
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: t, model: bad, version: v1, measure: floor, severity: critical, cause: model }
            exp_annotations:
              summary: Recall of bad v1 is below min_recall (t)
              description: "Overall: 0.600 now, against a floor of 0.750, over 500 cases in 1h. Runbook: docs/alerts.md"

  - name: one class is predicted, where the other was not that rare
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="t"}', values: 1x30 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0"}', values: 1x30 }
      - { series: 'streameval_evidence_predictions{task="t",model="bad",span="1h"}', values: 5000x30 }
      - { series: 'streameval_evidence_top_predictions{task="t",model="bad",span="1h"}', values: 5000x30 }
      - { series: 'streameval_evidence_predictions{task="t",model="bad",span="7d"}', values: 100000x30 }
      - { series: 'streameval_evidence_top_predictions{task="t",model="bad",span="7d"}', values: 98000x30 }
      - { series: 'streameval_evidence_predictions{task="t",model="good",span="1h"}', values: 5000x30 }
      - { series: 'streameval_evidence_top_predictions{task="t",model="good",span="1h"}', values: 5000x30 }
      - { series: 'streameval_evidence_predictions{task="t",model="good",span="7d"}', values: 100000x30 }
      - { series: 'streameval_evidence_top_predictions{task="t",model="good",span="7d"}', values: 99990x30 }
    alert_rule_test:
      - alertname: OneClassPredicted
        eval_time: 10m
        exp_alerts:
          - exp_labels: { task: t, model: bad, severity: critical, cause: model }
            exp_annotations:
              summary: bad  predicts only one class (t)
              description: "Its last 5000 predictions were all the same. Runbook: docs/alerts.md"
