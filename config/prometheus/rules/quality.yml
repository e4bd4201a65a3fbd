# Alerts about the model. docs/alerts.md explains the test and has a runbook entry for each.
#
# One test serves three measures: `recall` and `precision` against their baselines, and `floor`,
# which is recall against min_recall. A `slice` is the whole, a class or a segment value, and each
# is tested over every `span`.
groups:
  - name: streameval-quality
    rules:
      # The counts.
      - record: span:streameval_misses:sum
        expr: |
          sum without (cell) (
            label_replace(span:streameval_evidence_pairs:sum{cell="fn"}, "measure", "recall", "", "")
            or label_replace(span:streameval_evidence_pairs:sum{cell="fn", segment="", span!="baseline"} and on (task) streameval_min_recall, "measure", "floor", "", "")
            # Over all classes together, precision is the same number as recall.
            or label_replace(
              span:streameval_evidence_pairs:sum{cell="fp", class!=""}
              or span:streameval_evidence_pairs:sum{cell="fp"} and on (task) task:streameval_positive:info,
              "measure", "precision", "", "")
          )
      - record: span:streameval_hits:sum
        expr: 0 * span:streameval_misses:sum + ignoring (measure, cell) group_left span:streameval_evidence_pairs:sum{cell="tp"}
      - record: span:streameval_cases:sum
        expr: span:streameval_hits:sum + span:streameval_misses:sum

      # The baseline of a span is the rest of the week.
      - record: span:streameval_baseline_cases:sum
        expr: span:streameval_cases:sum{span="baseline"} - ignoring (span) group_right span:streameval_cases:sum >= 30
      - record: span:streameval_baseline:ratio
        expr: |
          (span:streameval_hits:sum{span="baseline"} - ignoring (span) group_right span:streameval_hits:sum + 1)
            / (span:streameval_baseline_cases:sum + 2)
          or 0 * span:streameval_cases:sum{measure="floor"} + on (task) group_left max by (task) (streameval_min_recall)

      # The test: a likelihood ratio, less the worst burst, and divided by how much misses cluster.
      - record: model:streameval_dispersion:ratio
        expr: |
          clamp_min(
            (sum by (task, model, version, measure) (streameval_evidence_scatter) + 5)
            / (sum by (task, model, version, measure) (streameval_evidence_scatter_terms) + 5), 1)
      - record: span:streameval_tested_misses:sum
        expr: |
          clamp_min(span:streameval_misses:sum - on (task, model, version, measure, span) group_left () (
            span:streameval_burst_misses:sum or label_replace(span:streameval_burst_misses:sum{measure="recall"}, "measure", "floor", "", "")
          ), 0)
      # Hits that the span should have had, for those that had fewer. A baseline has a tolerance.
      - record: span:streameval_expected_hits:sum
        expr: |
          (span:streameval_baseline:ratio{measure="floor"} or span:streameval_baseline:ratio - 0.01)
          * (span:streameval_hits:sum + span:streameval_tested_misses:sum) > span:streameval_hits:sum
      - record: span:streameval_drop_evidence:ratio
        expr: |
          (
            span:streameval_hits:sum * ln(clamp_min(span:streameval_hits:sum, 1e-9) / span:streameval_expected_hits:sum)
            + span:streameval_tested_misses:sum * ln(span:streameval_tested_misses:sum
              / (span:streameval_hits:sum + span:streameval_tested_misses:sum - span:streameval_expected_hits:sum))
          )
          # A baseline from few cases is itself uncertain.
          * (span:streameval_baseline_cases:sum / (span:streameval_baseline_cases:sum + span:streameval_cases:sum) or span:streameval_cases:sum{measure="floor"} ^ 0)
          / on (task, model, version, measure) group_left () (
            model:streameval_dispersion:ratio or label_replace(model:streameval_dispersion:ratio{measure="recall"}, "measure", "floor", "", "")
          )
      # Classes and segments together get a fraction of the whole's allowance of false alarms.
      - record: span:streameval_drop_seen:ratio
        expr: |
          span:streameval_drop_evidence:ratio{class="", segment=""} / 8.5 > 1
          or span:streameval_drop_evidence:ratio / on (task, model, version, measure) group_left () (
            10 + ln(count by (task, model, version, measure) (span:streameval_cases:sum{span="7d"}))
          ) > 1

      # A version that no longer runs, while its model or its task does.
      - record: model:streameval_replaced:info
        expr: |
          group by (task, model, version) (
            span:streameval_predictions:sum{span="1h"} + span:streameval_outcomes:sum == 0
              and on (task, model) span:streameval_predictions:sum{span="1h"} > 0
            or span:streameval_predictions:sum{span="24h"} + span:streameval_outcomes:sum == 0
              and on (task) span:streameval_predictions:sum{span="24h"} > 0
          )

      # The rest is memory. A drop keeps the baseline that it began with, and stays open until
      # there is evidence of recovery, so neither a new normal nor missing data can end it.
      # `drop_state` is the task's clock when the drop opened, or minus the clock when it closed.
      - record: slice:streameval_drop_state:previous
        expr: last_over_time(slice:streameval_drop_state:clock[6h])
      # The spans that lie wholly after that time.
      - record: span:streameval_after_change:info
        expr: |
          (0 * span:streameval_cases:sum + on (span) group_left max by (span) (streameval_evidence_span_seconds))
          < ignoring (span) group_left () (task:streameval_clock:min - on (task) group_right abs(slice:streameval_drop_state:previous))
      - record: span:streameval_drop_opens:ratio
        expr: |
          topk without (span) (1,
            span:streameval_drop_seen:ratio unless ignoring (span) slice:streameval_drop_state:previous
            or span:streameval_drop_seen:ratio and span:streameval_after_change:info and ignoring (span) slice:streameval_drop_state:previous < 0
          )
          unless on (task, model, version) model:streameval_replaced:info
          unless on (task) ALERTS{cause="pipeline"}
      - record: slice:streameval_drop_baseline:ratio
        expr: |
          max without (span) (span:streameval_baseline:ratio{measure="floor"}) and slice:streameval_drop_state:previous > 0
          or last_over_time(slice:streameval_drop_baseline:ratio[6h]) and slice:streameval_drop_state:previous > 0
          or max without (span) (span:streameval_baseline:ratio and span:streameval_drop_opens:ratio)
      - record: slice:streameval_drop_span:seconds
        expr: |
          last_over_time(slice:streameval_drop_span:seconds[6h]) and slice:streameval_drop_state:previous > 0
          or max without (span) (0 * span:streameval_drop_opens:ratio + on (span) group_left max by (span) (streameval_evidence_span_seconds))
      # Recovery must rest on more cases than the drop did.
      - record: slice:streameval_recovery_cases:sum
        expr: |
          last_over_time(slice:streameval_recovery_cases:sum[6h]) and slice:streameval_drop_state:previous > 0
          or max without (span) (clamp_min(1.5 * span:streameval_cases:sum, 200) and span:streameval_drop_opens:ratio)
      - record: slice:streameval_drop_closes:info
        expr: |
          slice:streameval_drop_state:previous > 0 and (
            group without (span) (
              span:streameval_hits:sum / span:streameval_cases:sum >= ignoring (span) group_left () (
                slice:streameval_drop_baseline:ratio{measure="floor"} or slice:streameval_drop_baseline:ratio - 0.01)
              and span:streameval_after_change:info
              and (
                span:streameval_cases:sum >= ignoring (span) group_left slice:streameval_recovery_cases:sum
                or span:streameval_cases:sum{span=~"24h|7d"} >= 30
              )
            )
            or slice:streameval_drop_state:previous and on (task, model, version) model:streameval_replaced:info
            # The slice or its floor is gone, though its task has pairs.
            or (slice:streameval_drop_state:previous unless ignoring (span) span:streameval_cases:sum)
              and on (task) span:streameval_outcomes:sum{span="24h"} > 0 and on (task) span:streameval_cases:sum
            # The task is gone, though every replica is up.
            or (slice:streameval_drop_state:previous unless on (task) last_over_time(streameval_task_info[1h]))
              and on () min(min_over_time(up{job="streameval"}[1h])) == 1
          )
      - record: slice:streameval_drop_state:clock
        expr: |
          0 * slice:streameval_drop_closes:info - on (task) group_left task:streameval_clock:min
          or 0 * slice:streameval_drop_closes:info - time()
          or slice:streameval_drop_state:previous > 0
          or max without (span) (0 * span:streameval_drop_opens:ratio + on (task) group_left task:streameval_clock:min)
          or (slice:streameval_drop_state:previous unless (task:streameval_clock:min + on (task) group_right slice:streameval_drop_state:previous) > 8 * 86400)

      # For the page's text: the figures of the span in which the drop was seen, or the last known.
      - record: span:streameval_drop_now:info
        expr: |
          (0 * (span:streameval_cases:sum > 0) + on (span) group_left max by (span) (streameval_evidence_span_seconds))
          == ignoring (span) group_left slice:streameval_drop_span:seconds
      - record: slice:streameval_drop_cases:sum
        expr: |
          (max without (span) (span:streameval_cases:sum and span:streameval_drop_now:info) or last_over_time(slice:streameval_drop_cases:sum[6h]))
          and slice:streameval_drop_state:clock > 0
      - record: slice:streameval_drop_now:ratio
        expr: |
          (max without (span) (span:streameval_hits:sum / span:streameval_cases:sum and span:streameval_drop_now:info) or last_over_time(slice:streameval_drop_now:ratio[6h]))
          and slice:streameval_drop_state:clock > 0

      - alert: RecallDrop
        expr: count by (task, model, version, measure) (slice:streameval_drop_state:clock{measure="recall"} > 0)
        labels: &model_fault
          severity: critical
          cause: model
        annotations:
          summary: "Recall of {{ $labels.model }} {{ $labels.version }} has dropped ({{ $labels.task }})"
          description: &drop_figures >-
            {{- $of := printf "task=%q,model=%q,version=%q,measure=%q" $labels.task $labels.model $labels.version $labels.measure -}}
            {{- range printf "sort_desc(topk(3, slice:streameval_drop_cases:sum{%s}))" $of | query -}}
            {{- $slice := printf "{%s,class=%q,segment=%q,value=%q}" $of .Labels.class .Labels.segment .Labels.value -}}
            {{- if .Labels.class }}Class {{ .Labels.class }}{{ else if .Labels.segment }}{{ .Labels.segment }} = {{ .Labels.value }}{{ else }}Overall{{ end }}:
            {{ print "slice:streameval_drop_now:ratio" $slice | query | first | value | printf "%.3f" }} now, against a
            {{ if eq $labels.measure "floor" }}floor{{ else }}baseline{{ end }} of
            {{ print "slice:streameval_drop_baseline:ratio" $slice | query | first | value | printf "%.3f" }}, over
            {{ printf "%.0f" .Value }} cases in
            {{ print "slice:streameval_drop_span:seconds" $slice | query | first | value | humanizeDuration | reReplaceAll " 0[hms]" "" }}.
            {{ end -}}
            Runbook: docs/alerts.md
      - alert: PrecisionDrop
        expr: count by (task, model, version, measure) (slice:streameval_drop_state:clock{measure="precision"} > 0)
        labels: *model_fault
        annotations:
          summary: "Precision of {{ $labels.model }} {{ $labels.version }} has dropped ({{ $labels.task }})"
          description: *drop_figures
      - alert: RecallBelowFloor
        expr: count by (task, model, version, measure) (slice:streameval_drop_state:clock{measure="floor"} > 0)
        labels: *model_fault
        annotations:
          summary: "Recall of {{ $labels.model }} {{ $labels.version }} is below min_recall ({{ $labels.task }})"
          description: *drop_figures

      # No other class where the model's week, or its mistakes, say that there should have been.
      - alert: OneClassPredicted
        expr: |
          max by (task, model, version) (
            span:streameval_predictions:sum
            and span:streameval_minority_predictions:sum == 0
            and (
              span:streameval_predictions:sum * ignoring (span) group_left ()
                (span:streameval_minority_predictions:sum{span="7d"} / span:streameval_predictions:sum) > 40
              or span:streameval_predictions:sum{span="7d"} > 100 and on (task, model, version, span)
                sum by (task, model, version, span) (span:streameval_evidence_pairs:sum{class="", segment="", cell!="tp"}) > 40
            )
          )
          unless on (task) ALERTS{cause="pipeline"}
        for: 5m
        keep_firing_for: 10m
        labels: *model_fault
        annotations:
          summary: "{{ $labels.model }} {{ $labels.version }} predicts only one class ({{ $labels.task }})"
          description: "Its last {{ $value }} predictions were all the same. Runbook: docs/alerts.md"
