//! Fields that hold many values: every class's score, and the labels of a multilabel task.

use std::cell::RefCell;

use super::class_map::ClassMap;
use super::scoring::number;
use super::values::{Kind, Slot, Value, Values};
use super::wanted::Listed;
use crate::config::Task;
use crate::engine::{Classes, MAX_CLASSES, Part, Reason, Rejection, TOP_CLASSES, TRUTH_WORDS, without_zero_fraction};

/// What a list of objects calls each one's class, and its score.
const CLASS_KEYS: [&[u8]; 6] = [b"label", b"class", b"name", b"class_name", b"label_name", b"category"];
const SCORE_KEYS: [&[u8]; 6] = [b"score", b"probability", b"prob", b"confidence", b"value", b"p"];

/// Where a record has every class's score.
pub enum ScoreFields {
    One(Listed),
    /// In the order of the classes.
    Each(Vec<Slot>),
}

/// A class by its position in `Lists::names`, or for a task that discovers its classes by its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Class<'a> {
    At(usize),
    Named(&'a [u8]),
}

pub type Scores<'a> = Vec<(Class<'a>, f64)>;

pub struct Lists {
    /// The task's classes, or the numbers that stand for the positions of an array.
    names: Vec<String>,
    /// Set for a task that lists them.
    declared: Option<RefCell<Classes>>,
    /// What to take from a class's number for its position.
    first_number: u16,
    threshold: Option<f64>,
}

impl Listed {
    pub fn is_present(&self, values: &Values, item: usize) -> bool {
        !matches!(values.get(self.root, item).kind, Kind::Absent | Kind::Null)
    }

    /// Calls `read` with the names and plain values in their order.
    #[inline(always)]
    fn read<'a, T>(
        &self,
        values: &'a Values,
        item: usize,
        of_numbers: bool,
        read: impl FnOnce(&mut dyn Iterator<Item = Value<'a>>) -> T,
    ) -> T {
        match values.get(self.root, item) {
            root if root.is_nested() => read(&mut values.list(self.list, self.is_by_item.then_some(item)).iter()),
            number if number.kind == Kind::Float => read(&mut std::iter::once(number)),
            text => read(&mut split(text.bytes, of_numbers)),
        }
    }
}

/// The values of a list as people and Python write it: `spam|hate`, `['spam', 'hate']`, `[0.1 0.9]` or `{'a': 0.1}`.
fn split(text: &[u8], of_numbers: bool) -> impl Iterator<Item = Value<'_>> {
    let has_names = text.contains(&b':') && text.contains(&b'{');
    let text =
        text.iter().position(|&byte| byte == b'[').filter(|_| text.ends_with(b")")).map_or(text, |start| {
            &text[start..text.iter().rposition(|&byte| byte == b']').unwrap_or(start).max(start)]
        });
    let is_separator =
        move |byte: &u8| b",;|".contains(byte) || (of_numbers && !has_names && byte.is_ascii_whitespace());
    text.split(is_separator).flat_map(move |piece| {
        let colon = piece.iter().rposition(|&byte| byte == b':').filter(|_| has_names);
        let (name, value) = colon.map_or((&[][..], piece), |colon| (&piece[..colon], &piece[colon + 1..]));
        let values = [(Kind::Key, name), (Kind::Text, value)].map(|(kind, bytes)| Value { kind, bytes: bare(bytes) });
        values.into_iter().filter(|value| !value.bytes.is_empty())
    })
}

fn bare(piece: &[u8]) -> &[u8] {
    let is_content = |byte: &u8| !b"[]{}'\"".contains(byte) && !byte.is_ascii_whitespace();
    let start = piece.iter().position(is_content).unwrap_or(piece.len());
    &piece[start..piece.iter().rposition(is_content).map_or(start, |last| last + 1)]
}

/// Each class's name with its value. An array has no names, and a list of labels no values.
#[derive(Default)]
struct Entries<'a> {
    names: Vec<Value<'a>>,
    values: Vec<Value<'a>>,
}

impl<'a> Entries<'a> {
    /// Of an object by class, or of objects that each have a class. Those may come one member after the other.
    fn named(tokens: &[Value<'a>]) -> Self {
        let members = || tokens.windows(2).filter(|pair| pair[0].kind == Kind::Key && pair[1].kind != Kind::Key);
        let under = |keys: [&[u8]; 6]| {
            let is = |pair: &&[Value], key: &[u8]| pair[0].bytes.eq_ignore_ascii_case(key);
            let key = keys.into_iter().find(|key| members().any(|pair| is(&pair, key)));
            Vec::from_iter(members().filter(|pair| key.is_some_and(|key| is(pair, key))).map(|pair| pair[1]))
        };
        match under(CLASS_KEYS) {
            names
                if names.first().is_some_and(|name| {
                    !matches!(name.kind, Kind::Number | Kind::Float) || !under(SCORE_KEYS).is_empty()
                }) =>
            {
                Self { names, values: under(SCORE_KEYS) }
            }
            _ => {
                Self { names: members().map(|pair| pair[0]).collect(), values: members().map(|pair| pair[1]).collect() }
            }
        }
    }
}

fn bad_scores(detail: &'static str) -> Rejection {
    Reason::BadScore.at(Part::Scores, detail)
}

#[inline(always)]
fn score(value: Value) -> Result<f64, Rejection> {
    number(value, None).ok_or(bad_scores("holds something that is not a finite number"))
}

impl Lists {
    pub fn new(task: &Task) -> Self {
        let rules = &task.rules;
        let numbers =
            || (0..if rules.has_rankings { MAX_CLASSES } else { 0 }).map(|number| number.to_string()).collect();
        Self {
            names: rules.classes.clone().unwrap_or_else(numbers),
            declared: rules.classes.as_ref().map(|_| Classes::new(rules, &[]).into()),
            first_number: rules.multilabel.into(),
            threshold: task.threshold,
        }
    }

    #[inline(always)]
    pub fn name<'a>(&'a self, class: Class<'a>) -> &'a [u8] {
        match class {
            Class::At(position) => self.names[position].as_bytes(),
            Class::Named(name) => name,
        }
    }

    pub fn class<'a>(&self, name: &'a [u8], part: Part) -> Result<Class<'a>, Rejection> {
        let Some(declared) = &self.declared else { return Ok(Class::Named(name)) };
        let position =
            declared.borrow_mut().number(name, part).ok().and_then(|number| number.checked_sub(self.first_number));
        let unknown =
            Reason::UnknownClass.at(part, "has a label that is not one of the task's `classes`, nor in `class_map`");
        position.map(|position| Class::At(position.into())).ok_or(unknown)
    }

    /// Empty where the record has none.
    pub fn scores<'a>(
        &'a self,
        fields: &ScoreFields,
        map: &'a ClassMap,
        values: &'a Values,
        item: usize,
    ) -> Result<Scores<'a>, Rejection> {
        let mut scores = Vec::with_capacity(if self.declared.is_some() { self.names.len() } else { 0 });
        let mut read = |tokens: &mut dyn Iterator<Item = Value<'a>>| {
            while let Some(token) = tokens.next() {
                if token.kind == Kind::Key {
                    let tokens = Vec::from_iter(std::iter::once(token).chain(tokens));
                    return self.add_named(Entries::named(&tokens), map, &mut scores);
                }
                scores.push((Class::At(scores.len()), score(token)?));
            }
            match self.declared {
                Some(_) if scores.len() != self.names.len() => {
                    Err(bad_scores("does not have one number for each of the task's `classes`"))
                }
                None if !(2..=MAX_CLASSES).contains(&scores.len()) => {
                    Err(bad_scores("does not have from 2 to 2,000 numbers"))
                }
                _ => Ok(()),
            }
        };
        match fields {
            ScoreFields::One(listed) if !values.get(listed.root, item).is_blank() => {
                listed.read(values, item, true, read)?
            }
            ScoreFields::Each(slots) if slots.iter().any(|&slot| !values.get(slot, item).is_blank()) => {
                read(&mut slots.iter().map(|&slot| values.get(slot, item)))?
            }
            _ => {}
        }
        Ok(scores)
    }

    fn add_named<'a>(
        &'a self,
        entries: Entries<'a>,
        map: &'a ClassMap,
        scores: &mut Scores<'a>,
    ) -> Result<(), Rejection> {
        if !scores.is_empty()
            || entries.names.len() != entries.values.len()
            || !(1..=MAX_CLASSES).contains(&entries.names.len())
        {
            return Err(bad_scores("is not an array, a map by class, or a list of objects with `label` and `score`"));
        }
        for (name, value) in entries.names.into_iter().zip(entries.values) {
            let name = match name.kind {
                Kind::Float => self.names.iter().find(|own| own.parse().ok() == name.number()).map(String::as_bytes),
                _ => Some(without_zero_fraction(name.bytes.trim_ascii())),
            };
            let name = map.apply(name.ok_or(bad_scores("has a number as a label that is no class"))?);
            if !name.is_empty() {
                scores.push((self.class(name, Part::Scores)?, score(value)?));
            }
        }
        Ok(())
    }

    /// The labels whose scores reach the threshold, with a bit for each.
    pub fn labels_by_score(&self, scores: &Scores) -> Result<u64, Rejection> {
        let threshold = self.threshold.or(scores.iter().all(|(_, score)| (0.0..=1.0).contains(score)).then_some(0.5));
        let threshold = threshold.ok_or(bad_scores("is outside 0 to 1; set the task's `threshold`"))?;
        Ok(scores.iter().filter(|&&(_, score)| score >= threshold).fold(0, |set, &(class, _)| set | bit(class)))
    }

    /// From a list of labels, or from a yes or a no for each. `None` if one of them is not known yet.
    pub fn labels(
        &self,
        (listed, part): (&Listed, Part),
        map: &ClassMap,
        values: &Values,
        item: usize,
    ) -> Result<Option<u64>, Rejection> {
        let tokens = listed.read(values, item, false, |tokens| Vec::from_iter(tokens));
        let has_keys = tokens.iter().any(|token| token.kind == Kind::Key);
        // Labels that are numbers would repeat in such a list, unless there are only two.
        let is_vector = tokens.len() == self.names.len()
            && tokens.iter().all(|token| truth(token).is_some())
            && (tokens.len() > 2 || self.class(b"1", part).is_err());
        if is_vector {
            return Ok(Some(
                tokens.iter().rev().fold(0, |set, token| set << 1 | u64::from(truth(token) == Some(true))),
            ));
        }
        let Entries { names, values } =
            if has_keys { Entries::named(&tokens) } else { Entries { names: tokens, values: Vec::new() } };
        let is_by_label = names.first().is_some_and(|name| name.kind == Kind::Key);
        let mut set = 0;
        for (position, name) in names.iter().enumerate() {
            let name = map.apply(without_zero_fraction(name.bytes.trim_ascii()));
            let is_given = if is_by_label { truth(&values[position]) } else { Some(true) };
            match is_given.ok_or(
                Reason::UnknownClass.at(part, "has neither a yes nor a no for a label; for scores, use `scores`"),
            )? {
                _ if name.is_empty() => return Ok(None),
                is_given => set |= bit(self.class(name, part)?) * u64::from(is_given),
            }
        }
        Ok(Some(set))
    }
}

fn bit(class: Class) -> u64 {
    if let Class::At(position) = class { 1 << position } else { 0 }
}

fn truth(value: &Value) -> Option<bool> {
    let text = without_zero_fraction(value.bytes);
    let word = TRUTH_WORDS.iter().find(|(word, _)| text.eq_ignore_ascii_case(word.as_bytes()));
    match word.map_or(text, |(_, class)| class.as_bytes()) {
        b"0" => Some(false),
        b"1" => Some(true),
        _ => None,
    }
}

/// The first of the largest, as `argmax` has it.
pub fn likeliest<'a>(scores: &Scores<'a>) -> Option<Class<'a>> {
    scores.iter().reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|&(class, _)| class)
}

/// The likeliest classes and how many they are. Of equal scores the later comes first, as in scikit-learn.
pub fn top<'a>(scores: &Scores<'a>) -> ([Class<'a>; TOP_CLASSES], usize) {
    let mut top = [(Class::At(0), f64::NEG_INFINITY); TOP_CLASSES];
    for &entry in scores {
        if entry.1 >= top[TOP_CLASSES - 1].1 {
            let place = top.partition_point(|other| other.1 > entry.1);
            top.copy_within(place..TOP_CLASSES - 1, place + 1);
            top[place] = entry;
        }
    }
    (top.map(|(class, _)| class), scores.len().min(TOP_CLASSES))
}

/// They may add up to less than 1, since a list may leave out the unlikely classes.
pub fn are_probabilities(scores: &Scores) -> bool {
    let rounding = 0.01 + 0.0005 * scores.len() as f64;
    scores.iter().all(|(_, score)| (0.0..=1.0).contains(score))
        && scores.iter().map(|(_, score)| score).sum::<f64>() <= 1.0 + rounding
}
