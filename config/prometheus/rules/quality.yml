# Alerts about the model. The service opens and closes them, and these rules pass that on.
# docs/alerts.md has a runbook entry for each.
groups:
  - name: streameval-quality
    rules:
      # One series whichever pod exports it, so that its last value is the latest word. An alert
      # reads that value for three days, and so stays open while the service is away.
      - record: model:streameval_alert_open:max
        expr: max by (task, model, version, alert) (streameval_alert_open)

      # The empty `alert` label removes it from the alert, and leaves it for the description to read.
      - alert: RecallDrop
        expr: last_over_time(model:streameval_alert_open:max{alert="RecallDrop"}[3d]) == 1
        labels: { severity: critical, cause: model, measure: recall, alert: "" }
        annotations:
          summary: "Recall of {{ $labels.model }} {{ $labels.version }} has dropped ({{ $labels.task }})"
          description: &slices >-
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
            Runbook: docs/alerts.md
      - alert: PrecisionDrop
        expr: last_over_time(model:streameval_alert_open:max{alert="PrecisionDrop"}[3d]) == 1
        labels: { severity: critical, cause: model, measure: precision, alert: "" }
        annotations:
          summary: "Precision of {{ $labels.model }} {{ $labels.version }} has dropped ({{ $labels.task }})"
          description: *slices
      - alert: RecallBelowFloor
        expr: last_over_time(model:streameval_alert_open:max{alert="RecallBelowFloor"}[3d]) == 1
        labels: { severity: critical, cause: model, measure: floor, alert: "" }
        annotations:
          summary: "Recall of {{ $labels.model }} {{ $labels.version }} is below min_recall ({{ $labels.task }})"
          description: *slices
      - alert: OneClassPredicted
        expr: last_over_time(model:streameval_alert_open:max{alert="OneClassPredicted"}[3d]) == 1
        labels: { severity: critical, cause: model, alert: "" }
        annotations:
          summary: "{{ $labels.model }} {{ $labels.version }} predicts only one class ({{ $labels.task }})"
          description: *slices
      - alert: FlagRateShift
        expr: last_over_time(model:streameval_alert_open:max{alert="FlagRateShift"}[3d]) == 1
        labels: { severity: warning, cause: model, alert: "" }
        annotations:
          summary: "What {{ $labels.model }} {{ $labels.version }} flags has shifted ({{ $labels.task }})"
          description: *slices
