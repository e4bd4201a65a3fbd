//! Flags that stand in for a configuration file.

use clap::Args;

use crate::config::Override;

#[derive(Args, Default)]
#[command(next_help_heading = "Columns or paths, instead of a configuration file")]
pub struct Flags {
    /// The id, in both files
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The model's version
    #[arg(long, value_name = "NAME")]
    model_version: Option<String>,
    /// The predicted class
    #[arg(long, value_name = "NAME")]
    prediction: Option<String>,
    /// The positive class's score
    #[arg(long, value_name = "NAME")]
    score: Option<String>,
    /// The class that the score is for, or "prediction" for the confidence in the predicted one
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    score_of: Option<String>,
    /// Every class's score: one array or map, or a column for each class with commas between
    #[arg(long, value_name = "NAMES")]
    scores: Option<String>,
    /// The true class, in either file
    #[arg(long, value_name = "NAME")]
    outcome: Option<String>,
    /// The time, in both files
    #[arg(long, value_name = "NAME")]
    timestamp: Option<String>,
    /// For times without a zone, such as America/New_York [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// A strftime pattern such as "%d/%m/%Y %H:%M", or epoch_days, or excel
    #[arg(long, value_name = "FORMAT")]
    timestamp_format: Option<String>,
    /// How many cases a row stands for, in either file
    #[arg(long, value_name = "NAME")]
    weight: Option<String>,
    /// The money at stake in a prediction
    #[arg(long, value_name = "NAME")]
    amount: Option<String>,
    /// The id in OUTCOMES, if it differs
    #[arg(long, value_name = "NAME")]
    outcome_id: Option<String>,
    /// The time in OUTCOMES, if it differs
    #[arg(long, value_name = "NAME")]
    outcome_timestamp: Option<String>,
    /// Columns to break results down by, with commas between
    #[arg(long, value_name = "NAMES")]
    segments: Option<String>,
    /// The classes with commas between, or "auto" [default: 0,1]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    classes: Option<String>,
    /// Predictions and outcomes are lists of the classes
    #[arg(long)]
    multilabel: bool,
    /// Which of two classes is the positive one
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    positive: Option<String>,
    /// Scores from this up are positive, where no prediction is logged [default: 0.5]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<String>,
}

impl Flags {
    /// Keys below the task's table.
    pub fn overrides(&self) -> Vec<Override> {
        let keys = [
            ("predictions.id", self.id.clone()),
            ("predictions.model", self.model.clone()),
            ("predictions.version", self.model_version.clone()),
            ("predictions.prediction", self.prediction.clone()),
            ("predictions.score", self.score.clone()),
            ("predictions.score_of", self.score_of.clone()),
            ("predictions.scores", self.scores.clone()),
            ("predictions.timezone", self.timezone.clone()),
            ("outcomes.timezone", self.timezone.clone()),
            ("predictions.timestamp_format", self.timestamp_format.clone()),
            ("outcomes.timestamp_format", self.timestamp_format.clone()),
            ("multilabel", self.multilabel.then(|| "true".into())),
            ("predictions.outcome", self.outcome.clone()),
            ("predictions.timestamp", self.timestamp.clone()),
            ("predictions.weight", self.weight.clone()),
            ("predictions.amount", self.amount.clone()),
            ("outcomes.weight", self.weight.clone()),
            ("outcomes.id", self.outcome_id.clone().or(self.id.clone())),
            ("outcomes.outcome", self.outcome.clone()),
            ("outcomes.timestamp", self.outcome_timestamp.clone().or(self.timestamp.clone())),
            ("segments", self.segments.clone()),
            ("classes", self.classes.clone()),
            ("positive", self.positive.clone()),
            ("threshold", self.threshold.clone()),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key.split('.').map(Into::into).collect(), value?))).collect()
    }
}
