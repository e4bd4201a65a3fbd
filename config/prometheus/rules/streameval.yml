# Written by `streameval export rules`. Export them again whenever the binary changes.
groups:
  - name: streameval-quality
    rules:
      - record: model:streameval_alert_open:max
        expr: 'max by (task, model, version, alert) (streameval_alert_open)'
      - alert: RecallDrop
        expr: 'last_over_time(model:streameval_alert_open:max{alert="RecallDrop"}[3d]) == 1'
        labels:
          severity: critical
          cause: model
          alert: ''
          measure: recall
        annotations:
          summary: 'Recall of {{ $labels.model }} {{ $labels.version }} has dropped ({{ $labels.task }})'
          description: >-
            {{- $of := printf "task=%q,model=%q,version=%q,alert=%q" $labels.task $labels.model $labels.version $labels.alert -}}
            {{- range printf "max by (class, segment, value) (streameval_alert_value{%s})" $of | query | sortByLabel "value" | sortByLabel "segment" | sortByLabel "class" -}}
            {{- $slice := printf "{%s,class=%q,segment=%q,value=%q}" $of .Labels.class .Labels.segment .Labels.value -}}
            {{- if eq $labels.alert "OneClassPredicted" }}Share of classes other than {{ .Labels.class }}
            {{- else if eq $labels.alert "FlagRateShift" }}{{ with .Labels.class }}Share of class {{ . }}{{ else }}Confirmed hits per prediction{{ end }}
            {{- else if .Labels.class }}Class {{ .Labels.class }}
            {{- else if .Labels.segment }}{{ .Labels.segment }} = {{ .Labels.value }}
            {{- else }}Overall{{ end }}: {{ printf "%#.3g" .Value }} now
            {{- range printf "max(streameval_alert_baseline%s)" $slice | query }}, against a
            {{ if eq $labels.alert "RecallBelowFloor" }}floor{{ else }}baseline{{ end }} of {{ printf "%#.3g" .Value }}{{ end }}
            {{- range printf "max(streameval_alert_cases%s)" $slice | query }}, over {{ printf "%.0f" .Value }} cases{{ end }}
            {{- range printf "max(streameval_alert_began_timestamp_seconds%s)" $slice | query }} since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            {{ end -}}
            Runbook: docs/alerts.md#recalldrop
          runbook_url: 'docs/alerts.md#recalldrop'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-model?var-task={{ $labels.task | urlquery }}&var-model={{ $labels.model | urlquery }}&var-version={{ $labels.version | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}&model={{ $labels.model | urlquery }}&version={{ $labels.version | urlquery }}
      - alert: PrecisionDrop
        expr: 'last_over_time(model:streameval_alert_open:max{alert="PrecisionDrop"}[3d]) == 1'
        labels:
          severity: critical
          cause: model
          alert: ''
          measure: precision
        annotations:
          summary: 'Precision of {{ $labels.model }} {{ $labels.version }} has dropped ({{ $labels.task }})'
          description: >-
            {{- $of := printf "task=%q,model=%q,version=%q,alert=%q" $labels.task $labels.model $labels.version $labels.alert -}}
            {{- range printf "max by (class, segment, value) (streameval_alert_value{%s})" $of | query | sortByLabel "value" | sortByLabel "segment" | sortByLabel "class" -}}
            {{- $slice := printf "{%s,class=%q,segment=%q,value=%q}" $of .Labels.class .Labels.segment .Labels.value -}}
            {{- if eq $labels.alert "OneClassPredicted" }}Share of classes other than {{ .Labels.class }}
            {{- else if eq $labels.alert "FlagRateShift" }}{{ with .Labels.class }}Share of class {{ . }}{{ else }}Confirmed hits per prediction{{ end }}
            {{- else if .Labels.class }}Class {{ .Labels.class }}
            {{- else if .Labels.segment }}{{ .Labels.segment }} = {{ .Labels.value }}
            {{- else }}Overall{{ end }}: {{ printf "%#.3g" .Value }} now
            {{- range printf "max(streameval_alert_baseline%s)" $slice | query }}, against a
            {{ if eq $labels.alert "RecallBelowFloor" }}floor{{ else }}baseline{{ end }} of {{ printf "%#.3g" .Value }}{{ end }}
            {{- range printf "max(streameval_alert_cases%s)" $slice | query }}, over {{ printf "%.0f" .Value }} cases{{ end }}
            {{- range printf "max(streameval_alert_began_timestamp_seconds%s)" $slice | query }} since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            {{ end -}}
            Runbook: docs/alerts.md#precisiondrop
          runbook_url: 'docs/alerts.md#precisiondrop'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-model?var-task={{ $labels.task | urlquery }}&var-model={{ $labels.model | urlquery }}&var-version={{ $labels.version | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}&model={{ $labels.model | urlquery }}&version={{ $labels.version | urlquery }}
      - alert: RecallBelowFloor
        expr: 'last_over_time(model:streameval_alert_open:max{alert="RecallBelowFloor"}[3d]) == 1'
        labels:
          severity: critical
          cause: model
          alert: ''
          measure: floor
        annotations:
          summary: 'Recall of {{ $labels.model }} {{ $labels.version }} is below min_recall ({{ $labels.task }})'
          description: >-
            {{- $of := printf "task=%q,model=%q,version=%q,alert=%q" $labels.task $labels.model $labels.version $labels.alert -}}
            {{- range printf "max by (class, segment, value) (streameval_alert_value{%s})" $of | query | sortByLabel "value" | sortByLabel "segment" | sortByLabel "class" -}}
            {{- $slice := printf "{%s,class=%q,segment=%q,value=%q}" $of .Labels.class .Labels.segment .Labels.value -}}
            {{- if eq $labels.alert "OneClassPredicted" }}Share of classes other than {{ .Labels.class }}
            {{- else if eq $labels.alert "FlagRateShift" }}{{ with .Labels.class }}Share of class {{ . }}{{ else }}Confirmed hits per prediction{{ end }}
            {{- else if .Labels.class }}Class {{ .Labels.class }}
            {{- else if .Labels.segment }}{{ .Labels.segment }} = {{ .Labels.value }}
            {{- else }}Overall{{ end }}: {{ printf "%#.3g" .Value }} now
            {{- range printf "max(streameval_alert_baseline%s)" $slice | query }}, against a
            {{ if eq $labels.alert "RecallBelowFloor" }}floor{{ else }}baseline{{ end }} of {{ printf "%#.3g" .Value }}{{ end }}
            {{- range printf "max(streameval_alert_cases%s)" $slice | query }}, over {{ printf "%.0f" .Value }} cases{{ end }}
            {{- range printf "max(streameval_alert_began_timestamp_seconds%s)" $slice | query }} since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            {{ end -}}
            Runbook: docs/alerts.md#recallbelowfloor
          runbook_url: 'docs/alerts.md#recallbelowfloor'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-model?var-task={{ $labels.task | urlquery }}&var-model={{ $labels.model | urlquery }}&var-version={{ $labels.version | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}&model={{ $labels.model | urlquery }}&version={{ $labels.version | urlquery }}
      - alert: OneClassPredicted
        expr: 'last_over_time(model:streameval_alert_open:max{alert="OneClassPredicted"}[3d]) == 1'
        labels:
          severity: critical
          cause: model
          alert: ''
        annotations:
          summary: '{{ $labels.model }} {{ $labels.version }} predicts only one class ({{ $labels.task }})'
          description: >-
            {{- $of := printf "task=%q,model=%q,version=%q,alert=%q" $labels.task $labels.model $labels.version $labels.alert -}}
            {{- range printf "max by (class, segment, value) (streameval_alert_value{%s})" $of | query | sortByLabel "value" | sortByLabel "segment" | sortByLabel "class" -}}
            {{- $slice := printf "{%s,class=%q,segment=%q,value=%q}" $of .Labels.class .Labels.segment .Labels.value -}}
            {{- if eq $labels.alert "OneClassPredicted" }}Share of classes other than {{ .Labels.class }}
            {{- else if eq $labels.alert "FlagRateShift" }}{{ with .Labels.class }}Share of class {{ . }}{{ else }}Confirmed hits per prediction{{ end }}
            {{- else if .Labels.class }}Class {{ .Labels.class }}
            {{- else if .Labels.segment }}{{ .Labels.segment }} = {{ .Labels.value }}
            {{- else }}Overall{{ end }}: {{ printf "%#.3g" .Value }} now
            {{- range printf "max(streameval_alert_baseline%s)" $slice | query }}, against a
            {{ if eq $labels.alert "RecallBelowFloor" }}floor{{ else }}baseline{{ end }} of {{ printf "%#.3g" .Value }}{{ end }}
            {{- range printf "max(streameval_alert_cases%s)" $slice | query }}, over {{ printf "%.0f" .Value }} cases{{ end }}
            {{- range printf "max(streameval_alert_began_timestamp_seconds%s)" $slice | query }} since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            {{ end -}}
            Runbook: docs/alerts.md#oneclasspredicted
          runbook_url: 'docs/alerts.md#oneclasspredicted'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-model?var-task={{ $labels.task | urlquery }}&var-model={{ $labels.model | urlquery }}&var-version={{ $labels.version | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}&model={{ $labels.model | urlquery }}&version={{ $labels.version | urlquery }}
      - alert: FlagRateShift
        expr: 'last_over_time(model:streameval_alert_open:max{alert="FlagRateShift"}[3d]) == 1'
        labels:
          severity: warning
          cause: model
          alert: ''
        annotations:
          summary: 'What {{ $labels.model }} {{ $labels.version }} flags has shifted ({{ $labels.task }})'
          description: >-
            {{- $of := printf "task=%q,model=%q,version=%q,alert=%q" $labels.task $labels.model $labels.version $labels.alert -}}
            {{- range printf "max by (class, segment, value) (streameval_alert_value{%s})" $of | query | sortByLabel "value" | sortByLabel "segment" | sortByLabel "class" -}}
            {{- $slice := printf "{%s,class=%q,segment=%q,value=%q}" $of .Labels.class .Labels.segment .Labels.value -}}
            {{- if eq $labels.alert "OneClassPredicted" }}Share of classes other than {{ .Labels.class }}
            {{- else if eq $labels.alert "FlagRateShift" }}{{ with .Labels.class }}Share of class {{ . }}{{ else }}Confirmed hits per prediction{{ end }}
            {{- else if .Labels.class }}Class {{ .Labels.class }}
            {{- else if .Labels.segment }}{{ .Labels.segment }} = {{ .Labels.value }}
            {{- else }}Overall{{ end }}: {{ printf "%#.3g" .Value }} now
            {{- range printf "max(streameval_alert_baseline%s)" $slice | query }}, against a
            {{ if eq $labels.alert "RecallBelowFloor" }}floor{{ else }}baseline{{ end }} of {{ printf "%#.3g" .Value }}{{ end }}
            {{- range printf "max(streameval_alert_cases%s)" $slice | query }}, over {{ printf "%.0f" .Value }} cases{{ end }}
            {{- range printf "max(streameval_alert_began_timestamp_seconds%s)" $slice | query }} since {{ (toTime .Value).Format "2006-01-02 15:04 MST" }}{{ end }}.
            {{ end -}}
            Runbook: docs/alerts.md#flagrateshift
          runbook_url: 'docs/alerts.md#flagrateshift'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-model?var-task={{ $labels.task | urlquery }}&var-model={{ $labels.model | urlquery }}&var-version={{ $labels.version | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}&model={{ $labels.model | urlquery }}&version={{ $labels.version | urlquery }}
  - name: streameval-pipeline
    rules:
      - record: stream:streameval_overdue:seconds
        expr: |-
          time() - max by (task, stream, topic) (streameval_last_event_timestamp_seconds)
          > max by (task, stream, topic) (streameval_normal_silence_seconds)
          and on (task) count by (task) (min by (task, shard) (streameval_shard_caught_up) == 1) == max by (task) (streameval_shards)
      - record: task:streameval_matches_per_outcome:ratio30m
        expr: |-
          sum by (task) (increase(streameval_label_delay_seconds_count[30m]))
          / (sum by (task) (increase(streameval_events_total{stream="outcomes", result="accepted"}[30m])) >= 50)
      - alert: ServiceDown
        expr: 'up{job="streameval"} == 0 or absent(up{job="streameval"})'
        for: 2m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'streameval is down{{ with $labels.instance }} on {{ . }}{{ end }}'
          runbook_url: 'docs/alerts.md#servicedown'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline'
      - alert: RulesMismatch
        expr: |-
          max by (job, instance) (streameval_rules_version) != 2
          or group by (job, instance) (streameval_task_info) unless on (job, instance) streameval_rules_version
        for: 5m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'These rules are for another release than runs on {{ $labels.instance }}, so alerts may be missed'
          runbook_url: 'docs/alerts.md#rulesmismatch'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline'
      - alert: TaskStopped
        expr: 'max by (task) (streameval_task_stopped) == 1'
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: '{{ $labels.task }} has stopped; the status page and the log say why'
          runbook_url: 'docs/alerts.md#taskstopped'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: KafkaUnreachable
        expr: 'max by (task) (streameval_kafka_up) == 0'
        for: 2m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: >-
            {{ with printf "max by (topic) (streameval_topic_missing{task=%q}) == 1" $labels.task | query | sortByLabel "topic" -}}
            Kafka lacks the topic {{ range $n, $missing := . }}{{ if $n }} and {{ end }}{{ $missing.Labels.topic }}{{ end }} of {{ $labels.task }}
            {{- else }}Kafka does not answer {{ $labels.task }}, or refuses it{{ end }}
          runbook_url: 'docs/alerts.md#kafkaunreachable'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: ShardsIncomplete
        expr: |-
          max by (task) (streameval_shards)
          unless max by (task) (streameval_shards) == count by (task) (count by (task, shard) (streameval_shard_caught_up) == 1)
          or min by (task) (streameval_figures_complete) == 0
        for: 5m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'A shard of {{ $labels.task }} has no owner or two, or its counts do not arrive'
          runbook_url: 'docs/alerts.md#shardsincomplete'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: ConsumerLag
        expr: 'min by (task) (streameval_shard_caught_up) == 0 or max by (task) (streameval_consumer_lag_seconds) > 1200'
        for: 10m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: '{{ $labels.task }} is behind its topics'
          runbook_url: 'docs/alerts.md#consumerlag'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: PredictionsStopped
        expr: 'stream:streameval_overdue:seconds{stream="predictions"}'
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'No prediction for {{ $labels.task }} in {{ $value | humanizeDuration }}'
          runbook_url: 'docs/alerts.md#predictionsstopped'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: OutcomesStopped
        expr: 'stream:streameval_overdue:seconds{stream="outcomes"}'
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'No outcome for {{ $labels.task }}{{ with $labels.topic }} from {{ . }}{{ end }} in {{ $value | humanizeDuration }}'
          runbook_url: 'docs/alerts.md#outcomesstopped'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: IdsNotMatching
        expr: |-
          task:streameval_matches_per_outcome:ratio30m < 0.01
          or task:streameval_matches_per_outcome:ratio30m
            < clamp_max(quantile_over_time(0.5, task:streameval_matches_per_outcome:ratio30m[1d]), 1) / 2
        for: 10m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'Only {{ $value | humanizePercentage }} of the outcomes of {{ $labels.task }} find a prediction'
          runbook_url: 'docs/alerts.md#idsnotmatching'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: IdsMisplaced
        expr: 'max by (task) (streameval_misplaced_ids) == 1'
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'The topics of {{ $labels.task }} are not co-partitioned, so its scores are withheld'
          runbook_url: 'docs/alerts.md#idsmisplaced'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: RecordsRejected
        expr: |-
          (sum by (task, stream) (increase(streameval_rejected_total{reason!~"limit|bad_amount"}[10m])) >= 10)
          / sum by (task, stream) (increase(streameval_events_total{result!="filtered"}[10m])) > 0.05
        for: 5m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: '{{ $value | humanizePercentage }} of the {{ $labels.stream }} of {{ $labels.task }} are rejected'
          runbook_url: 'docs/alerts.md#recordsrejected'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: RetentionGap
        expr: 'time() - max by (task) (streameval_lost_timestamp_seconds) < 3600'
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: 'Retention removed records of {{ $labels.task }} before they were read'
          runbook_url: 'docs/alerts.md#retentiongap'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: DiskFailing
        expr: 'max by (task) (streameval_disk_failing) == 1'
        for: 5m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: '{{ $labels.task }} cannot write or read its ids on disk'
          runbook_url: 'docs/alerts.md#diskfailing'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: CheckpointsFailing
        expr: 'max by (task) (streameval_checkpoint_failing) == 1 or max by (task) (streameval_checkpoint_age_seconds) > 3600'
        for: 5m
        labels:
          severity: critical
          cause: pipeline
        annotations:
          summary: '{{ $labels.task }} cannot store its state'
          runbook_url: 'docs/alerts.md#checkpointsfailing'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: LateOutcomes
        expr: |-
          (sum by (task, after) (increase(streameval_late_outcomes_total[6h])) >= 20)
          / on (task) group_left () (
            sum by (task) (increase(streameval_label_delay_seconds_count[6h]))
            + sum by (task) (increase(streameval_late_outcomes_total{after="horizon"}[6h]))
          ) > 0.05
        for: 15m
        labels:
          severity: warning
          cause: configuration
        annotations:
          summary: '{{ $value | humanizePercentage }} of the outcomes of {{ $labels.task }} come after its {{ $labels.after }}'
          runbook_url: 'docs/alerts.md#lateoutcomes'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: DiskNearlyFull
        expr: |-
          max by (task) ((streameval_join_disk_bytes > 0) ^ 0 * on (job, instance) group_left streameval_disk_used_ratio) > 0.7
        for: 10m
        labels:
          severity: warning
          cause: configuration
        annotations:
          summary: 'The ids held beside those of {{ $labels.task }} fill {{ $value | humanizePercentage }} of max_disk'
          runbook_url: 'docs/alerts.md#disknearlyfull'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: OnlyPositiveOutcomes
        expr: |-
          max by (task) (sum by (task, window) (streameval_pairs)) >= 50
          and on (task) streameval_task_info{positive!="", default_outcome=""}
          unless on (task) (
            streameval_class_pairs{cell=~"tp|fn"} > 0
            unless on (task, class) label_replace(streameval_task_info, "class", "$1", "positive", "((?s).*)")
          )
        for: 15m
        labels:
          severity: warning
          cause: configuration
        annotations:
          summary: 'Every outcome of {{ $labels.task }} is positive, and it has no default_outcome'
          runbook_url: 'docs/alerts.md#onlypositiveoutcomes'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
      - alert: OutcomesSelective
        expr: 'max by (task) (streameval_outcomes_selective) == 1'
        for: 15m
        labels:
          severity: warning
          cause: configuration
        annotations:
          summary: 'The outcomes of {{ $labels.task }} are selective, so its figures mislead. Set sampled_outcomes, a weight or predictions.unobservable; the status page says which.'
          runbook_url: 'docs/alerts.md#outcomesselective'
          dashboard_url: 'http://127.0.0.1:3000/d/streameval-pipeline?var-task={{ $labels.task | urlquery }}'
          page_url: >-
            {{ with printf "streameval_figures_complete{task=%q} or on (task) streameval_task_info{task=%q}" $labels.task $labels.task | query -}}
            http://{{ or (first . | label "instance") "127.0.0.1:9464" }}{{ else }}http://127.0.0.1:9464{{ end }}/?task={{ $labels.task | urlquery }}
  - name: streameval-ratios
    rules:
      - record: model:streameval_pairs:sum
        expr: 'max by (task, model, version, window) (streameval_pairs) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_precision:ratio
        expr: 'max by (task, model, version, window) (streameval_precision) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_recall:ratio
        expr: 'max by (task, model, version, window) (streameval_recall) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_f1:ratio
        expr: 'max by (task, model, version, window) (streameval_f1) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_balanced_accuracy:ratio
        expr: 'max by (task, model, version, window) (streameval_balanced_accuracy) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_accuracy:ratio
        expr: 'max by (task, model, version, window) (streameval_accuracy) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_specificity:ratio
        expr: 'max by (task, model, version, window) (streameval_specificity) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_mcc:ratio
        expr: 'max by (task, model, version, window) (streameval_mcc) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_weighted_precision:ratio
        expr: 'max by (task, model, version, window) (streameval_weighted_precision) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_weighted_recall:ratio
        expr: 'max by (task, model, version, window) (streameval_weighted_recall) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_weighted_f1:ratio
        expr: 'max by (task, model, version, window) (streameval_weighted_f1) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_estimated_precision:ratio
        expr: 'max by (task, model, version, window) (streameval_estimated_precision) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_estimated_recall:ratio
        expr: 'max by (task, model, version, window) (streameval_estimated_recall) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_estimated_f1:ratio
        expr: 'max by (task, model, version, window) (streameval_estimated_f1) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_projected_recall:ratio
        expr: 'max by (task, model, version, window) (streameval_projected_recall) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_answered:ratio
        expr: 'max by (task, model, version, window) (streameval_answered_ratio) unless on (task) streameval_shard_caught_up == 0'
      - record: model:streameval_predicted:ratio
        expr: 'max by (task, model, version, window, class) (streameval_predicted_ratio) unless on (task) streameval_shard_caught_up == 0'
