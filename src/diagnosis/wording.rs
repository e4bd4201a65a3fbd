//! Each diagnosis in words: what is wrong, what it costs, and the setting that fixes it.

use super::Diagnosis;
use crate::config::{Task, key_of};
use crate::engine::{MAX_VERSIONS, ModelVersion, Part, Reason, Seconds, Selective, Skew, Stream, Unfair};

/// How the reader changes a setting.
#[derive(Clone, Copy)]
pub enum Advice {
    Keys,
    /// The file commands have flags too.
    Flags,
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).floor() / 10.0)
}

/// Rounded up, and written as the configuration takes it.
pub fn duration(seconds: Seconds) -> String {
    let (unit, name) =
        [(86_400, "d"), (3600, "h"), (60, "m")].into_iter().find(|&(unit, _)| seconds >= 2 * unit).unwrap_or((1, "s"));
    format!("{}{name}", seconds.div_ceil(unit))
}

impl Diagnosis {
    pub fn explain(&self, task: &Task, advice: Advice) -> String {
        let setting = |key: &str, flag: &str| match advice {
            Advice::Keys => format!("tasks.{}.{key}", task.name),
            Advice::Flags => format!("--{flag} (or tasks.{}.{key})", task.name),
        };
        let topic = Vec::from_iter(task.outcomes.iter().map(|source| format!("{:?}", source.topic))).join(" or ");
        let key = |key: &str| format!("tasks.{}.{key}", task.name);
        match self {
            Self::Stopped(why) => format!("The task has stopped: {why}. Then send streameval SIGHUP, or restart it."),
            Self::Obstacle(why) => why.clone(),
            Self::Rejected { rejection, share, explanation, .. } if rejection.reason == Reason::BadAmount => format!(
                "{} of the predictions count without their amount, so the figures by amount lack them: {explanation}.",
                percent(*share)
            ),
            Self::Rejected { stream, rejection, share, explanation } => format!(
                "{} of the {} are rejected as {}: {explanation}.{}",
                percent(*share),
                stream.name(),
                rejection.reason.name(),
                match (rejection.reason, advice) {
                    (Reason::MissingField, Advice::Keys) => {
                        format!(" Check {}.{}.", task.key(*stream), key_of(rejection.part))
                    }
                    _ => String::new(),
                }
            ),
            Self::Unfair { of, cause } => {
                let effect = match of {
                    Some((name, window)) if window == "all" => format!("{name} has no ratios"),
                    Some((name, window)) => format!("{name} has no ratios over {window}"),
                    None => "No figures are given".into(),
                };
                format!("{effect}, since {}.", unfair(*cause, task, &setting))
            }
            Self::ScoresContradict(name) => format!(
                "The scores of {name} contradict its predictions, so score metrics and estimates are left out. If they are its confidence in the predicted class, set {} to \"prediction\"; if they are for the other class, set it to that class.",
                setting("predictions.score_of", "score-of")
            ),
            Self::Selective(name, Selective::Answered { classes: [most, least], times }) => format!(
                "Outcomes are selective, so the figures of {name} mislead. Where it predicts {most:?}, {}. {}",
                match times.is_finite() {
                    true => format!("an outcome counts {times:.1} times as often as where it predicts {least:?}"),
                    false => format!("outcomes count, but where it predicts {least:?} none does"),
                },
                match task.rules.default_outcome {
                    Some(_) => format!(
                        "Let a random share of the unobservable cases through, and log how many each stands for in {}.",
                        setting("predictions.weight", "weight")
                    ),
                    None => format!(
                        "If outcomes are a random sample of each predicted class, set {} = true, or log how many cases each stands for in {}. If the others only come later, set {}.",
                        key("sampled_outcomes"),
                        setting("outcomes.weight", "weight"),
                        key("wait")
                    ),
                }
            ),
            Self::Selective(name, Selective::Blocked) => format!(
                "Outcomes look selective: positives are reported least where {name} is surest of them. If those cases are blocked, recall and precision are far too low. Then say which they are with {}, let a random share through, and log how many each stands for in {}.",
                key("predictions.unobservable"),
                setting("predictions.weight", "weight")
            ),
            Self::TooManyVersions(model) => format!(
                "There are over {MAX_VERSIONS} model versions, so further ones count together as {}. Check {} and {}.",
                ModelVersion { model: model.clone(), version: "__other__".into() },
                setting("predictions.model", "model"),
                setting("predictions.version", "model-version")
            ),
            Self::NoPredictions => format!(
                "No predictions are in the topic {:?}. Check {}.",
                task.predictions.topic,
                key("predictions.topic")
            ),
            Self::AllFiltered(stream) => format!("{}.where keeps none of the records.", task.key(*stream)),
            Self::WaitRunning(left) => format!(
                "A prediction counts once {} is over. For the first ones, that is in {}.",
                key("wait"),
                duration(*left)
            ),
            Self::AwaitingWatermark => format!(
                "Predictions count once the outcomes in {topic} are known to have been read up to the end of their wait. That takes 90 seconds after such an outcome has come."
            ),
            Self::PastHorizon => format!("Every outcome has come too long after its prediction. Lengthen {}.", key("horizon")),
            Self::WindowsEmpty => format!("Every pair is older than the longest window. Check the jobs that write the topics, or {}.", key("windows")),
            Self::NoOutcomes if !task.has_outcomes_topic() => format!(
                "No prediction has carried its outcome, so nothing is counted yet. Check {}, or name the topic of outcomes in {}.",
                key("predictions.outcome"),
                key("outcomes.topic")
            ),
            Self::NoOutcomes => format!(
                "No outcome has come in the topic {topic}, so nothing is counted yet. Check {}.topic and the job that writes to it.",
                task.key(Stream::Outcomes)
            ),
            Self::IdsDoNotMatch { matched, examples } => format!(
                "{} outcomes find a prediction. {}{} and {} must give the same text.",
                if *matched == 0 { "No" } else { "Few" },
                examples.as_ref().map_or(String::new(), |[predicted, actual]| {
                    format!("Ids look like {predicted:?} in predictions and {actual:?} in outcomes; ")
                }),
                setting("predictions.id", "id"),
                setting("outcomes.id", "outcome-id")
            ),
            Self::IdsNearlyMatch([predicted, actual]) => format!(
                "Some ids nearly match, such as {predicted:?} in predictions and {actual:?} in outcomes, and so make no pair. Write them alike in both: as text if they have leading zeros, and not as decimals in base64."
            ),
            Self::DefaultsWithheld(predictions) => format!(
                "{predictions} predictions get no default outcome, since they are from before the outcomes in {topic} begin, or from a time whose outcomes are missing. Figures that need the default class are left out of the windows that hold them."
            ),
            Self::OutcomesBeganLate(source, by) => format!(
                "The outcomes in {:?} begin {} after the predictions. Earlier predictions get no default outcome, so figures that need the default class are left out of the windows that hold them.",
                task.source(*source).topic,
                duration(*by)
            ),
            Self::OutcomesBacklog(held) => format!(
                "For {}, outcomes have kept coming for earlier times. The windows stay where they are until that load is over.",
                duration(*held)
            ),
            Self::FeedStopped(source, silence) => format!(
                "No usable event has come in the {} for {}, which is longer than is normal.{} Check the job that writes to {:?}.",
                task.source(*source).stream().name(),
                duration(*silence),
                if *source > 0 && task.outcomes.len() == 1 && task.rules.default_outcome.is_some() { " The windows wait for it." } else { "" },
                task.source(*source).topic
            ),
            Self::SourceQuiet(source) => format!(
                "The outcomes in {:?} are quiet, so the windows go on with the other sources alone.{} Fix the job that writes to it, or remove {}.",
                task.source(*source).topic,
                if task.rules.default_outcome.is_some() { " Until it is back, no prediction gets the default outcome." } else { "" },
                task.source(*source).key
            ),
            Self::OpenTransaction(records) => format!(
                "{records} records wait behind a transaction that is still open. They count once its producer commits or aborts it, or the broker times it out."
            ),
            Self::MisplacedIds => format!(
                "Outcomes are in other partitions than their predictions, so the task's scores are withheld. Give both topics the same key and partitioner, or set tasks.{}.co_partitioned = false.",
                task.name
            ),
            Self::RetentionGap => "Retention removed records before they were read, so they are not in the counts.".into(),
            Self::DiskFailing(why) => format!("The disk fails: {why}. No event is lost, but reading stops once the ids fill max_memory."),
            Self::Thinned => "The ids held fill max_disk, so only a sample of the oldest is kept. Their late outcomes are weighted, and the figures are estimates. Raise max_disk, or shorten the horizon.".into(),
            Self::CheckpointsFailing => "Checkpoints are failing; the log has the cause.".into(),
            Self::ClockStep(by) => format!(
                "This host's clock has stepped {} {}. The step is ignored until events bear it out, or it has lasted 10 minutes with no event against it.",
                duration(by.unsigned_abs() as Seconds),
                if *by > 0 { "ahead" } else { "back" }
            ),
        }
    }
}

fn unfair(cause: Unfair, task: &Task, setting: &dyn Fn(&str, &str) -> String) -> String {
    let classes = match &task.rules.classes {
        Some(classes) => format!(
            "The classes are {}; list others with {}, or set that to \"auto\". To give other spellings a class, set `class_map`",
            classes[..classes.len().min(20)].join(", "),
            setting("classes", "classes")
        ),
        None => format!(
            "Check that {} and {} hold classes",
            setting("predictions.prediction", "prediction"),
            setting("outcomes.outcome", "outcome")
        ),
    };
    let no_sample = "and the rest are no fair sample";
    match cause {
        Unfair::Predictions(Skew::Class, share) => {
            format!("{} of the predictions are rejected for a class, {no_sample}. {classes}", percent(share))
        }
        Unfair::Outcomes(share) => format!(
            "{} of the outcomes are rejected for their class, {no_sample}. {classes}. To leave out outcomes that are not final, set {}.where",
            percent(share),
            task.key(Stream::Outcomes)
        ),
        Unfair::Predictions(Skew::Score, share) if task.predictions.field(Part::Scores).is_some() => format!(
            "{} of the predictions are rejected for their scores, {no_sample}. Check {} against {}",
            percent(share),
            setting("predictions.scores", "scores"),
            setting("classes", "classes")
        ),
        Unfair::Predictions(Skew::Score, share) => format!(
            "{} of the predictions are rejected for their score, {no_sample}. If scores are not probabilities, set {}; otherwise check {}",
            percent(share),
            setting("threshold", "threshold"),
            setting("predictions.score", "score")
        ),
        Unfair::Predictions(Skew::Conflict, share) => format!(
            "{} of the predictions repeat an id at the same time with another class or score, {no_sample}. Set {} to what identifies one case, or tell the models apart with {}",
            percent(share),
            setting("predictions.id", "id"),
            setting("predictions.model", "model")
        ),
        Unfair::NoClassInCommon => format!(
            "predictions and outcomes have no class in common. Spell them alike with `class_map`, or list them with {}, which ignores case",
            setting("classes", "classes")
        ),
    }
}
