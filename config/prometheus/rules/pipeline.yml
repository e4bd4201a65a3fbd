# Alerts about everything that is not the model. docs/alerts.md has a runbook entry for each.
groups:
  - name: streameval-pipeline
    rules:
      # A stream is known to be silent only once every shard has been read to its end.
      - record: stream:streameval_overdue:seconds
        expr: |
          time() - max by (task, stream, topic) (streameval_last_event_timestamp_seconds)
          > max by (task, stream, topic) (streameval_normal_silence_seconds)
          and on (task) count by (task) (min by (task, shard) (streameval_shard_caught_up) == 1) == max by (task) (streameval_shards)
      - record: task:streameval_matches_per_outcome:ratio30m
        expr: |
          sum by (task) (increase(streameval_label_delay_seconds_count[30m]))
          / (sum by (task) (increase(streameval_events_total{stream="outcomes", result="accepted"}[30m])) >= 50)

      - alert: ServiceDown
        expr: up{job="streameval"} == 0 or absent(up{job="streameval"})
        for: 2m
        labels: &pipeline_fault
          severity: critical
          cause: pipeline
        annotations:
          summary: "streameval is down{{ with $labels.instance }} on {{ . }}{{ end }}"
      - alert: RulesMismatch
        expr: |
          max by (job, instance) (streameval_rules_version) != 2
          or group by (job, instance) (streameval_task_info) unless on (job, instance) streameval_rules_version
        for: 5m
        labels: *pipeline_fault
        annotations:
          summary: "These rules are for another release than runs on {{ $labels.instance }}, so alerts may be missed"
      - alert: TaskStopped
        expr: max by (task) (streameval_task_stopped) == 1
        labels: *pipeline_fault
        annotations:
          summary: "{{ $labels.task }} has stopped; the status page and the log say why"
      - alert: KafkaUnreachable
        expr: max by (task) (streameval_kafka_up) == 0
        for: 2m
        labels: *pipeline_fault
        annotations:
          summary: "Kafka does not answer, or lacks a topic of {{ $labels.task }}"
      - alert: ShardsIncomplete
        expr: |
          max by (task) (streameval_shards)
          unless max by (task) (streameval_shards) == count by (task) (count by (task, shard) (streameval_shard_caught_up) == 1)
          or min by (task) (streameval_figures_complete) == 0
        for: 5m
        labels: *pipeline_fault
        annotations:
          summary: "A shard of {{ $labels.task }} has no owner or two, or its counts do not arrive"
      - alert: ConsumerLag
        expr: min by (task) (streameval_shard_caught_up) == 0 or max by (task) (streameval_consumer_lag_seconds) > 1200
        for: 10m
        labels: *pipeline_fault
        annotations:
          summary: "{{ $labels.task }} is behind its topics"
      - alert: PredictionsStopped
        expr: stream:streameval_overdue:seconds{stream="predictions"}
        labels: *pipeline_fault
        annotations:
          summary: "No prediction for {{ $labels.task }} in {{ $value | humanizeDuration }}"
      - alert: OutcomesStopped
        expr: stream:streameval_overdue:seconds{stream="outcomes"}
        labels: *pipeline_fault
        annotations:
          summary: "No outcome for {{ $labels.task }}{{ with $labels.topic }} from {{ . }}{{ end }} in {{ $value | humanizeDuration }}"
      # Many tasks get outcomes for ids that no model scored, so only a collapse or a fall counts.
      - alert: IdsNotMatching
        expr: |
          task:streameval_matches_per_outcome:ratio30m < 0.01
          or task:streameval_matches_per_outcome:ratio30m
            < clamp_max(quantile_over_time(0.5, task:streameval_matches_per_outcome:ratio30m[1d]), 1) / 2
        for: 10m
        labels: *pipeline_fault
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the outcomes of {{ $labels.task }} find a prediction"
      - alert: IdsMisplaced
        expr: max by (task) (streameval_misplaced_ids) == 1
        labels: *pipeline_fault
        annotations:
          summary: "The topics of {{ $labels.task }} are not co-partitioned, so its scores are withheld"
      - alert: RecordsRejected
        expr: |
          (sum by (task, stream) (increase(streameval_rejected_total{reason!~"limit|bad_amount"}[10m])) >= 10)
          / sum by (task, stream) (increase(streameval_events_total{result!="filtered"}[10m])) > 0.05
        for: 5m
        labels: *pipeline_fault
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.stream }} of {{ $labels.task }} are rejected"
      - alert: RetentionGap
        expr: time() - max by (task) (streameval_lost_timestamp_seconds) < 3600
        labels: *pipeline_fault
        annotations:
          summary: "Retention removed records of {{ $labels.task }} before they were read"
      - alert: DiskFailing
        expr: max by (task) (streameval_disk_failing) == 1
        for: 5m
        labels: *pipeline_fault
        annotations:
          summary: "{{ $labels.task }} cannot write or read its ids on disk"
      - alert: CheckpointsFailing
        expr: max by (task) (streameval_checkpoint_failing) == 1 or max by (task) (streameval_checkpoint_age_seconds) > 3600
        for: 5m
        labels: *pipeline_fault
        annotations:
          summary: "{{ $labels.task }} cannot store its state"

      - alert: LateOutcomes
        expr: |
          (sum by (task, after) (increase(streameval_late_outcomes_total[6h])) >= 20)
          / on (task) group_left () (
            sum by (task) (increase(streameval_label_delay_seconds_count[6h]))
            + sum by (task) (increase(streameval_late_outcomes_total{after="horizon"}[6h]))
          ) > 0.05
        for: 15m
        labels: &setting_fault
          severity: warning
          cause: configuration
        annotations:
          summary: "{{ $value | humanizePercentage }} of the outcomes of {{ $labels.task }} come after its {{ $labels.after }}"
      - alert: DiskNearlyFull
        expr: |
          max by (task) ((streameval_join_disk_bytes > 0) ^ 0 * on (job, instance) group_left streameval_disk_used_ratio) > 0.7
        for: 10m
        labels: *setting_fault
        annotations:
          summary: "The ids held beside those of {{ $labels.task }} fill {{ $value | humanizePercentage }} of max_disk"
      - alert: OnlyPositiveOutcomes
        expr: |
          max by (task) (sum by (task, window) (streameval_pairs)) >= 50
          and on (task) streameval_task_info{positive!="", default_outcome=""}
          unless on (task) (
            streameval_class_pairs{cell=~"tp|fn"} > 0
            unless on (task, class) label_replace(streameval_task_info, "class", "$1", "positive", "((?s).*)")
          )
        for: 15m
        labels: *setting_fault
        annotations:
          summary: "Every outcome of {{ $labels.task }} is positive, and it has no default_outcome"
      - alert: OutcomesSelective
        expr: max by (task) (streameval_outcomes_selective) == 1
        for: 15m
        labels: *setting_fault
        annotations:
          summary: >-
            The outcomes of {{ $labels.task }} are selective, so its figures mislead. Set sampled_outcomes,
            a weight or predictions.unobservable; the status page says which.
