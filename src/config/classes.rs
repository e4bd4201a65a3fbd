//! A task's classes, and the settings that name one.

use anyhow::{Context, Result, bail, ensure};
use config::{Value, ValueKind};

use super::value::{list, text};
use super::{Keyed, Source, raw};
use crate::engine::{
    MAX_CLASSES, MAX_LABELS, MAX_NAME_BYTES, NO_LABEL, Part, TRUTH_WORDS, composed, without_zero_fraction,
};

pub fn repeated(names: &[String]) -> Option<&String> {
    let mut seen = hashbrown::HashSet::new();
    names.iter().find(|name| !seen.insert(name.to_lowercase()))
}

fn class_name(name: &str) -> Result<String> {
    let name = composed(name.trim());
    ensure!(!name.is_empty() && !name.eq_ignore_ascii_case("nan"), "empty text and NaN are never a class");
    ensure!(name.len() <= MAX_NAME_BYTES, "a class may be at most {MAX_NAME_BYTES} bytes long");
    Ok(String::from_utf8_lossy(without_zero_fraction(name.as_bytes())).into())
}

pub fn classes(value: Option<Value>) -> Result<Option<Vec<String>>> {
    let Some(value) = value else { return Ok(Some(vec!["0".into(), "1".into()])) };
    if matches!(&value.kind, ValueKind::String(word) if word.eq_ignore_ascii_case("auto")) {
        return Ok(None);
    }
    let classes: Vec<String> = list(value)?.iter().map(|name| class_name(name)).collect::<Result<_>>()?;
    ensure!((2..=MAX_CLASSES).contains(&classes.len()), "list from 2 to {MAX_CLASSES} classes, or write \"auto\"");
    if let Some(twice) = repeated(&classes) {
        bail!("{twice:?} is listed twice; classes match whatever their case");
    }
    Ok(Some(classes))
}

fn is_zero_and_one(classes: &[String]) -> bool {
    classes == ["0", "1"] || classes == ["1", "0"]
}

/// The class as `classes` spells it.
pub fn declared(classes: &Option<Vec<String>>, name: &str) -> Result<String> {
    let name = class_name(name)?;
    let Some(classes) = classes else { return Ok(name) };
    let folded = name.to_lowercase();
    let word = TRUTH_WORDS.into_iter().find(|&(word, _)| word == folded && is_zero_and_one(classes));
    let wanted = word.map_or(folded.as_str(), |(_, class)| class);
    let found = classes.iter().find(|class| class.to_lowercase() == wanted);
    found.cloned().with_context(|| {
        format!(
            "{name:?} is not among the classes; use one of {:?}, or add it to `classes`",
            &classes[..classes.len().min(20)]
        )
    })
}

pub fn positive(classes: &Option<Vec<String>>, value: Option<Value>) -> Result<Option<String>> {
    match (classes.as_deref(), value) {
        (Some([_, _]), Some(value)) => declared(classes, &text(value)?).map(Some),
        (Some(two), None) if is_zero_and_one(two) => Ok(Some("1".into())),
        (Some([first, second]), None) => {
            bail!("with two classes, say which one to detect: positive = {second:?} or positive = {first:?}")
        }
        (_, Some(_)) => bail!("only a task with two listed `classes` has a positive one; remove it, or list two"),
        (_, None) => Ok(None),
    }
}

/// Errors start with a key of the task's table.
pub fn check_multilabel(raw: &raw::Task, classes: &Option<Vec<String>>) -> Result<()> {
    let labels = classes.as_ref().filter(|labels| raw.classes.is_some() && labels.len() <= MAX_LABELS);
    let labels = labels.with_context(|| format!("classes: a multilabel task needs a list of 2 to {MAX_LABELS}"))?;
    ensure!(
        !labels.iter().any(|label| label.eq_ignore_ascii_case(NO_LABEL)),
        "classes: {NO_LABEL:?} stands for no label"
    );
    for (key, is_set) in [
        ("positive", raw.positive.is_some()),
        ("sampled_outcomes", raw.sampled_outcomes),
        ("predictions.score_of", raw.predictions.score_of.is_some()),
        ("predictions.score", raw.predictions.score.is_some()),
    ] {
        ensure!(!is_set, "{key}: a multilabel task has no such setting; remove it");
    }
    Ok(())
}

/// Silence can only mean that a case has no label.
pub fn no_label(default_outcome: Value) -> Result<String> {
    ensure!(list(default_outcome)?.is_empty(), "in a multilabel task it can only be [], for no label");
    Ok(NO_LABEL.into())
}

/// Holds a source's settings against the classes, and spells the targets of its `class_map` as they do.
pub fn fit(source: &mut Source, classes: &Option<Vec<String>>) -> Result<()> {
    for (_, class) in source.class_map.iter_mut().filter(|(_, class)| !class.is_empty()) {
        *class = declared(classes, class).key("class_map")?;
    }
    let fields = source.fields_of(Part::Scores).count();
    ensure!(
        fields <= 1 || classes.as_ref().is_some_and(|classes| classes.len() == fields),
        "scores: it lists {fields} fields, so `classes` must list their {fields} classes in the same order"
    );
    Ok(())
}
