//! `streameval import`

use std::fs::{File, TryLockError};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::files::{Files, Intake};
use super::print;
use crate::checkpoint::{Archive, Restored, Store, object, open_store};
use crate::config::{Config, Task};
use crate::detect::{Detector, Transition};
use crate::engine::{Engine, EventCounts, Report, Stream};
use crate::export::terminal::{count, grid, printable};
use crate::kafka::{Cluster, wall_clock};
use crate::progress::{Progress, SourceProgress};
use crate::service::counter::Counter;
use crate::service::stored_detector::{self, stored_positions};
use crate::service::{host_time, max_disk_bytes, resume};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: Files,
}

pub fn run(Options { files }: &Options) -> Result<()> {
    let (config, task, as_in_files) = files.configuration()?;
    print(&import(files, &config, &task, &as_in_files)?.summary)
}

pub struct Imported {
    pub summary: String,
    /// The alerts that opened and closed in the history.
    pub transitions: Vec<Transition>,
}

pub fn import(files: &Files, config: &Config, task: &Task, as_in_files: &Task) -> Result<Imported> {
    let name = &task.name;
    ensure!(
        !task.co_partitioned,
        "tasks.{name}.co_partitioned: a file does not say which partition an id belongs to; to import, set it to false"
    );
    let meaning = |task: &Task| {
        let rules = &task.rules;
        (rules.classes.clone(), rules.positive.clone(), rules.multilabel, rules.segments.clone())
    };
    ensure!(
        meaning(task) == meaning(as_in_files),
        "--classes, --positive, --multilabel and --segments would not fit the service's counts; set them in the configuration"
    );
    let store = open_store(&config.state, &config.kafka.group, name)?;
    let lock = exclude_services(config, task, &*store)?;
    let mut archive = Archive::new(store.clone(), None);
    let (progress, engine) = restore(config, task, &mut archive)?;
    let before = Report::of_event_counts(&task.rules, &[engine.window_store()]).event_counts;

    let mut counter = load(files, (config, task, as_in_files), progress, engine)?;
    eprintln!("Learning the baselines");
    let (mut detector, minutes) = (Detector::default(), counter.seal());
    let transitions = detector.read_shards(task, &[&minutes], false);
    for (stream, position) in Stream::ALL.into_iter().zip(detector.position()) {
        counter.engine.release_minutes(stream, position);
    }
    if lock.is_none() {
        exclude_services(config, task, &*store)?;
    }
    eprintln!("Storing the state");
    save(&mut counter, &detector, &mut archive, &*store)?;
    let after = Report::of_event_counts(&task.rules, &[counter.engine.window_store()]).event_counts;
    Ok(Imported { summary: summary(&before, &after, &store.location()), transitions })
}

/// Where the store has no locks, the task's consumer group shows whether a service is running.
fn exclude_services(config: &Config, task: &Task, store: &dyn Store) -> Result<Option<File>> {
    let file = store.lock_file().and_then(Result::ok);
    let is_owned = match file.as_ref().map(File::try_lock) {
        Some(Ok(())) => return Ok(file),
        Some(Err(TryLockError::WouldBlock)) => true,
        _ => Cluster::new(&config.kafka)?
            .has_members(&config.kafka.group_of(&task.name))
            .context("cannot tell whether a service owns the task")?,
    };
    ensure!(!is_owned, "a running service or another import owns the task {:?}; stop every replica first", task.name);
    Ok(None)
}

fn restore(config: &Config, task: &Task, archive: &mut Archive) -> Result<(Progress, Engine)> {
    let unknown = resume::unknown_topology(task);
    let judge = |header: &_| resume::judge(task, &unknown, header);
    let warn = |error: &_| eprintln!("warning: a checkpoint is passed over, since {error}");
    let (progress, engine) = match archive.restore((&task.rules, config.max_memory_bytes), &[], judge, warn)? {
        Restored::State(state) => *state,
        Restored::Nothing => (Progress::default(), archive.new_engine(&task.rules, config.max_memory_bytes)),
        Restored::Incomplete { cause, .. } => return Err(archive.unusable(cause, Restored::INCOMPLETE_FIX)),
    };
    Ok((resume::adapt(progress, task, &unknown, &engine), engine))
}

/// Reads the outcomes first, which tells how far the clock may go before any prediction has to wait for it.
fn load(
    files: &Files,
    (config, task, as_in_files): (&Config, &Task, &Task),
    mut progress: Progress,
    mut engine: Engine,
) -> Result<Counter> {
    let (now, conflicts) = (wall_clock(), engine.window_store().read().event_counts.conflicts);
    let SourceProgress { activity, watermark, .. } = &progress.sources[0];
    let import = engine.begin_import(activity.began().zip(watermark.newest()).map(|(began, newest)| began..=newest));
    let mut intake = Intake { may_thin: true, is_import: true, ..Intake::new(engine, now, max_disk_bytes(config)?) };
    for stream in [Stream::Outcomes, Stream::Predictions] {
        files.read(stream, as_in_files, &mut intake)?;
        let answered_until = intake.answered(task).map_or(0, |times| *times.end());
        intake.engine.advance(if task.counts_silence() { answered_until.min(now) } else { now });
    }
    intake.times.iter_mut().flatten().for_each(|times| *times = *times.start()..=now.min(*times.end()));
    let (Some(predicted), answered) = (intake.times[0].clone(), intake.answered(task)) else {
        bail!("every prediction is too old for the task's horizon and windows; nothing was imported")
    };
    intake.engine.finish_import(import, predicted, answered.clone());
    intake.settle()?;
    let report = Report::of(&task.rules, &[intake.engine.window_store()]);
    intake.ensure_fair(task, &report, report.event_counts.conflicts - conflicts)?;
    intake.warn_of_unused_fields(as_in_files);
    intake.warn_of_gaps(task, &report, "none of the task's windows holds a pair yet");

    for (source, times) in progress.sources.iter_mut().zip(&intake.times) {
        if let Some(times) = times {
            source.watermark.cover(times);
            (source.events, source.has_begun) = (source.events.max(1), source.has_begun || answered.is_some());
        }
    }
    progress.outcomes_imported_until = progress.outcomes_imported_until.max(answered.map(|times| *times.end()));
    (progress.now, progress.offsets_passed) = (now, progress.offsets_passed + 1);
    Ok(Counter::new(task, intake.engine, progress, host_time()))
}

/// Nothing counts as imported until the checkpoint is there.
fn save(counter: &mut Counter, detector: &Detector, archive: &mut Archive, store: &dyn Store) -> Result<()> {
    let mut draft = archive.draft(&counter.progress, &mut counter.engine)?;
    while !draft.proceed(&mut counter.engine)? {}
    let (name, earlier) = (stored_detector::name(detector.position()), stored_positions(store)?);
    let is_new = earlier.iter().all(|(_, other)| *other != name);
    object::put(store, &name, detector).and_then(|()| draft.commit()).inspect_err(|_| {
        is_new.then(|| store.delete(&name));
    })?;
    let mut replaced = earlier.iter().filter(|(_, other)| *other != name);
    replaced
        .try_for_each(|(_, other)| store.delete(other))
        .context("the events are imported, but the detector keeps its old baselines until you import them again")
}

fn summary(before: &EventCounts, after: &EventCounts, location: &str) -> String {
    let rows = Stream::ALL.map(|stream| {
        let (before, after) = (&before.streams[stream as usize], &after.streams[stream as usize]);
        let events = [after.accepted - before.accepted, after.duplicate - before.duplicate, after.pending];
        [stream.name().into()].into_iter().chain(events.map(|events| count(events as f64))).collect()
    });
    let header = ["", "new", "duplicate", "waiting"].map(String::from).into();
    format!("Imported into {}:\n\n{}", printable(location), grid(1, [header].into_iter().chain(rows)))
}
