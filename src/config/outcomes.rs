//! A task's sources of outcomes, and how they must fit the predictions.

use anyhow::{Result, bail, ensure};

use super::{Keyed, Source, raw};
use crate::engine::MAX_SOURCES;

/// Errors start with a key of the task's table.
pub fn sources(task: &str, mut tables: Vec<raw::Source>, predictions: &Source, binary: bool) -> Result<Vec<Source>> {
    ensure!(tables.len() <= MAX_SOURCES, "outcomes: list at most {MAX_SOURCES} sources");
    tables.resize_with(tables.len().max(1), Default::default);
    let (are_several, mut sources) = (tables.len() > 1, Vec::<Source>::new());
    for (raw, position) in tables.into_iter().zip(0..) {
        let key = if are_several { format!("outcomes[{position}]") } else { "outcomes".into() };
        let source = Source::new(raw, (position + 1, format!("tasks.{task}.{key}")), &[], binary).table(&key)?;
        ensure!(!are_several || !source.topic.is_empty(), "{key}.topic: each of several sources needs a topic");
        if sources.iter().any(|other| other.topic == source.topic) {
            bail!("{key}.topic: {:?} is another source's topic; give each source its own", source.topic);
        }
        ensure!(
            predictions.topic != source.topic || predictions.format == source.format,
            "{key}.format: one mixed topic has one format; give both streams the same"
        );
        ensure!(
            predictions.id_fields().count() == source.id_fields().count() || source.topic.is_empty(),
            "{key}.id: it must have as many parts as predictions.id, or no outcome would match; if there is no outcomes topic, set outcomes.topic = \"\""
        );
        sources.push(source);
    }
    Ok(sources)
}
