# Fleet-wide figures. Ratios cannot be averaged over replicas, so counts are summed first.
#
# Levels: `model` is a model version and window. `slice` adds `segment` and `value`, both empty for
# the whole. `class` adds `class` to that.
groups:
  - name: streameval-fleet
    rules:
      # Present only while each shard has exactly one owner that has caught up. Every sum below
      # depends on it, so a partial or doubled figure is never recorded.
      - record: task:streameval_whole:info
        expr: |
          (
            count by (task) (
              count by (task, shard) (streameval_shard_caught_up) == 1
              and on (task, shard) streameval_shard_caught_up == 1
            )
            == max by (task) (streameval_shards)
            unless on (task) streameval_misplaced_ids == 1
          ) ^ 0

      # Sums.
      - record: model:streameval_pairs:sum
        expr: sum by (task, model, version, window) (streameval_pairs) and on (task) task:streameval_whole:info
      - record: slice:streameval_confusion:sum
        expr: |
          (
            sum by (task, model, version, window, actual, predicted) (streameval_confusion)
            or sum by (task, model, version, window, segment, value, actual, predicted) (streameval_segment_confusion)
          ) and on (task) task:streameval_whole:info
      - record: model:streameval_threshold_pairs:sum
        expr: sum by (task, model, version, window, threshold, cell) (streameval_threshold_pairs) and on (task) task:streameval_whole:info
      - record: model:streameval_estimated_pairs:sum
        expr: sum by (task, model, version, window, cell) (streameval_estimated_pairs) and on (task) task:streameval_whole:info
      - record: model:streameval_predictions:sum
        expr: sum by (task, model, version, window, class) (streameval_predictions) and on (task) task:streameval_whole:info
      - record: model:streameval_cost:sum
        expr: sum by (task, model, version, window) (streameval_cost) and on (task) task:streameval_whole:info
      - record: class:streameval_hits:sum
        expr: |
          sum by (task, model, version, window, class) (streameval_class_pairs{cell="tp"}) and on (task) task:streameval_whole:info
          or sum without (actual, predicted) (label_replace(
            slice:streameval_confusion:sum{segment!=""} and on (task, actual, predicted)
              label_replace(count by (task, actual) (slice:streameval_confusion:sum), "predicted", "$1", "actual", "((?s).*)"),
            "class", "$1", "actual", "((?s).*)"))
      - record: class:streameval_actual:sum
        expr: |
          sum by (task, model, version, window, class) (streameval_class_pairs{cell=~"tp|fn"}) and on (task) task:streameval_whole:info
          or sum without (actual, predicted) (label_replace(slice:streameval_confusion:sum{segment!=""}, "class", "$1", "actual", "((?s).*)"))
      # Left out where a replica sees the outcomes of only some classes, which shows in its having
      # pairs but no accuracy. Everything that needs every class goes with it.
      - record: class:streameval_predicted:sum
        expr: |
          (
            sum by (task, model, version, window, class) (streameval_class_pairs{cell=~"tp|fp"}) and on (task) task:streameval_whole:info
            or sum without (actual, predicted) (label_replace(slice:streameval_confusion:sum{segment!=""}, "class", "$1", "predicted", "((?s).*)"))
          ) unless on (task, model, version, window) (streameval_pairs > 0 unless streameval_accuracy)
      - record: task:streameval_positive:info
        expr: group by (task, class) (label_replace(streameval_task_info{positive!=""}, "class", "$1", "positive", "((?s).*)"))

      # Per class.
      - record: class:streameval_precision:ratio
        expr: class:streameval_hits:sum / (class:streameval_predicted:sum > 0)
      - record: class:streameval_recall:ratio
        expr: class:streameval_hits:sum / (class:streameval_actual:sum > 0) unless on (task, model, version, window) streameval_unfair_sample
      - record: class:streameval_f1:ratio
        expr: 2 * class:streameval_hits:sum / (class:streameval_actual:sum + class:streameval_predicted:sum > 0)

      # Per slice: the positive class, or the macro average with an undefined term as 0.
      - record: slice:streameval_precision:ratio
        expr: |
          sum without (class) (class:streameval_precision:ratio and on (task, class) task:streameval_positive:info)
          or avg without (class) ((class:streameval_precision:ratio or 0 * class:streameval_f1:ratio) unless on (task) task:streameval_positive:info)
      - record: slice:streameval_recall:ratio
        expr: |
          sum without (class) (class:streameval_recall:ratio and on (task, class) task:streameval_positive:info)
          or avg without (class) ((class:streameval_recall:ratio or 0 * class:streameval_f1:ratio) unless on (task) task:streameval_positive:info)
      - record: slice:streameval_f1:ratio
        expr: |
          sum without (class) (class:streameval_f1:ratio and on (task, class) task:streameval_positive:info)
          or avg without (class) (class:streameval_f1:ratio unless on (task) task:streameval_positive:info)
      - record: slice:streameval_balanced_accuracy:ratio
        expr: |
          avg without (class) (class:streameval_recall:ratio and class:streameval_predicted:sum)
          unless (count without (class) (class:streameval_recall:ratio) < 2 and on (task) task:streameval_positive:info)

      # Per model version.
      - record: model:streameval_precision:ratio
        expr: slice:streameval_precision:ratio{segment=""}
      - record: model:streameval_recall:ratio
        expr: slice:streameval_recall:ratio{segment=""}
      - record: model:streameval_f1:ratio
        expr: slice:streameval_f1:ratio{segment=""}
      - record: model:streameval_balanced_accuracy:ratio
        expr: slice:streameval_balanced_accuracy:ratio{segment=""}
      - record: model:streameval_accuracy:ratio
        expr: sum without (class) (class:streameval_hits:sum{segment=""}) / (sum without (class) (class:streameval_predicted:sum{segment=""}) > 0)
      - record: model:streameval_specificity:ratio
        expr: |
          sum without (class) (class:streameval_recall:ratio{segment=""} unless on (task, class) task:streameval_positive:info)
          and on (task) task:streameval_positive:info
      - record: model:streameval_mcc:ratio
        expr: |
          (
            sum without (class) (class:streameval_hits:sum{segment=""}) * model:streameval_pairs:sum
            - sum without (class) (class:streameval_actual:sum{segment=""} * class:streameval_predicted:sum)
          ) / (sqrt(
            (model:streameval_pairs:sum ^ 2 - sum without (class) (class:streameval_actual:sum{segment=""} ^ 2))
            * (model:streameval_pairs:sum ^ 2 - sum without (class) (class:streameval_predicted:sum{segment=""} ^ 2))
          ) > 0)
      - record: model:streameval_weighted_precision:ratio
        expr: |
          sum without (class) (class:streameval_precision:ratio{segment=""} * class:streameval_actual:sum) / model:streameval_pairs:sum
          unless on (task) task:streameval_positive:info
      - record: model:streameval_weighted_recall:ratio
        expr: model:streameval_accuracy:ratio unless on (task) task:streameval_positive:info
      - record: model:streameval_weighted_f1:ratio
        expr: |
          sum without (class) (class:streameval_f1:ratio{segment=""} * class:streameval_actual:sum) / model:streameval_pairs:sum
          unless on (task) task:streameval_positive:info

      # 95% Wilson bounds, with z = 1.959964.
      - record: measure:streameval_trials:sum
        expr: |
          sum without (class) (
            (
              label_replace(class:streameval_actual:sum{segment=""} > 0, "measure", "recall", "", "")
              or label_replace(class:streameval_predicted:sum{segment=""} > 0, "measure", "precision", "", "")
            ) and on (task, class) task:streameval_positive:info
          )
      - record: measure:streameval_share:ratio
        expr: |
          (
            label_replace(model:streameval_recall:ratio, "measure", "recall", "", "")
            or label_replace(model:streameval_precision:ratio, "measure", "precision", "", "")
          ) and measure:streameval_trials:sum
      - record: measure:streameval_wilson_centre:ratio
        expr: (measure:streameval_share:ratio * measure:streameval_trials:sum + 1.920729) / (measure:streameval_trials:sum + 3.841459)
      - record: measure:streameval_wilson_spread:ratio
        expr: |
          1.959964 * sqrt(measure:streameval_trials:sum * measure:streameval_share:ratio * (1 - measure:streameval_share:ratio) + 0.960365)
          / (measure:streameval_trials:sum + 3.841459)
      - record: measure:streameval_lower:ratio
        expr: clamp_min(measure:streameval_wilson_centre:ratio - measure:streameval_wilson_spread:ratio, 0)
      - record: measure:streameval_upper:ratio
        expr: clamp_max(measure:streameval_wilson_centre:ratio + measure:streameval_wilson_spread:ratio, 1)

      # From scores. The first two are exact. Each replica holds a random share of the ids, so the
      # weighted means of the others are close.
      - record: instance:streameval_score_metric:mean
        expr: |
          label_replace(streameval_log_loss, "metric", "log_loss", "", "")
          or label_replace(streameval_brier, "metric", "brier", "", "")
          or label_replace(streameval_roc_auc, "metric", "roc_auc", "", "")
          or label_replace(streameval_average_precision, "metric", "average_precision", "", "")
          or label_replace(streameval_calibration_error, "metric", "calibration_error", "", "")
      - record: model:streameval_score_metric:mean
        expr: |
          sum by (task, model, version, window, metric) (instance:streameval_score_metric:mean * ignoring (metric) group_left streameval_scored_pairs)
          / sum by (task, model, version, window, metric) (instance:streameval_score_metric:mean ^ 0 * ignoring (metric) group_left streameval_scored_pairs)
          and on (task) task:streameval_whole:info

      # Without outcomes.
      - record: model:streameval_estimated_precision:ratio
        expr: sum without (cell) (model:streameval_estimated_pairs:sum{cell="tp"}) / (sum without (cell) (model:streameval_estimated_pairs:sum{cell=~"tp|fp"}) > 0)
      - record: model:streameval_estimated_recall:ratio
        expr: sum without (cell) (model:streameval_estimated_pairs:sum{cell="tp"}) / (sum without (cell) (model:streameval_estimated_pairs:sum{cell=~"tp|fn"}) > 0)
      - record: model:streameval_estimated_f1:ratio
        expr: |
          2 * sum without (cell) (model:streameval_estimated_pairs:sum{cell="tp"})
          / (sum without (cell) (model:streameval_estimated_pairs:sum) + sum without (cell) (model:streameval_estimated_pairs:sum{cell="tp"}) > 0)
      - record: model:streameval_predicted:ratio
        expr: model:streameval_predictions:sum / ignoring (class) group_left () (sum without (class) (model:streameval_predictions:sum) > 0)
      - record: model:streameval_answered:ratio
        expr: sum by (task, model, version, window) (streameval_answered_predictions) / (sum without (class) (model:streameval_predictions:sum) > 0)

      # What the alerts weigh, summed here so that all of it is from one moment and under the same guard.
      - record: span:streameval_evidence_pairs:sum
        expr: sum by (task, model, version, class, segment, value, span, cell) (streameval_evidence_pairs) and on (task) task:streameval_whole:info
      - record: span:streameval_burst_misses:sum
        expr: sum by (task, model, version, measure, span) (streameval_evidence_burst_misses) and on (task) task:streameval_whole:info
      - record: span:streameval_predictions:sum
        expr: sum by (task, model, version, span) (streameval_evidence_predictions) and on (task) task:streameval_whole:info
      - record: span:streameval_minority_predictions:sum
        expr: span:streameval_predictions:sum - sum by (task, model, version, span) (streameval_evidence_top_predictions)
      - record: span:streameval_outcomes:sum
        expr: sum by (task, model, version, span) (streameval_evidence_outcomes) and on (task) task:streameval_whole:info
      - record: task:streameval_clock:min
        expr: min by (task) (streameval_clock_timestamp_seconds) and on (task) task:streameval_whole:info
