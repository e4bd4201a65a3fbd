//! Gathers what a sample of a task's topics holds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hashbrown::HashMap;

use crate::cli::near_ids::NearIds;
use crate::config::{Config, Field, Source, Task};
use crate::decode::{Decoder, Envelope, Sink, Surveyed, explain};
use crate::diagnosis::{RejectionNote, RejectionNotes};
use crate::engine::{Arrival, Engine, Event, Id, Rejection, Report, Rules, Seconds, Skewed, Stream};
use crate::kafka::{Coverage, Extent, Topology, sample, wall_clock};

const SAMPLE_TIME: Duration = Duration::from_secs(15);
const SURVEYED_RECORDS: u64 = 200;
const MAX_DISTINCT: usize = 3000;

#[derive(Clone, Default)]
pub struct SourceSample {
    pub usable: u64,
    pub with_id: u64,
    pub filtered: u64,
    pub rejected: u64,
    /// The time of the newest usable event.
    pub newest: Option<Seconds>,
    /// Records that were not filtered, and per configured field how many had it, with an example.
    pub records: u64,
    pub fields: Vec<(u64, Option<String>)>,
    pub keyed: u64,
    /// Events that meet `unobservable` or `retract`.
    pub marked: u64,
    pub rejections: BTreeMap<Rejection, RejectionNote>,
    pub paths: Surveyed,
    /// As the records spell them, before they are held against `classes`.
    pub classes: BTreeMap<String, u64>,
}

/// An outcome of the sample, and what the search for its prediction found.
pub struct Match {
    pub source: u8,
    pub partition: i32,
    pub at: Seconds,
    /// The prediction's partition and time.
    pub prediction: Option<(i32, Seconds)>,
}

pub struct Sample {
    /// By their numbers.
    pub sources: Vec<SourceSample>,
    pub coverage: Vec<Coverage>,
    /// The sample, counted with no regard to time.
    pub report: Report,
    /// The same with the pairs that the search has completed, but the predictions of the sample alone.
    pub searched: Report,
    pub outcomes: HashMap<Id, Match>,
    pub complete_pairs: u64,
    /// A prediction's id, and that of an outcome which it nearly matches.
    pub near_ids: Option<[String; 2]>,
    pub search: Coverage,
}

struct Gatherer {
    engine: Engine,
    /// As configured, where the engine's take no account of time.
    rules: Arc<Rules>,
    sources: Vec<SourceSample>,
    /// By stream, the number of the source that the topic being read has it from.
    reading: [usize; 2],
    outcomes: HashMap<Id, Match>,
    complete_pairs: u64,
    ids: NearIds,
    partition: i32,
    /// The stream that the current record turned out to belong to, unless it was filtered.
    stream: Option<Stream>,
}

impl Sink for Gatherer {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        let classes = [event.prediction.map(|prediction| prediction.class), event.outcome];
        for (source, class) in [0, usize::from(event.source).max(1)].into_iter().zip(classes) {
            let seen = &mut self.sources[source].classes;
            if let Some(class) = class.filter(|_| seen.len() < MAX_DISTINCT && !self.rules.multilabel) {
                *seen.entry(String::from_utf8_lossy(class).chars().take(60).collect()).or_default() += 1;
            }
        }
        self.rules.check_time(event.at, Arrival::at(wall_clock()), 0)?;
        self.engine.offer(event, Arrival::at(wall_clock()))?;
        self.stream = Some(event.stream());
        let seen = &mut self.sources[usize::from(event.source)];
        seen.marked += u64::from(event.is_retraction || event.prediction.is_some_and(|made| made.is_unobservable));
        (seen.usable, seen.newest) = (seen.usable + 1, seen.newest.max(Some(event.at)));
        seen.with_id += u64::from(event.id.is_some());
        match (event.id, classes) {
            (Some(id), [None, _]) => drop(self.outcomes.entry(id).or_insert(Match {
                source: event.source,
                partition: self.partition,
                at: event.at,
                prediction: None,
            })),
            (_, [Some(_), Some(_)]) => self.complete_pairs += 1,
            _ => {}
        }
        Ok(())
    }

    fn filtered(&mut self, stream: Stream) {
        self.sources[self.reading[stream as usize]].filtered += 1;
    }

    fn rejected(&mut self, stream: Stream, rejection: Rejection, field: Option<&Field>) {
        self.stream = Some(stream);
        let seen = &mut self.sources[self.reading[stream as usize]];
        seen.rejected += u64::from(rejection.reason.costs_the_event());
        self.engine.count_rejected(stream, rejection.reason);
        let note = || RejectionNote { explanation: explain(rejection, field), example: String::new(), count: 0 };
        seen.rejections.entry(rejection).or_insert_with(note).count += 1;
    }

    fn skewed(&mut self, skewed: Skewed) {
        self.engine.count_skewed(skewed, Arrival::at(wall_clock()));
    }

    fn spelt(&mut self, stream: Stream, id: Id, text: impl FnOnce() -> String) {
        self.ids.note(stream, id, text);
    }
}

/// Looks for the predictions of the sampled outcomes.
struct Search<'a> {
    engine: &'a mut Engine,
    outcomes: &'a mut HashMap<Id, Match>,
    ids: &'a mut NearIds,
    partition: i32,
}

impl Sink for Search<'_> {
    fn spelt(&mut self, stream: Stream, id: Id, text: impl FnOnce() -> String) {
        self.ids.note(stream, id, text);
    }

    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        if let Some(outcome) = event.id.filter(|_| event.prediction.is_some()).and_then(|id| self.outcomes.get_mut(&id))
        {
            outcome.prediction.get_or_insert((self.partition, event.at));
            self.engine.offer(event, Arrival::at(wall_clock()))?;
        }
        Ok(())
    }
}

impl Sample {
    /// Reads the newest `records` of each topic, then searches ever further back for predictions.
    pub fn take(
        config: &Config,
        task: &Task,
        topology: &Topology,
        records: u64,
        search_time: Duration,
    ) -> Result<Self> {
        let rules = Arc::new(Rules::clone(&task.rules).timeless());
        let engine = Engine::new(rules.clone(), Seconds::MAX);
        let mut found = Gatherer {
            engine,
            rules: task.rules.clone(),
            sources: vec![SourceSample::default(); task.sources().count()],
            reading: [0; 2],
            outcomes: HashMap::new(),
            complete_pairs: 0,
            ids: NearIds::default(),
            partition: 0,
            stream: None,
        };
        let mut decoders = task
            .topics()
            .into_iter()
            .map(|(_, sources)| Decoder::for_topic(task, &sources, config.registry.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let (group, mut coverage) = (config.kafka.group_of(&task.name), Vec::new());
        for ((topic, decoder), (_, sources)) in topology.topics.iter().zip(&mut decoders).zip(task.topics()) {
            sources.iter().for_each(|source| found.reading[source.stream() as usize] = source.number.into());
            coverage.push(sample(
                &config.kafka,
                &group,
                topic,
                Extent::Newest(records),
                Instant::now() + SAMPLE_TIME,
                |partition, record| {
                    (found.partition, found.stream) = (partition, None);
                    decoder.decode(record.payload(), &record, &mut found)?;
                    let seen = &mut found.sources[found.reading[found.stream.unwrap_or(sources[0].stream()) as usize]];
                    if let Some(stream) = found.stream {
                        seen.note_fields(decoder.resolved(stream), record.key().is_some());
                    }
                    if let Some(payload) = record.payload().filter(|_| seen.records <= SURVEYED_RECORDS) {
                        decoder.survey(payload, &record, &mut seen.paths);
                    }
                    Ok(())
                },
            )?);
        }

        found.engine.publish();
        let report = Report::of(&rules, &[found.engine.window_store()]);
        let (deadline, mut reach) = (Instant::now() + search_time, records);
        let mut search = Coverage { read: 0, whole: false };
        while !search.whole
            && Instant::now() < deadline
            && found.outcomes.values().any(|outcome| outcome.prediction.is_none())
        {
            reach = reach.saturating_mul(20);
            let pass = sample(
                &config.kafka,
                &group,
                &topology.topics[0],
                Extent::Newest(reach),
                deadline,
                |partition, record| {
                    decoders[0].decode(
                        record.payload(),
                        &record,
                        &mut Search {
                            engine: &mut found.engine,
                            outcomes: &mut found.outcomes,
                            ids: &mut found.ids,
                            partition,
                        },
                    )
                },
            )?;
            search = Coverage { read: search.read.max(pass.read), whole: pass.whole };
        }
        found.engine.publish();
        let Gatherer { engine, sources, outcomes, complete_pairs, ids, .. } = found;
        let near_ids = ids.pair(|id| outcomes.get(&id).is_none_or(|outcome| outcome.prediction.is_some()));
        let searched = Report::of(&rules, &[engine.window_store()]).with_predictions_of(&report);
        Ok(Self { report, searched, sources, coverage, outcomes, complete_pairs, near_ids, search })
    }

    pub fn rejections(&self, task: &Task) -> RejectionNotes {
        let of_source = |source: &Source| {
            let (stream, notes) = (source.stream(), self.sources[usize::from(source.number)].rejections.clone());
            notes.into_iter().map(move |(rejection, note)| ((stream, rejection), note))
        };
        task.sources().flat_map(of_source).collect()
    }

    /// Each class as the outcomes of any source spell it, and how often.
    pub fn outcome_classes(&self) -> BTreeMap<String, u64> {
        let mut classes = BTreeMap::new();
        for (class, events) in self.sources[1..].iter().flat_map(|source| &source.classes) {
            *classes.entry(class.clone()).or_default() += events;
        }
        classes
    }

    /// Of the matched outcomes, from the shortest to the longest.
    pub fn delays(&self) -> Vec<Seconds> {
        let mut delays: Vec<_> =
            self.outcomes.values().filter_map(|outcome| Some(outcome.at.abs_diff(outcome.prediction?.1))).collect();
        delays.sort_unstable();
        delays
    }
}

impl SourceSample {
    fn note_fields(&mut self, values: Vec<Option<String>>, keyed: bool) {
        self.records += 1;
        self.keyed += u64::from(keyed);
        self.fields.resize(values.len(), (0, None));
        for ((present, example), value) in self.fields.iter_mut().zip(values) {
            *present += u64::from(value.is_some());
            *example = example.take().or(value.map(|value| value.chars().take(40).collect()));
        }
    }
}
