//! Watches a share whose labels are late, by the time at which the predictions were made.
//!
//! Cohorts are grouped into blocks by their age. What is known of a block now is held against what
//! was known of the same block whole weeks ago, when it had had the same loads of labels.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::incident::Incident;
use super::spans::{Strictness, Wander};
use super::trials::{Difference, Packed};
use super::units::Units;
use super::{DAY, HOUR, MONTH, Trials, WEEK};
use crate::engine::{Count, Minute};

/// The width of a cohort, and the time between tests.
pub const STEP: Minute = 4 * HOUR;
const STEPS_A_DAY: u32 = DAY / STEP;
const STEPS_A_WEEK: u32 = WEEK / STEP;
/// The ages in steps at which the blocks end: from 4 hours to 119 days.
const EDGES: [u32; 17] = [1, 2, 3, 6, 9, 12, 18, 24, 30, 42, 60, 84, 126, 210, 336, 504, 714];
pub const OLDEST: u32 = EDGES[EDGES.len() - 1];
const BASELINE_WEEKS: u32 = 4;
const MARGIN: f64 = 8.7;
/// The wander that is assumed at first, and for how many days.
const PRIOR_SD: f64 = 0.15;
const PRIOR_DAYS: f64 = 35.0;
const MIN_SD: f64 = 0.03;

/// One block as it was at each earlier step, newest first, with the wander of the span that it ends.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Block {
    past: VecDeque<Packed>,
    wander: Wander,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CohortWatch {
    /// Newest first. The first is that of the step under way.
    cohorts: VecDeque<Packed>,
    /// The step under way, counted from 1970.
    step: u32,
    /// Empty while labels are prompt.
    blocks: Vec<Block>,
    tested_steps: u32,
    pub incident: Option<Incident>,
    opened_in: u32,
    /// The cohorts of the last incident, which are neither tested again nor made a baseline.
    faulty: Range<u32>,
}

/// Blocks from the youngest on, with what their baselines lead one to expect.
#[derive(Clone, Copy, Default)]
struct Comparison {
    seen: Trials,
    expected_misses: f64,
    /// The variance of that, from chance in the baselines.
    doubt: f64,
}

fn ages(block: usize) -> Range<u32> {
    block.checked_sub(1).map_or(0, |before| EDGES[before])..EDGES[block]
}

/// Blocks older than a week change slowly, so they are looked at once a day.
fn interval(block: usize) -> u32 {
    if EDGES[block] <= STEPS_A_WEEK { 1 } else { STEPS_A_DAY }
}

fn due_blocks(step: u32) -> impl Iterator<Item = usize> {
    (0..EDGES.len()).filter(move |&block| step.is_multiple_of(interval(block)))
}

/// How many steps back the baseline of a block begins, in the span that ends with the block `last`.
/// It holds none of the block's cohorts, and none of the span's unless that is over three weeks long.
fn nearest_baseline(block: usize, last: usize) -> u32 {
    EDGES[last].min(3 * STEPS_A_WEEK).max(EDGES[block]).next_multiple_of(STEPS_A_WEEK)
}

impl Comparison {
    fn difference(self) -> Difference {
        let Self { seen, expected_misses: expected, doubt } = self;
        let middle = seen.misses.midpoint(expected);
        let deviance = 2.0 * (seen.misses * (seen.misses.max(1e-9) / expected).ln() - seen.misses + expected);
        let shift = (deviance.max(0.0) / middle).sqrt().copysign(seen.misses - expected);
        Difference {
            shift,
            variance: 1.0 / middle + doubt / (expected * middle.max(expected)) + 1.0 / seen.hits.max(1.0),
        }
    }

    fn ratio(self) -> f64 {
        self.seen.misses / self.expected_misses
    }
}

impl CohortWatch {
    pub fn starting_at(minute: Minute) -> Self {
        Self { step: minute / STEP, cohorts: [Packed::default()].into(), ..Self::default() }
    }

    /// The watch that a new version starts with: these baselines, and no cohorts.
    pub fn inherited(&self, now: Minute) -> Self {
        let blocks = if self.step == now / STEP { self.blocks.clone() } else { Vec::new() };
        Self { blocks, tested_steps: self.tested_steps, ..Self::starting_at(now) }
    }

    pub fn rescale(&mut self, factors: Trials) {
        let past = self.blocks.iter_mut().flat_map(|block| &mut block.past);
        self.cohorts.iter_mut().chain(past).for_each(|trials| trials.rescale(factors));
        self.incident.iter_mut().for_each(|incident| incident.rescale(factors));
    }

    pub fn add(&mut self, counts: &[Count], units: &Units) {
        for count in counts {
            let age = self.step.saturating_sub(count.cohort * HOUR / STEP);
            self.cohorts.get_mut(age as usize).into_iter().for_each(|cohort| *cohort += units.effective(&[*count]));
        }
    }

    pub fn at_age(&self, age: Minute) -> Trials {
        self.cohorts.get(age.div_ceil(STEP).min(OLDEST - 1) as usize).copied().unwrap_or_default().into()
    }

    /// Whether an incident has opened since that minute.
    pub fn has_opened_since(&self, minute: Minute) -> bool {
        self.incident.is_some() && self.opened_in >= minute / STEP
    }

    pub fn close_incident(&mut self) {
        if self.incident.take().is_some() {
            self.faulty.end = self.step + 1;
        }
    }

    /// Ends the step under way, and begins `next`. Without `strictness`, labels are prompt, and only
    /// so many cohorts are `kept` in case that changes.
    pub fn end_step(&mut self, next: u32, strictness: Option<Strictness>, kept: u32) {
        match strictness {
            Some(strictness) => {
                self.blocks.resize_with(EDGES.len(), Block::default);
                self.test(strictness);
                self.remember_blocks();
            }
            None => {
                self.blocks = Vec::new();
                self.close_incident();
            }
        }
        self.step = next;
        self.cohorts.truncate(if strictness.is_some() { OLDEST } else { kept } as usize);
        self.cohorts.push_front(Packed::default());
    }

    fn known(&self, block: usize) -> Trials {
        let (Range { start, end }, cohorts) = (ages(block), self.cohorts.iter());
        cohorts.take(end as usize).skip(start as usize).map(|&cohort| Trials::from(cohort)).sum::<Trials>().clamped()
    }

    /// Whether the block held a faulty cohort at that step.
    fn is_faulty(&self, block: usize, step: u32) -> bool {
        let Range { start, end } = ages(block);
        step + 1 < self.faulty.end.saturating_add(end) && step >= self.faulty.start + start && !self.faulty.is_empty()
    }

    fn baseline(&self, block: usize, last: usize) -> Trials {
        let weeks =
            (0..BASELINE_WEEKS).map(|week| (nearest_baseline(block, last) + week * STEPS_A_WEEK) / interval(block));
        weeks.filter_map(|ago| self.blocks[block].past.get(ago as usize - 1)).map(|&past| Trials::from(past)).sum()
    }

    fn remember_blocks(&mut self) {
        for block in due_blocks(self.step) {
            // A block that reaches back before the first cohort would look younger than it is.
            let is_whole = self.cohorts.len() > EDGES[block] as usize;
            let known = if is_whole { self.known(block) } else { Trials::default() };
            let longest =
                (nearest_baseline(block, EDGES.len() - 1) + (BASELINE_WEEKS - 1) * STEPS_A_WEEK) / interval(block);
            self.blocks[block].past.truncate(longest as usize - 1);
            self.blocks[block].past.push_front(known.into());
            self.replace_if_faulty(block, 0);
        }
    }

    /// Carries the block of a week earlier forward in its place.
    fn replace_if_faulty(&mut self, block: usize, position: usize) {
        let newest = self.step - self.step % interval(block);
        if self.is_faulty(block, newest.saturating_sub(position as u32 * interval(block))) {
            let past = &mut self.blocks[block].past;
            past[position] =
                past.get(position + (STEPS_A_WEEK / interval(block)) as usize).copied().unwrap_or_default();
        }
    }

    /// Each span of blocks that has something to be held against, with its last block.
    fn comparisons(&self) -> Vec<(usize, Comparison)> {
        let is_tested = |block| self.incident.is_some() || !self.is_faulty(block, self.step);
        let known: Vec<_> =
            due_blocks(self.step).filter(|&block| is_tested(block)).map(|block| (block, self.known(block))).collect();
        let span = |&(last, _): &(usize, Trials)| {
            let mut sum = Comparison::default();
            for &(block, known) in known.iter().take_while(|&&(block, _)| block <= last) {
                let baseline = self.baseline(block, last);
                if baseline.hits > 0.0 {
                    let (scale, misses) = (known.hits / baseline.hits, baseline.misses);
                    sum.seen += known;
                    sum.expected_misses += scale * misses;
                    sum.doubt += scale * scale * (misses + 0.5) * (1.0 + misses / baseline.hits);
                }
            }
            (sum.expected_misses >= 3.0).then_some((last, sum))
        };
        known.iter().filter_map(span).collect()
    }

    fn test(&mut self, strictness: Strictness) {
        let spans = self.comparisons();
        if let Some(incident) = &self.incident {
            let (began, shift) = (incident.began, incident.shift());
            let next = self.step + 1;
            let since = |step: u32| spans.iter().filter(move |&&(block, _)| EDGES[block] + step <= next);
            let recovery = |span: Comparison| shift.exp_m1() * span.expected_misses - shift * span.seen.misses;
            let has_recovered = |&(_, span): &(usize, Comparison)| incident.is_outweighed_by(recovery(span));
            if since(self.opened_in).any(has_recovered) {
                return self.close_incident();
            }
            let longest = since(began / STEP).next_back();
            self.incident = Some(longest.map_or(incident.clone(), |&(_, span)| self.incident_of(began, span)));
            return;
        }
        self.tested_steps += u32::from(!spans.is_empty());
        let days = f64::from(self.tested_steps / STEPS_A_DAY);
        let prior = PRIOR_SD * (1.0 - days / PRIOR_DAYS).max(0.0);
        let mut strongest = None;
        for (block, span) in spans {
            let (length, difference) = (f64::from(EDGES[block] * STEP), span.difference());
            let limit = 2.0 * (f64::from(MONTH) / length).ln().max(0.0) + MARGIN;
            let looks = (days.min(56.0) / (length / f64::from(DAY)).max(1.0)).max(1.0);
            let wander = &mut self.blocks[block].wander;
            let allowed = wander.variance() * (1.0 + limit / (2.0 * looks)) + prior * prior + MIN_SD * MIN_SD;
            let strength = difference.shift.powi(2) / (difference.variance + allowed) / (limit + strictness.margin);
            if difference.shift > strictness.min_shift
                && strength > strongest.map_or(1.0, |(strongest, _, _)| strongest)
            {
                strongest = Some((strength, block, span));
            }
            wander.fade(1.0 - f64::from(interval(block)) / f64::from(56 * STEPS_A_DAY));
            wander.learn_from_improvements(difference, allowed);
        }
        if let Some((_, block, span)) = strongest.filter(|_| strictness.shortest < Minute::MAX) {
            let first = self.step + 1 - EDGES[block].min(self.cohorts.len() as u32);
            self.opened_in = self.step;
            (self.incident, self.faulty) = (Some(self.incident_of(first * STEP, span)), first..u32::MAX);
            for block in 0..EDGES.len() {
                (0..self.blocks[block].past.len()).rev().for_each(|position| self.replace_if_faulty(block, position));
            }
        }
    }

    /// Its figures are scaled to the odds of the most mature cohorts, since young ones show few misses.
    fn incident_of(&self, began: Minute, span: Comparison) -> Incident {
        let young = span.expected_misses / span.seen.hits.max(1.0);
        let odds = self.mature().map_or(young, Trials::odds);
        Incident::new(began, span.seen.at_odds(odds * span.ratio()), span.seen.at_odds(odds))
    }

    /// The oldest block before any fault that is large enough to give the final odds.
    pub fn mature(&self) -> Option<Trials> {
        let sound = (0..EDGES.len()).filter(|&block| !self.is_faulty(block, self.step)).map(|block| self.known(block));
        let inherited = (0..self.blocks.len()).filter_map(|block| {
            self.blocks[block].past.iter().map(|&past| Trials::from(past)).find(|past| past.cases() > 0.0)
        });
        let is_large = |known: &Trials| known.hits.min(known.misses) >= 30.0;
        inherited.rev().find(is_large).or(sound.rev().find(is_large))
    }
}
