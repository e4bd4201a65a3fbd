# The main figures without the labels of the pod that exports them, so that a series outlives a
# fail-over. Nothing is recorded while a task catches up, because its figures are then of the past.
groups:
  - name: streameval-ratios
    rules:
      - record: model:streameval_pairs:sum
        expr: max by (task, model, version, window) (streameval_pairs) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_precision:ratio
        expr: max by (task, model, version, window) (streameval_precision) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_recall:ratio
        expr: max by (task, model, version, window) (streameval_recall) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_f1:ratio
        expr: max by (task, model, version, window) (streameval_f1) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_balanced_accuracy:ratio
        expr: max by (task, model, version, window) (streameval_balanced_accuracy) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_accuracy:ratio
        expr: max by (task, model, version, window) (streameval_accuracy) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_specificity:ratio
        expr: max by (task, model, version, window) (streameval_specificity) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_mcc:ratio
        expr: max by (task, model, version, window) (streameval_mcc) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_weighted_precision:ratio
        expr: max by (task, model, version, window) (streameval_weighted_precision) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_weighted_recall:ratio
        expr: max by (task, model, version, window) (streameval_weighted_recall) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_weighted_f1:ratio
        expr: max by (task, model, version, window) (streameval_weighted_f1) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_estimated_precision:ratio
        expr: max by (task, model, version, window) (streameval_estimated_precision) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_estimated_recall:ratio
        expr: max by (task, model, version, window) (streameval_estimated_recall) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_estimated_f1:ratio
        expr: max by (task, model, version, window) (streameval_estimated_f1) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_projected_recall:ratio
        expr: max by (task, model, version, window) (streameval_projected_recall) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_answered:ratio
        expr: max by (task, model, version, window) (streameval_answered_ratio) unless on (task) streameval_shard_caught_up == 0
      - record: model:streameval_predicted:ratio
        expr: max by (task, model, version, window, class) (streameval_predicted_ratio) unless on (task) streameval_shard_caught_up == 0
