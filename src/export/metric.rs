//! Every metric, with its name and help text.

/// What a metric describes, and so which labels it always has. Each level has those of the next one too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Window,
    Version,
    Task,
    Process,
}

macro_rules! metrics {
    ($($level:ident { $($metric:ident = $name:literal, $help:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Metric { $($($metric,)*)* }

        impl Metric {
            pub const ALL: &[Self] = &[$($(Self::$metric,)*)*];

            /// Without the prefix `streameval_`.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$metric => $name,)*)* }
            }

            pub fn help(self) -> &'static str {
                match self { $($(Self::$metric => $help,)*)* }
            }

            pub fn level(self) -> Level {
                match self { $($(Self::$metric => Level::$level,)*)* }
            }
        }
    };
}

metrics! {
    Window {
        Pairs = "pairs", "Predictions with their outcome in the window.";
        Precision = "precision", "Precision of the positive class, or its macro average.";
        Recall = "recall", "Recall of the positive class, or its macro average.";
        F1 = "f1", "F1 of the positive class, or its macro average.";
        BalancedAccuracy = "balanced_accuracy", "Mean recall of the classes that occurred.";
        Accuracy = "accuracy", "Share of pairs predicted right.";
        Mcc = "mcc", "Matthews correlation coefficient.";
        Specificity = "specificity", "Recall of the negative class.";
        WeightedPrecision = "weighted_precision", "Precision averaged by the size of each class.";
        WeightedRecall = "weighted_recall", "Recall averaged by the size of each class.";
        WeightedF1 = "weighted_f1", "F1 averaged by the size of each class.";
        PrecisionLower = "precision_lower", "Lower 95% Wilson bound of precision.";
        PrecisionUpper = "precision_upper", "Upper 95% Wilson bound of precision.";
        RecallLower = "recall_lower", "Lower 95% Wilson bound of recall.";
        RecallUpper = "recall_upper", "Upper 95% Wilson bound of recall.";
        Confusion = "confusion", "Pairs by actual and predicted class, with their weights.";
        TopConfusion = "top_confusion", "The commonest mistakes of a multiclass task, by actual and predicted class.";
        TopKAccuracy = "top_k_accuracy", "Share of pairs whose actual class is among the k likeliest.";
        MicroF1 = "micro_f1", "F1 of all the labels of a multilabel task together.";
        AmountRecall = "amount_recall", "Recall with each pair weighted by its amount.";
        AmountPrecision = "amount_precision", "Precision with each pair weighted by its amount.";
        AmountConfusion = "amount_confusion", "The sum of the amounts by actual and predicted class.";
        ClassPairs = "class_pairs", "True positives, false positives and false negatives of each class.";
        ClassPrecision = "class_precision", "Precision of each class.";
        ClassRecall = "class_recall", "Recall of each class.";
        ClassF1 = "class_f1", "F1 of each class.";
        SegmentPairs = "segment_pairs", "Pairs by segment value.";
        SegmentPrecision = "segment_precision", "Precision by segment value.";
        SegmentRecall = "segment_recall", "Recall by segment value.";
        SegmentF1 = "segment_f1", "F1 by segment value.";
        SegmentBalancedAccuracy = "segment_balanced_accuracy", "Balanced accuracy by segment value.";
        SegmentConfusion = "segment_confusion", "Pairs by segment value, actual and predicted class.";
        ScoredPairs = "scored_pairs", "Pairs that have a score.";
        RocAuc = "roc_auc", "Area under the ROC curve.";
        AveragePrecision = "average_precision", "Area under the precision-recall curve.";
        LogLoss = "log_loss", "Mean logarithmic loss.";
        Brier = "brier", "Mean squared error of the scores.";
        CalibrationError = "calibration_error", "Expected calibration error over ten equal bins.";
        ThresholdPairs = "threshold_pairs", "The confusion cells if scores from this threshold up were positive.";
        Cost = "cost", "What the mistakes in the window cost.";
        CheapestThreshold = "cheapest_threshold", "The threshold that would have cost least.";
        CheapestCost = "cheapest_cost", "What the cheapest threshold would have cost.";
        EstimatedPrecision = "estimated_precision", "Expected precision of the predictions made in the window.";
        EstimatedRecall = "estimated_recall", "Expected recall of the predictions made in the window.";
        EstimatedF1 = "estimated_f1", "Expected F1 of the predictions made in the window.";
        EstimatedPairs = "estimated_pairs", "Expected confusion cells of the predictions made in the window.";
        Predictions = "predictions", "Predictions made in the window, by class.";
        PredictedRatio = "predicted_ratio", "Share of each class among the predictions made in the window.";
        AnsweredPredictions = "answered_predictions", "Predictions made in the window that have a real outcome.";
        AnsweredRatio = "answered_ratio", "Share of the predictions made in the window that have a real outcome.";
        UnfairSample = "unfair_sample", "Present while too many events are left out of the window for it to have ratios.";
        WithheldDefaults = "withheld_defaults", "Predictions given no default outcome because their real one may be lost.";
        ProjectedRecall = "projected_recall", "What recall will be for the predictions made in the window, once their labels are in.";
        ProjectedRecallLower = "projected_recall_lower", "Lower 95% bound of projected recall.";
        ProjectedRecallUpper = "projected_recall_upper", "Upper 95% bound of projected recall.";
        LabelMaturity = "label_maturity", "Share of those predictions' misses that has probably been reported.";
    }
    Version {
        OutcomesSelective = "outcomes_selective", "1 while outcomes depend on the prediction, and no setting accounts for it.";
        BaselineRecall = "baseline_recall", "The usual recall that the detector has learned.";
        BaselinePrecision = "baseline_precision", "The usual precision that the detector has learned.";
        AlertOpen = "alert_open", "Whether the alert is open.";
        AlertValue = "alert_value", "The figure of one of an open alert's worst slices, since the fault began.";
        AlertBaseline = "alert_baseline", "What that figure should have been.";
        AlertCases = "alert_cases", "The cases behind that figure.";
        AlertBeganTimestampSeconds = "alert_began_timestamp_seconds", "The estimated start of the fault in that slice.";
    }
    Task {
        DetectorTimestampSeconds = "detector_timestamp_seconds", "The time up to which the detector has read the stream.";
        FiguresComplete = "figures_complete", "Present on the replica that exports the task's figures; 1 while it has every shard's counts.";
        EventsTotal = "events_total", "Events by what became of them.";
        RejectedTotal = "rejected_total", "Rejected events by reason. A bad amount leaves its event counted.";
        Pending = "pending", "Events waiting for a partner.";
        UnmatchedTotal = "unmatched_total", "Events forgotten without a partner.";
        LabelDelaySeconds = "label_delay_seconds", "Time from a prediction to its first outcome.";
        LateOutcomesTotal = "late_outcomes_total", "Outcomes that came after the wait or the horizon.";
        LateOutcomeRatio = "late_outcome_ratio", "Share of first outcomes that came after the wait.";
        RetiredVersionsTotal = "retired_versions_total", "Model versions that gave up their place while all places were taken.";
        ForgottenEarlyTotal = "forgotten_early_total", "Ids thinned out for lack of disk, and predictions that an id had no room for.";
        HorizonSeconds = "horizon_seconds", "How far an outcome may be from its prediction.";
        AdmittedRatio = "admitted_ratio", "Share of the oldest ids that thinning has left.";
        JoinMemoryBytes = "join_memory_bytes", "Memory of the ids held.";
        JoinDiskBytes = "join_disk_bytes", "Disk of the ids held.";
        DiskFailing = "disk_failing", "1 while ids cannot be written to disk or read from it.";
        ClockTimestampSeconds = "clock_timestamp_seconds", "The time at which the windows end.";
        TaskInfo = "task_info", "How the task is configured.";
        WaitSeconds = "wait_seconds", "The configured wait.";
        MinRecall = "min_recall", "The configured floor on recall.";
        TaskStopped = "task_stopped", "Whether the task has met a fault that it cannot get past.";
        KafkaUp = "kafka_up", "Whether Kafka answers and has the task's topics.";
        TopicMissing = "topic_missing", "Whether Kafka lacks this topic of the task.";
        ConsumerLagRecords = "consumer_lag_records", "Records not yet read, including those behind an open transaction.";
        ConsumerLagSeconds = "consumer_lag_seconds", "Age of the oldest record not yet read.";
        LostRecordsTotal = "lost_records_total", "Records that retention removed before they were read.";
        LostTimestampSeconds = "lost_timestamp_seconds", "When lost records were last noticed.";
        LastEventTimestampSeconds = "last_event_timestamp_seconds", "When the last usable event was read.";
        WatermarkTimestampSeconds = "watermark_timestamp_seconds", "The time up to which the stream is known to have been read.";
        NormalSilenceSeconds = "normal_silence_seconds", "The longest pause that is normal for the stream.";
        Shards = "shards", "Shards of the task over all replicas.";
        ShardCaughtUp = "shard_caught_up", "Present for each shard owned here; 1 while its counts are current.";
        MisplacedIds = "misplaced_ids", "Whether ids were found on the wrong shard, which withholds the task's scores.";
        CheckpointAgeSeconds = "checkpoint_age_seconds", "Time since all state was last known to be stored.";
        CheckpointFailing = "checkpoint_failing", "Whether the latest attempt at a checkpoint failed.";
        CheckpointFailuresTotal = "checkpoint_failures_total", "Checkpoints that could not be written or read.";
        DamagedCheckpointsTotal = "damaged_checkpoints_total", "Checkpoints skipped as damaged.";
    }
    Process {
        RulesVersion = "rules_version", "The version of the Prometheus rules that these metrics are for.";
        MaxDiskBytes = "max_disk_bytes", "The limit on the disk of the ids held.";
        DiskUsedRatio = "disk_used_ratio", "Share of max_disk that the ids of all tasks take.";
        MaxMemoryBytes = "max_memory_bytes", "The limit on the memory of the ids held.";
        MemoryUsedRatio = "memory_used_ratio", "Share of that limit in use.";
        ConfigReloadFailing = "config_reload_failing", "Whether the configuration was refused at the last SIGHUP.";
    }
}
