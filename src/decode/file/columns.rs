//! The columns of a CSV or Parquet file, and which of them the task's paths begin with.

use anyhow::{Result, bail, ensure};

use super::{Contents, Outcomes, Request};
use crate::config::{Field, Source, Step, Task, key_of, steps};
use crate::decode::extractor::Extractor;
use crate::decode::paths::Node;
use crate::engine::{Part, Stream, composed};

pub struct Columns(pub Vec<String>);

fn folded(name: &str) -> String {
    composed(name.trim()).to_lowercase()
}

impl Columns {
    fn named(&self, name: &str) -> impl Iterator<Item = &String> {
        let name = folded(name);
        self.0.iter().filter(move |column| folded(column) == name)
    }

    /// A path is a column's name, or else goes on into a column. The first step is spelt as the file has it.
    pub fn steps(&self, path: &str) -> Option<Vec<Step>> {
        let whole = self.named(path).next().map(|_| vec![Step::Key(path.into())]);
        let mut steps = whole.or_else(|| steps(path).ok())?;
        let Some(Step::Key(first)) = steps.first_mut() else { return None };
        let spelt = self.named(first).next().cloned()?;
        *first = spelt;
        Some(steps)
    }

    fn has(&self, field: &Field) -> bool {
        match field {
            Field::Path(path) => path.starts_with("$item") || self.steps(path).is_some(),
            other => matches!(other, Field::Constant(_) | Field::Index),
        }
    }

    /// What finds the events in a row, and the tree of its paths, which has the columns as its members.
    pub fn plan(self, &Request { task, sources, outcomes, .. }: &Request) -> Result<(Extractor, Node, Contents)> {
        let mut checked: Vec<_> = sources.iter().map(|&source| (source, self.check(task, source, outcomes))).collect();
        // A file need not hold every source of outcomes.
        if sources[0].stream() == Stream::Outcomes && checked.iter().any(|(_, absent)| absent.is_ok()) {
            checked.retain(|(_, absent)| absent.is_ok());
        }
        let mut extractor = Extractor::new(task, &Vec::from_iter(checked.iter().map(|&(source, _)| source)));
        let absent = checked.into_iter().map(|(_, absent)| absent).collect::<Result<Vec<_>>>()?.concat();
        let tree = extractor.tree(|path| {
            let steps = self.steps(path);
            if let Some([Step::Key(name), ..]) = steps.as_deref() {
                ensure!(
                    self.named(name).count() == 1,
                    "two columns are named {:?}; rename or remove one",
                    folded(name)
                );
            }
            Ok(steps)
        })?;
        Ok((extractor, tree, Contents { fields: self.0, absent }))
    }

    /// Refuses a file whose every row would be rejected, and lists the lesser gaps.
    fn check(&self, task: &Task, source: &Source, outcomes: Outcomes) -> Result<Vec<String>> {
        let stream = source.stream();
        let has = |part| source.field(part).is_some_and(|field| self.has(field));
        let columns = self.0.iter().filter(|name| !name.is_empty()).take(50).cloned().collect::<Vec<_>>().join(", ");
        let joined = outcomes == Outcomes::Apart || (outcomes == Outcomes::Either && has(Part::Id));
        let mut absent = Vec::new();
        for (part, field) in source.fields.iter().filter(|(_, field)| !self.has(field)) {
            let key = key_of(*part);
            let needed = match part {
                Part::Prediction => !has(Part::Scores) && (!has(Part::Score) || task.rules.positive.is_none()),
                Part::Scores => !has(Part::Prediction) || source.fields_of(Part::Scores).count() > 1,
                Part::Each => true,
                Part::Outcome => stream == Stream::Outcomes || (!joined && task.rules.default_outcome.is_none()),
                Part::Id => joined,
                Part::Timestamp => !task.rules.is_timeless(),
                _ => false,
            };
            if needed {
                let or_score =
                    if *part == Part::Prediction && task.rules.positive.is_some() { " or --score" } else { "" };
                let flag = if stream == Stream::Outcomes && *part != Part::Outcome {
                    format!("outcome-{key}")
                } else {
                    key.into()
                };
                bail!(
                    "there is no column \"{field}\" for the {key}; the columns are {columns}. Name it with --{flag}{or_score}, or with {}.{key}",
                    source.key
                );
            } else if field.to_string() != key
                && !(joined && *part == Part::Outcome)
                && !matches!(part, Part::Weight | Part::Amount)
            {
                absent.push(field.to_string());
            }
        }
        for (key, conditions) in [("where", &source.conditions), ("unobservable", &source.unobservable)] {
            if let Some((field, _)) = conditions.iter().find(|(field, _)| !self.has(field)) {
                bail!("there is no column \"{field}\" for {}.{key}; the columns are {columns}", source.key);
            }
        }
        absent.extend(source.retract.iter().filter(|(field, _)| !self.has(field)).map(|(field, _)| field.to_string()));
        Ok(absent)
    }
}
