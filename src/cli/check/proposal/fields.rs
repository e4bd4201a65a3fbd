//! What the values at each path of a topic look like.

use std::collections::{BTreeMap, BTreeSet};

use crate::decode::{Surveyed, parse_time};
use crate::engine::{MAX_CLASSES, Seconds, TRUTH_WORDS, without_zero_fraction};
use crate::kafka::wall_clock;

const RECENT: Seconds = 5 * 365 * 86_400;

pub struct Fields {
    pub topic: String,
    pub has_schema: bool,
    pub paths: Surveyed,
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub path: &'a str,
    pub values: &'a [String],
}

impl Fields {
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        self.paths.iter().filter(|(_, values)| !values.is_empty()).map(|(path, values)| Column { path, values })
    }

    /// Of those that `fit`, the one whose name comes first among the `names`.
    pub fn named(&self, names: &[&str], fits: impl Fn(&Column) -> bool) -> Option<Column<'_>> {
        let ranked = self.columns().filter(fits).filter_map(|column| Some((column.rank(names)?, column)));
        ranked.min_by_key(|&(rank, column)| (rank, column.path.len())).map(|(_, column)| column)
    }
}

impl<'a> Column<'a> {
    /// The position of the first of the `names` that is its last name, or failing that is the end of it.
    pub fn rank(&self, names: &[&str]) -> Option<usize> {
        let name = self.path.trim_end_matches(|c: char| "[]".contains(c) || c.is_ascii_digit()).rsplit('.').next()?;
        let name = name.to_lowercase().replace(['_', '-'], "");
        let ending =
            || names.iter().position(|end| end.len() > 1 && name.ends_with(end)).map(|rank| rank + names.len());
        names.iter().position(|&own| own == name).or_else(ending)
    }

    pub fn distinct(&self) -> BTreeSet<&'a str> {
        self.values.iter().map(String::as_str).collect()
    }

    /// Each value as a class, and how often it occurs.
    pub fn classes(&self) -> BTreeMap<String, usize> {
        let mut classes = BTreeMap::new();
        for value in self.values.iter().filter(|value| !value.trim().is_empty()) {
            let word = TRUTH_WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
            let class = word.map_or(without_zero_fraction(value.trim().as_bytes()), |(_, class)| class.as_bytes());
            *classes.entry(String::from_utf8_lossy(class).into()).or_default() += 1;
        }
        classes
    }

    fn has_fractions(&self) -> bool {
        self.values.iter().any(|value| value.parse().is_ok_and(|number: f64| number.fract() != 0.0))
    }

    pub fn are_times(&self) -> bool {
        self.values
            .iter()
            .all(|value| parse_time(value.as_bytes()).is_ok_and(|time| time.abs_diff(wall_clock()) < RECENT))
    }

    /// A few models may each score an id.
    pub fn may_be_ids(&self) -> bool {
        self.distinct().len() * 5 > self.values.len() && !self.has_fractions() && !self.are_times()
    }

    pub fn may_be_classes(&self) -> bool {
        self.distinct().len() <= MAX_CLASSES.min(2 + self.values.len() / 2)
            && !self.has_fractions()
            && !self.are_times()
    }

    pub fn are_probabilities(&self) -> bool {
        self.has_fractions()
            && self.values.iter().all(|value| value.parse().is_ok_and(|number: f64| (0.0..=1.0).contains(&number)))
    }
}
