# In each test the task `bad` must fire and the task `good` must not.
rule_files: [../../config/prometheus/rules/*.yml]
tests:
  - name: a replica is down
    interval: 1m
    input_series:
      - { series: 'up{job="streameval",instance="a"}', values: 1 1 0x10 }
      - { series: 'up{job="streameval",instance="b"}', values: 1x12 }
    alert_rule_test:
      - alertname: ServiceDown
        eval_time: 1m
        exp_alerts: []
      - alertname: ServiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: streameval, instance: a, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#servicedown
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline
              summary: streameval is down on a
      - alertname: ServiceDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: streameval, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#servicedown
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline
              summary: streameval is down

  - name: one replica is of a release with no rules version, and then of a later one
    interval: 1m
    input_series:
      - { series: 'streameval_task_info{task="t",instance="bad"}', values: 1x30 }
      - { series: 'streameval_task_info{task="t",instance="good"}', values: 1x30 }
      - { series: 'streameval_rules_version{instance="bad"}', values: _x10 2x9 3x10 }
      - { series: 'streameval_rules_version{instance="good"}', values: 2x30 }
    alert_rule_test:
      - alertname: RulesMismatch
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#rulesmismatch
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline
              summary: These rules are for another release than runs on bad, so alerts may be missed
      - alertname: RulesMismatch
        eval_time: 18m
        exp_alerts: []
      - alertname: RulesMismatch
        eval_time: 28m
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#rulesmismatch
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline
              summary: These rules are for another release than runs on bad, so alerts may be missed

  - name: a task has stopped
    interval: 1m
    input_series:
      - { series: 'streameval_task_stopped{task="bad"}', values: 1x5 }
      - { series: 'streameval_task_stopped{task="good"}', values: 0x5 }
    alert_rule_test:
      - alertname: TaskStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#taskstopped
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: bad has stopped; the status page and the log say why

  - name: a transaction stays open
    interval: 1m
    input_series:
      - { series: 'streameval_consumer_lag_seconds{task="bad"}', values: 0+60x40 }
      - { series: 'streameval_consumer_lag_seconds{task="good"}', values: 300x40 }
    alert_rule_test:
      - alertname: ConsumerLag
        eval_time: 35m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#consumerlag
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: bad is behind its topics

  - name: Kafka is away for more than a moment
    interval: 1m
    input_series:
      - { series: 'streameval_kafka_up{task="bad"}', values: 0x10 }
      - { series: 'streameval_kafka_up{task="good"}', values: 1 1 1 1 0 1 }
    alert_rule_test:
      - alertname: KafkaUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#kafkaunreachable
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: Kafka does not answer bad, or refuses it

  - name: two topics are missing, and the link goes to the replica that has the figures
    interval: 1m
    input_series:
      - { series: 'streameval_kafka_up{task="a&b"}', values: 0x10 }
      - { series: 'streameval_topic_missing{task="a&b",topic="scores"}', values: 0x10 }
      - { series: 'streameval_topic_missing{task="a&b",topic="reviews"}', values: 1x10 }
      - { series: 'streameval_topic_missing{task="a&b",topic="chargebacks"}', values: 1x10 }
      - { series: 'streameval_task_info{task="a&b",instance="standby:9464"}', values: 1x10 }
      - { series: 'streameval_figures_complete{task="a&b",instance="owner:9464"}', values: 1x10 }
    alert_rule_test:
      - alertname: KafkaUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: { task: a&b, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#kafkaunreachable
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=a%26b
              page_url: http://owner:9464/?task=a%26b
              summary: Kafka lacks the topic chargebacks and reviews of a&b

  - name: a shard is unowned or owned twice
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="bad"}', values: 2x40 }
      - { series: 'streameval_shards{task="good"}', values: 1x40 }
      - { series: 'streameval_shard_caught_up{task="good",shard="0"}', values: 1x40 }
      - { series: 'streameval_shard_caught_up{task="bad",shard="0",instance="a"}', values: 1x40 }
      - { series: 'streameval_shard_caught_up{task="bad",shard="1",instance="a"}', values: _x10 1x30 }
      - { series: 'streameval_shard_caught_up{task="bad",shard="1",instance="b"}', values: _x20 1x20 }
    alert_rule_test:
      - alertname: ShardsIncomplete
        eval_time: 8m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#shardsincomplete
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: A shard of bad has no owner or two, or its counts do not arrive
      - alertname: ShardsIncomplete
        eval_time: 18m
        exp_alerts: []
      - alertname: ShardsIncomplete
        eval_time: 30m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#shardsincomplete
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: A shard of bad has no owner or two, or its counts do not arrive

  - name: a shard's counts stay away for longer than a fail-over
    interval: 1m
    input_series:
      - { series: 'streameval_figures_complete{task="bad"}', values: 0x10 }
      - { series: 'streameval_figures_complete{task="good"}', values: 1x4 0x2 1x2 }
    alert_rule_test:
      - alertname: ShardsIncomplete
        eval_time: 7m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#shardsincomplete
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: A shard of bad has no owner or two, or its counts do not arrive

  - name: lag lasts
    interval: 1m
    input_series:
      - { series: 'streameval_shard_caught_up{task="bad",shard="0"}', values: 0x20 }
      - { series: 'streameval_shard_caught_up{task="good",shard="0"}', values: 0x5 1x15 }
    alert_rule_test:
      - alertname: ConsumerLag
        eval_time: 12m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#consumerlag
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: bad is behind its topics

  - name: predictions stop, where a nightly feed only pauses
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="bad"}', values: 1x120 }
      - { series: 'streameval_shard_caught_up{task="bad",shard="0"}', values: 1x120 }
      - { series: 'streameval_shards{task="good"}', values: 1x120 }
      - { series: 'streameval_shard_caught_up{task="good",shard="0"}', values: 1x120 }
      - { series: 'streameval_last_event_timestamp_seconds{task="bad",stream="predictions"}', values: 0x120 }
      - { series: 'streameval_last_event_timestamp_seconds{task="good",stream="predictions"}', values: 0x120 }
      - { series: 'streameval_normal_silence_seconds{task="bad",stream="predictions"}', values: 600x120 }
      - { series: 'streameval_normal_silence_seconds{task="good",stream="predictions"}', values: 108000x120 }
    alert_rule_test:
      - alertname: PredictionsStopped
        eval_time: 9m
        exp_alerts: []
      - alertname: PredictionsStopped
        eval_time: 2h
        exp_alerts:
          - exp_labels: { task: bad, stream: predictions, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#predictionsstopped
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: No prediction for bad in 2h 0m 0s

  - name: outcomes stop, where a nightly feed only pauses
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="bad"}', values: 1x120 }
      - { series: 'streameval_shard_caught_up{task="bad",shard="0"}', values: 1x120 }
      - { series: 'streameval_shards{task="good"}', values: 1x120 }
      - { series: 'streameval_shard_caught_up{task="good",shard="0"}', values: 1x120 }
      - { series: 'streameval_last_event_timestamp_seconds{task="bad",stream="outcomes"}', values: 0x120 }
      - { series: 'streameval_last_event_timestamp_seconds{task="good",stream="outcomes"}', values: 0x120 }
      - { series: 'streameval_normal_silence_seconds{task="bad",stream="outcomes"}', values: 600x120 }
      - { series: 'streameval_normal_silence_seconds{task="good",stream="outcomes"}', values: 108000x120 }
    alert_rule_test:
      - alertname: OutcomesStopped
        eval_time: 9m
        exp_alerts: []
      - alertname: OutcomesStopped
        eval_time: 2h
        exp_alerts:
          - exp_labels: { task: bad, stream: outcomes, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#outcomesstopped
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: No outcome for bad in 2h 0m 0s

  - name: one source of outcomes stops, while the other goes on
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="bad"}', values: 1x120 }
      - { series: 'streameval_shard_caught_up{task="bad",shard="0"}', values: 1x120 }
      - { series: 'streameval_last_event_timestamp_seconds{task="bad",stream="outcomes",topic="reviews"}', values: 0x120 }
      - { series: 'streameval_last_event_timestamp_seconds{task="bad",stream="outcomes",topic="reports"}', values: 0+60x120 }
      - { series: 'streameval_normal_silence_seconds{task="bad",stream="outcomes",topic="reviews"}', values: 600x120 }
      - { series: 'streameval_normal_silence_seconds{task="bad",stream="outcomes",topic="reports"}', values: 108000x120 }
    alert_rule_test:
      - alertname: OutcomesStopped
        eval_time: 2h
        exp_alerts:
          - exp_labels: { task: bad, stream: outcomes, topic: reviews, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#outcomesstopped
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: No outcome for bad from reviews in 2h 0m 0s

  - name: no stream has stopped while a shard catches up or has no owner
    interval: 1m
    input_series:
      - { series: 'streameval_shards{task="good"}', values: 2x40 }
      - { series: 'streameval_shard_caught_up{task="good",shard="0"}', values: 1x40 }
      - { series: 'streameval_shard_caught_up{task="good",shard="1"}', values: 0x20 stale }
      - { series: 'streameval_last_event_timestamp_seconds{task="good",stream="predictions"}', values: 0x40 }
      - { series: 'streameval_last_event_timestamp_seconds{task="good",stream="outcomes"}', values: 0x40 }
      - { series: 'streameval_normal_silence_seconds{task="good",stream="predictions"}', values: 600x40 }
      - { series: 'streameval_normal_silence_seconds{task="good",stream="outcomes"}', values: 600x40 }
    alert_rule_test:
      - alertname: PredictionsStopped
        eval_time: 20m
        exp_alerts: []
      - alertname: OutcomesStopped
        eval_time: 20m
        exp_alerts: []
      - alertname: PredictionsStopped
        eval_time: 40m
        exp_alerts: []
      - alertname: OutcomesStopped
        eval_time: 40m
        exp_alerts: []

  - name: matches collapse, where a steady tenth is normal
    interval: 1m
    input_series:
      - { series: 'streameval_events_total{task="bad",stream="outcomes",result="accepted"}', values: 0+100x150 }
      - { series: 'streameval_events_total{task="good",stream="outcomes",result="accepted"}', values: 0+100x150 }
      - { series: 'streameval_label_delay_seconds_count{task="bad"}', values: 0+100x90 9020+20x60 }
      - { series: 'streameval_label_delay_seconds_count{task="good"}', values: 0+10x150 }
    alert_rule_test:
      - alertname: IdsNotMatching
        eval_time: 90m
        exp_alerts: []
      - alertname: IdsNotMatching
        eval_time: 140m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#idsnotmatching
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: Only 20% of the outcomes of bad find a prediction

  - name: ids are on the wrong shard
    interval: 1m
    input_series:
      - { series: 'streameval_misplaced_ids{task="bad"}', values: 1 }
      - { series: 'streameval_misplaced_ids{task="good"}', values: 0 }
    alert_rule_test:
      - alertname: IdsMisplaced
        eval_time: 0m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#idsmisplaced
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: The topics of bad are not co-partitioned, so its scores are withheld

  - name: many records are rejected
    interval: 1m
    input_series:
      - { series: 'streameval_events_total{task="bad",stream="outcomes",result="accepted"}', values: 0+100x30 }
      - { series: 'streameval_events_total{task="good",stream="outcomes",result="accepted"}', values: 0+100x30 }
      - { series: 'streameval_rejected_total{task="bad",stream="outcomes",reason="malformed"}', values: 0+20x30 }
      - { series: 'streameval_rejected_total{task="good",stream="outcomes",reason="malformed"}', values: 0+2x30 }
    alert_rule_test:
      - alertname: RecordsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { task: bad, stream: outcomes, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#recordsrejected
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: 20% of the outcomes of bad are rejected

  - name: a retention gap is recent
    interval: 1m
    input_series:
      - { series: 'streameval_lost_timestamp_seconds{task="bad"}', values: 3000x70 }
      - { series: 'streameval_lost_timestamp_seconds{task="good"}', values: 0x70 }
    alert_rule_test:
      - alertname: RetentionGap
        eval_time: 65m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#retentiongap
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: Retention removed records of bad before they were read

  - name: the disk is nearly full, or fails
    interval: 1m
    input_series:
      - { series: 'streameval_join_disk_bytes{task="bad",instance="a"}', values: 5x20 }
      - { series: 'streameval_join_disk_bytes{task="in memory",instance="a"}', values: 0x20 }
      - { series: 'streameval_disk_used_ratio{instance="a"}', values: 0.8x20 }
      - { series: 'streameval_join_disk_bytes{task="good",instance="b"}', values: 5x20 }
      - { series: 'streameval_disk_used_ratio{instance="b"}', values: 0.5x20 }
      - { series: 'streameval_disk_failing{task="bad"}', values: 1x20 }
      - { series: 'streameval_disk_failing{task="good"}', values: 1 0x19 }
    alert_rule_test:
      - alertname: DiskNearlyFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: { task: bad, severity: warning, cause: configuration }
            exp_annotations:
              runbook_url: docs/alerts.md#disknearlyfull
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: The ids held beside those of bad fill 80% of max_disk
      - alertname: DiskFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#diskfailing
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: bad cannot write or read its ids on disk

  - name: checkpoints keep failing
    interval: 1m
    input_series:
      - { series: 'streameval_checkpoint_failing{task="bad"}', values: 1x10 }
      - { series: 'streameval_checkpoint_failing{task="good"}', values: 1 0x9 }
    alert_rule_test:
      - alertname: CheckpointsFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: { task: bad, severity: critical, cause: pipeline }
            exp_annotations:
              runbook_url: docs/alerts.md#checkpointsfailing
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: bad cannot store its state

  - name: outcomes come after the wait
    interval: 1m
    input_series:
      - { series: 'streameval_label_delay_seconds_count{task="bad"}', values: 0+100x40 }
      - { series: 'streameval_label_delay_seconds_count{task="good"}', values: 0+100x40 }
      - { series: 'streameval_late_outcomes_total{task="bad",after="horizon"}', values: 0x40 }
      - { series: 'streameval_late_outcomes_total{task="good",after="horizon"}', values: 0x40 }
      - { series: 'streameval_late_outcomes_total{task="bad",after="wait"}', values: 0+10x40 }
      - { series: 'streameval_late_outcomes_total{task="good",after="wait"}', values: 0+1x40 }
    alert_rule_test:
      - alertname: LateOutcomes
        eval_time: 30m
        exp_alerts:
          - exp_labels: { task: bad, after: wait, severity: warning, cause: configuration }
            exp_annotations:
              runbook_url: docs/alerts.md#lateoutcomes
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: 10% of the outcomes of bad come after its wait

  - name: every outcome is positive, in every window
    interval: 1m
    input_series:
      - { series: 'streameval_task_info{task="bad",positive="1"}', values: 1x20 }
      - { series: 'streameval_task_info{task="good",positive="1"}', values: 1x20 }
      - { series: 'streameval_task_info{task="defaulted",positive="1",default_outcome="0"}', values: 1x20 }
      - { series: 'streameval_task_info{task="young",positive="1"}', values: 1x20 }
      - { series: 'streameval_pairs{task="bad",window="1h"}', values: 100x20 }
      - { series: 'streameval_pairs{task="good",window="1h"}', values: 100x20 }
      - { series: 'streameval_pairs{task="good",window="24h"}', values: 900x20 }
      - { series: 'streameval_pairs{task="defaulted",window="1h"}', values: 100x20 }
      - { series: 'streameval_pairs{task="young",window="1h"}', values: 30x20 }
      - { series: 'streameval_pairs{task="young",window="24h"}', values: 30x20 }
      - { series: 'streameval_class_pairs{task="bad",window="1h",class="1",cell="tp"}', values: 80x20 }
      - { series: 'streameval_class_pairs{task="bad",window="1h",class="1",cell="fn"}', values: 20x20 }
      - { series: 'streameval_class_pairs{task="bad",window="1h",class="0",cell="tp"}', values: 0x20 }
      - { series: 'streameval_class_pairs{task="bad",window="1h",class="0",cell="fp"}', values: 20x20 }
      - { series: 'streameval_class_pairs{task="good",window="1h",class="1",cell="tp"}', values: 100x20 }
      - { series: 'streameval_class_pairs{task="good",window="24h",class="1",cell="tp"}', values: 100x20 }
      - { series: 'streameval_class_pairs{task="good",window="24h",class="0",cell="tp"}', values: 800x20 }
    alert_rule_test:
      - alertname: OnlyPositiveOutcomes
        eval_time: 18m
        exp_alerts:
          - exp_labels: { task: bad, severity: warning, cause: configuration }
            exp_annotations:
              runbook_url: docs/alerts.md#onlypositiveoutcomes
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: Every outcome of bad is positive, and it has no default_outcome

  - name: outcomes are selective for two versions, which makes one warning
    interval: 1m
    input_series:
      - { series: 'streameval_outcomes_selective{task="bad",model="m",version="1"}', values: 1x20 }
      - { series: 'streameval_outcomes_selective{task="bad",model="m",version="2"}', values: 1x20 }
      - { series: 'streameval_outcomes_selective{task="good",model="m",version="1"}', values: 1x5 0x15 }
    alert_rule_test:
      - alertname: OutcomesSelective
        eval_time: 18m
        exp_alerts:
          - exp_labels: { task: bad, severity: warning, cause: configuration }
            exp_annotations:
              runbook_url: docs/alerts.md#outcomesselective
              dashboard_url: http://127.0.0.1:3000/d/streameval-pipeline?var-task=bad
              page_url: http://127.0.0.1:9464/?task=bad
              summary: >-
                The outcomes of bad are selective, so its figures mislead. Set sampled_outcomes,
                a weight or predictions.unobservable; the status page says which.
