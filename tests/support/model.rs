//! The counting rules as a naive batch join, sharing no code with the engine.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fastrand::Rng;

/// Pairs by model, actual class and predicted class.
pub type Cells = BTreeMap<(String, u8, u8), u64>;

const RESCORE_AFTER: u32 = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: u32,
    pub at: u32,
    pub class: u8,
    /// `None` for an outcome.
    pub model: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub horizon: u32,
    pub wait: Option<u32>,
    pub default_outcome: Option<u8>,
}

impl Event {
    pub fn json(&self) -> String {
        let Self { id, at, class, .. } = self;
        match self.model {
            Some(model) => format!(r#"{{"id":{id},"model":"m{model}","prediction":{class},"timestamp":{at}}}"#),
            None => format!(r#"{{"id":"{id}","outcome":"{class}","timestamp":{at}}}"#),
        }
    }
}

impl Setting {
    pub const WEEK: Self = Self { horizon: 7 * 86_400, wait: None, default_outcome: None };

    pub fn toml(&self) -> String {
        let wait = self.wait.map_or(String::new(), |wait| format!("wait = \"{wait}s\"\n"));
        let default = self.default_outcome.map_or(String::new(), |class| format!("default_outcome = {class}\n"));
        format!("horizon = \"{}s\"\nrescore_after = \"{RESCORE_AFTER}s\"\n{wait}{default}", self.horizon)
    }

    /// The outcomes that a model's prediction at this time takes, given the times of all its predictions.
    fn taken<'a>(&self, at: u32, times: &[u32], events: &[&'a Event]) -> Vec<&'a Event> {
        let next = times.iter().copied().filter(|&other| other > at).min();
        let from = if times.iter().all(|&other| other >= at) { at.saturating_sub(self.horizon) } else { at };
        let is_own = |event: &&Event| event.model.is_none() && (from..next.unwrap_or(u32::MAX)).contains(&event.at);
        let own: Vec<_> = events.iter().copied().filter(is_own).collect();
        match next {
            Some(next) if own.is_empty() => self.taken(next, times, events),
            _ => own,
        }
    }

    /// The pairs that count at one of these times.
    pub fn cells(&self, events: &[Event], times: RangeInclusive<u32>) -> Cells {
        let mut by_id = BTreeMap::<u32, Vec<&Event>>::new();
        events.iter().for_each(|event| by_id.entry(event.id).or_default().push(event));
        let mut cells = Cells::new();
        for events in by_id.values() {
            let mut predictions: Vec<&Event> = Vec::new();
            for &event in events.iter().filter(|event| event.model.is_some()) {
                if predictions
                    .iter()
                    .all(|other| other.model != event.model || other.at.abs_diff(event.at) > RESCORE_AFTER)
                {
                    predictions.push(event);
                }
            }
            for prediction in &predictions {
                let model = prediction.model.unwrap();
                let times_of_model: Vec<u32> =
                    predictions.iter().filter(|other| other.model == prediction.model).map(|other| other.at).collect();
                let mut outcomes = self.taken(prediction.at, &times_of_model, events);
                outcomes.retain(|outcome| outcome.at.abs_diff(prediction.at) <= self.horizon);
                let actual = outcomes
                    .iter()
                    .max_by_key(|outcome| outcome.at)
                    .map(|outcome| outcome.class)
                    .or(self.default_outcome);
                let known_at = outcomes.iter().map(|outcome| outcome.at.max(prediction.at)).min();
                let counts_at = self.wait.map(|wait| prediction.at + wait).or(known_at);
                if let Some((actual, _)) = actual.zip(counts_at).filter(|(_, at)| times.contains(at)) {
                    *cells.entry((format!("m{model}"), actual, prediction.class)).or_default() += 1;
                }
            }
        }
        cells
    }
}

/// Several models, ids that are scored again, missing, early and corrected outcomes, and repeats, none
/// of which conflict.
pub fn traffic(
    rng: &mut Rng,
    ids: std::ops::Range<u32>,
    times: RangeInclusive<u32>,
    max_delay: u32,
    classes: u8,
) -> Vec<Event> {
    let mut events = Vec::new();
    for id in ids {
        let (first, start) = (events.len(), rng.u32(times.clone()));
        let near = |rng: &mut Rng| (start + rng.u32(..=max_delay)).min(*times.end());
        for model in 0..3 {
            if rng.u8(..4) > model {
                events.push(Event {
                    id,
                    at: if rng.u8(..4) == 0 { near(rng) } else { start },
                    class: rng.u8(..classes),
                    model: Some(model),
                });
            }
        }
        // With delays of 3,000 seconds, they are too far apart for duplicates by the default setting too.
        let apart = RESCORE_AFTER.max(max_delay / 10);
        for _ in 0..[0, 0, 0, 2, 5][rng.usize(..5)] {
            let again = Event { id, at: near(rng), class: rng.u8(..classes), model: Some(rng.u8(..2)) };
            let is_apart = |other: &Event| other.model != again.model || other.at.abs_diff(again.at) > apart;
            if events[first..].iter().all(is_apart) {
                events.push(again);
            }
        }
        let mut outcome_times: Vec<u32> = (0..[0, 1, 1, 1, 2, 4][rng.usize(..6)]).map(|_| near(rng)).collect();
        outcome_times.sort_unstable();
        outcome_times.dedup();
        events.extend(outcome_times.into_iter().map(|at| Event { id, at, class: rng.u8(..classes), model: None }));
        if events.len() > first && rng.u8(..5) == 0 {
            events.push(events[rng.usize(first..events.len())].clone());
        }
    }
    rng.shuffle(&mut events);
    events
}
