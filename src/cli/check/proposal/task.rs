//! Chooses a field for each part of a task, and says why.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::fields::{Column, Fields};
use crate::config::Config;
use crate::export::terminal::printable;

const IDS: [&str; 4] = ["id", "uuid", "key", "$key"];
const TIMES: [&str; 6] = ["timestamp", "time", "ts", "tsms", "at", "date"];
const PREDICTIONS: [&str; 9] =
    ["prediction", "predictions", "predicted", "pred", "ypred", "yhat", "label", "class", "decision"];
const OUTCOMES: [&str; 10] =
    ["outcome", "label", "truth", "actual", "verdict", "target", "ytrue", "y", "class", "result"];
const SCORES: [&str; 6] = ["score", "probability", "proba", "prob", "confidence", "risk"];
const LISTED_CLASSES: usize = 20;

/// The lines of one table.
#[derive(Default)]
struct Table(String);

impl Table {
    /// JSON's strings and arrays are TOML's too.
    fn set(&mut self, key: &str, value: impl Into<Value>, why: &str) {
        let setting = format!("{key} = {}", value.into());
        self.0 += &printable(format!("{setting:36} {}{why}", if why.is_empty() { "" } else { "# " }).trim_end());
        self.0.push('\n');
    }

    fn set_field(&mut self, key: &str, column: Column, why: &str) {
        self.set(key, column.path, &format!("{why}, such as {:?}", column.values[0]));
    }

    fn note(&mut self, text: &str) {
        self.0 += &format!("# {}\n", printable(text));
    }
}

/// The two columns that `fit` and have the most values in common, with their number.
fn most_shared<'a>(
    topics: [&'a Fields; 2],
    fits: impl Fn(&Column) -> bool,
    values: impl Fn(&Column) -> BTreeSet<String>,
) -> Option<([Column<'a>; 2], usize)> {
    let [ours, theirs] =
        topics.map(|topic| Vec::from_iter(topic.columns().filter(&fits).map(|column| (column, values(&column)))));
    let pairs = ours.iter().flat_map(|(one, own)| {
        theirs.iter().map(move |(other, others)| ([*one, *other], own.intersection(others).count()))
    });
    let likeness = |&(columns, shared): &([Column; 2], usize)| {
        (shared, columns.iter().filter(|column| column.path != "$key").count())
    };
    pairs.filter(|&(_, shared)| shared >= 2).max_by_key(likeness)
}

fn class_names(column: &Column) -> BTreeSet<String> {
    column.classes().into_keys().map(|class| class.to_lowercase()).collect()
}

pub fn write(config: &Config, predictions: &Fields, outcomes: &Fields) -> String {
    let (topics, mut task, mut tables) = ([predictions, outcomes], Table::default(), <[Table; 2]>::default());
    let shared_ids = most_shared(
        topics,
        |column| column.may_be_ids(),
        |column| column.values.iter().map(|id| id.to_lowercase()).collect(),
    );
    for (stream, (table, topic)) in tables.iter_mut().zip(topics).enumerate() {
        table.set("topic", &*topic.topic, "");
        if topic.has_schema {
            table.set("format", "avro", "or \"protobuf\"; each record is read by its registered schema");
        }
        match (shared_ids, topic.named(&IDS, |column| column.may_be_ids())) {
            (Some((columns, shared)), _) => {
                table.set_field("id", columns[stream], &format!("both topics have {shared} of its values"))
            }
            (_, Some(column)) => table.set_field("id", column, "by its name alone, since the samples share no id"),
            _ => table.note("id: no field has a value of its own for each case"),
        }
        let time = topic.named(&TIMES, |column| column.are_times()).or_else(|| topic.columns().find(Column::are_times));
        match (time, topic.named(&TIMES, |column| !column.may_be_classes())) {
            (Some(column), _) => table.set_field("timestamp", column, "it holds recent times"),
            (_, Some(column)) => table.set(
                "timestamp",
                "$timestamp",
                &format!("Kafka's; `{}` would need a timestamp_format", column.path),
            ),
            _ => table.note("No field holds times, so Kafka's stand in."),
        }
    }
    let [of_predictions, of_outcomes] = &mut tables;
    for (key, names) in [("model", &["model", "modelname", "modelid"][..]), ("version", &["version", "revision"])] {
        let column = predictions.named(names, |column| column.distinct().len() <= 2 + column.values.len() / 10);
        column.into_iter().for_each(|column| of_predictions.set_field(key, column, "by its name"));
    }

    let shared_classes = most_shared(topics, |column| column.may_be_classes() && !column.may_be_ids(), class_names)
        .map(|(columns, _)| columns);
    let outcome =
        outcomes.named(&OUTCOMES, |column| column.may_be_classes()).or(shared_classes.map(|[_, outcome]| outcome));
    let outcome =
        outcome.or_else(|| outcomes.columns().find(|column| column.may_be_classes() && column.classes().len() == 2));
    let actual = outcome.as_ref().map(class_names).unwrap_or_default();
    let is_alike = |column: &Column| column.may_be_classes() && !class_names(column).is_disjoint(&actual);
    let prediction = predictions
        .named(&PREDICTIONS, is_alike)
        .or_else(|| predictions.named(&PREDICTIONS, |column| column.may_be_classes()));
    let prediction = prediction.or(shared_classes.map(|[prediction, _]| prediction).filter(is_alike));
    match outcome {
        Some(column) => of_outcomes.set_field("outcome", column, &format!("it has {} classes", actual.len())),
        None => {
            of_outcomes.0 += "outcome = { value = \"1\" }            # no field holds a class, so each record is taken for a positive\n"
        }
    }
    if let Some(column) = prediction {
        of_predictions.set_field(
            "prediction",
            column,
            if is_alike(&column) { "it has the outcomes' classes" } else { "by its name" },
        );
        if outcome.is_some() && !is_alike(&column) {
            let entries =
                column.classes().into_keys().take(LISTED_CLASSES).map(|class| format!("{} = \"?\"", json!(class)));
            of_predictions.note(&format!(
                "Its classes are not the outcomes', so say which is which: class_map = {{ {} }}",
                Vec::from_iter(entries).join(", ")
            ));
        }
    }
    let mut classes = outcome.map(|column| column.classes()).unwrap_or_default();
    for class in prediction
        .filter(|column| outcome.is_none() || is_alike(column))
        .into_iter()
        .flat_map(|column| column.classes().into_keys())
    {
        if !actual.contains(&class.to_lowercase()) {
            classes.insert(class, usize::MAX);
        }
    }
    let is_binary = write_classes(&classes, &mut task);
    write_scores(predictions, (prediction, &actual), is_binary, of_predictions);
    if actual.len() < 2 {
        task.note("Outcomes have one class. If silence means the other, set `wait` and `default_outcome`.");
    }
    let registry = config
        .registry
        .as_ref()
        .map_or(String::new(), |registry| format!("\n[schema_registry]\nurl = {}\n", json!(registry.url)));
    let has_login = !config.kafka.properties.is_empty()
        || config.registry.as_ref().is_some_and(|registry| registry.credentials.is_some());
    format!(
        "# A start, from the newest records. Read it through, then try it with `streameval check --config FILE`.\n{}\n[kafka]\nbrokers = {}\n{registry}\n[tasks.default]\n{}\n[tasks.default.predictions]\n{}\n[tasks.default.outcomes]\n{}",
        if has_login { "# Add your logins, which are never printed.\n" } else { "" },
        json!(config.kafka.brokers),
        task.0,
        of_predictions.0,
        of_outcomes.0
    )
}

/// Says whether they make a binary task.
fn write_classes(classes: &BTreeMap<String, usize>, task: &mut Table) -> bool {
    let names = Vec::from_iter(classes.keys().cloned());
    if names.iter().all(|name| name == "0" || name == "1") {
        task.note("The classes are 0 and 1, and 1 is the one to detect.");
    } else if let Some((rarest, _)) = classes.iter().min_by_key(|&(_, count)| count).filter(|_| names.len() <= 2) {
        let other = (names.len() == 1).then(|| format!("not {rarest}"));
        task.set("classes", Vec::from_iter(names.iter().cloned().chain(other)), "those that the records have");
        task.set("positive", &**rarest, "the rarer one; check that it is the one to detect");
    } else {
        task.set("classes", "auto", &format!("the records have {}", names.len()));
    }
    names.len() <= 2
}

fn write_scores(
    predictions: &Fields,
    (prediction, actual): (Option<Column>, &BTreeSet<String>),
    is_binary: bool,
    table: &mut Table,
) {
    let probabilities = Vec::from_iter(predictions.columns().filter(Column::are_probabilities));
    let has = |path: String| probabilities.iter().any(|column| column.path.to_lowercase() == path.to_lowercase());
    let of_every_class = probabilities.iter().find_map(|column| {
        let array = column.path.strip_suffix("[1]").filter(|array| {
            has(format!("{array}[0]")) && column.rank(&["features", "instances", "inputs", "embedding"]).is_none()
        });
        let map = column
            .path
            .rsplit_once('.')
            .map(|(map, _)| map)
            .filter(|map| actual.len() > 1 && actual.iter().all(|class| has(format!("{map}.{class}"))));
        column.path.strip_suffix("[1].score").or(map).or(array)
    });
    let score = predictions.named(&SCORES, |column| column.are_probabilities()).or(probabilities.first().copied());
    // A confidence is never under a half, or under an even share among more classes.
    let is_confidence = |score: Column| {
        prediction.is_some()
            && (!is_binary || score.values.iter().all(|value| value.parse().is_ok_and(|score: f64| score >= 0.5)))
    };
    match (of_every_class, score) {
        (Some(path), _) => {
            table.set("scores", path, "it has several probabilities; an array must be in the order of `classes`")
        }
        (_, Some(score)) => {
            table.set_field("score", score, "it has numbers from 0 to 1");
            if is_confidence(score) {
                table.set("score_of", "prediction", "it looks like the confidence in the predicted class");
            }
        }
        _ if prediction.is_none() => table.note("prediction: no field holds a class or a probability"),
        _ => {}
    }
}
