//! An engine's state in stored format 1. Types that this shares with the current format are unchanged.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::Deserialize;

use super::{Saved, SavedSeries, SavedTimeline};
use crate::engine::catalog::{ModelVersion, Name, NumberedVersion, Segment};
use crate::engine::change::{Change, Detail, Fact, Weighting};
use crate::engine::future::FutureChanges;
use crate::engine::join::JoinRules;
use crate::engine::row::Row;
use crate::engine::score::Score;
use crate::engine::{EventCounts, MAX_SEGMENTS, OutcomeSource, Seconds, StreamCounts, composed};

#[derive(Deserialize)]
pub struct SavedFormat1 {
    clock: Seconds,
    classes: Vec<Name>,
    positive: Option<String>,
    join_rules: JoinRulesFormat1,
    /// Each with its number, and when it was last seen.
    versions: Vec<(ModelVersion, u16, u64)>,
    _next_version: u16,
    retired_versions: u64,
    segments: Vec<Segment>,
    /// Each with its version's number and its coarseness.
    series: Vec<(u16, u8, SavedTimeline<i64>)>,
    ahead: BTreeMap<Seconds, Vec<ChangeFormat1>>,
    _changes_ahead: usize,
    streams: [StreamFormat1; 2],
    after_wait: u64,
    after_horizon: u64,
    _retired_versions: u64,
    forgotten_early: u64,
    delays: Vec<(u64, u64)>,
    lost_until: Option<Seconds>,
    _forgotten_until: Option<Seconds>,
    nameless: u64,
    table_rows: Vec<u32>,
}

#[derive(Deserialize)]
struct JoinRulesFormat1 {
    horizon: Seconds,
    wait: Option<Seconds>,
    default_outcome: Option<u16>,
}

#[derive(Deserialize)]
struct ChangeFormat1 {
    at: Seconds,
    fact: Fact,
    delta: i8,
    version: u16,
    predicted: u16,
    predicted_at: Seconds,
    score: Score,
    segments: [u8; MAX_SEGMENTS],
}

impl From<ChangeFormat1> for Change {
    fn from(
        ChangeFormat1 { at, fact, delta, version, predicted, predicted_at, score, segments }: ChangeFormat1,
    ) -> Self {
        let (rival, weighting, detail) = (Default::default(), Weighting::NONE, Detail::None);
        Self {
            at,
            fact,
            delta: delta.into(),
            rank: 0,
            version,
            predicted,
            predicted_at,
            score,
            segments,
            rival,
            weighting,
            detail,
        }
    }
}

pub fn read_table(input: &mut impl Read, length: u32, rows: &mut Vec<Row>) -> io::Result<()> {
    rows.resize(length as usize, Row::EMPTY);
    input.read_exact(bytemuck::cast_slice_mut(rows))
}

#[derive(Deserialize)]
struct StreamFormat1 {
    accepted: u64,
    duplicate: u64,
    filtered: u64,
    rejected: [u64; 8],
    pending: u64,
    unmatched: u64,
}

impl From<StreamFormat1> for StreamCounts {
    fn from(StreamFormat1 { accepted, duplicate, filtered, rejected, pending, unmatched }: StreamFormat1) -> Self {
        let rejected = std::array::from_fn(|reason| rejected.get(reason).copied().unwrap_or(0));
        Self { accepted, duplicate, filtered, rejected, pending, unmatched }
    }
}

impl From<SavedFormat1> for Saved {
    fn from(old: SavedFormat1) -> Self {
        // Format 1 kept each name in the Unicode form that it came in.
        let respelt = |name: &Name| Name::from(composed(name));
        let version = |(ModelVersion { model, version }, number, _)| NumberedVersion {
            name: ModelVersion { model: respelt(&model), version: respelt(&version) },
            number,
        };
        let versions: Vec<_> = old.versions.into_iter().map(version).collect();
        let is_named = |change: &ChangeFormat1| versions.iter().any(|version| version.number == change.version);
        let mut ahead = FutureChanges::default();
        ahead.hold(&mut old.ahead.into_values().flatten().filter(is_named).map(Into::into).collect(), 0);
        // Format 1 forgot ids by the clock alone, a quarter past their horizon.
        let JoinRulesFormat1 { horizon, wait, default_outcome } = old.join_rules;
        let kept_for = horizon.saturating_add(horizon.div_ceil(4)).max(wait.unwrap_or(0));
        let series =
            |(version, coarseness, timeline)| SavedSeries { version, coarseness, timeline, ..Default::default() };
        Self {
            clock: old.clock,
            classes: old.classes.iter().map(respelt).collect(),
            positive: old.positive.map(|class| composed(&class).into()),
            join_rules: JoinRules {
                horizon,
                wait,
                default_outcome,
                sampled_outcomes: false,
                heard_until: Seconds::MAX,
            },
            sources: vec![OutcomeSource::default()],
            versions,
            segments: old.segments,
            series: old.series.into_iter().map(series).collect(),
            outcomes: Default::default(),
            future: ahead,
            tallies: Default::default(),
            minutes: Default::default(),
            event_counts: EventCounts {
                streams: old.streams.map(Into::into),
                after_wait: old.after_wait,
                after_horizon: old.after_horizon,
                retired_versions: old.retired_versions,
                conflicts: 0,
                forgotten_early: old.forgotten_early,
            },
            delays: old.delays,
            lost_until: old.lost_until,
            expired_until: old.clock.saturating_sub(kept_for).checked_sub(1),
            expired_before: 0,
            first_prediction_at: 0,
            nameless: old.nameless,
            former_ids_until: 0,
            imported: Vec::new(),
            thinning: Default::default(),
            runs: Default::default(),
            table_rows: Some(old.table_rows),
        }
    }
}
