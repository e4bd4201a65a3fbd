//! The thread that reads for some of a task's shards, and is their only writer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::audit::{self, Audit};
use super::input::Input;
use super::notices::{RecurringFault, Rejections};
use super::shard::Shard;
use super::{Offsets, TaskContext, host_time, resume};
use crate::checkpoint::{Archive, UnusableState};
use crate::engine::DiskError;
use crate::kafka::{Reader, Topology};

/// How often a busy worker moves the clock and shows its counts.
const TICK: Duration = Duration::from_millis(10);
const HOUSEKEEPING: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);

pub enum Command {
    Topology(Topology),
    Own(u32),
    /// Save the shard and drop it.
    Release(u32),
    Audit(Arc<Audit>),
}

pub enum WorkerEvent {
    Saved(Offsets),
    Released(u32),
    Fatal(anyhow::Error),
}

pub struct Worker {
    context: Arc<TaskContext>,
    events: Sender<WorkerEvent>,
    inputs: Vec<Input>,
    topology: Topology,
    unrestored: BTreeSet<u32>,
    shards: BTreeMap<u32, Shard>,
    /// Shards that read no more, each with whether its last checkpoint has been tried.
    leaving: Vec<(u32, Shard, bool)>,
    audit: Option<Arc<Audit>>,
    retry_at: Instant,
    rejections: Rejections,
    starting: RecurringFault,
    saving: RecurringFault,
    spilling: RecurringFault,
    /// Whether the obstacle on show is this worker's to take down.
    has_obstacle: bool,
}

impl Worker {
    pub fn new(context: Arc<TaskContext>, topology: Topology, events: Sender<WorkerEvent>) -> Result<Self> {
        Ok(Self {
            inputs: (0..topology.topics.len())
                .map(|topic| Input::new(&context, &topology, topic))
                .collect::<Result<_>>()?,
            context,
            events,
            topology,
            unrestored: BTreeSet::new(),
            shards: BTreeMap::new(),
            leaving: Vec::new(),
            audit: None,
            retry_at: Instant::now(),
            rejections: Rejections::default(),
            starting: RecurringFault::default(),
            saving: RecurringFault::default(),
            spilling: RecurringFault::default(),
            has_obstacle: false,
        })
    }

    /// Runs until the commands end.
    pub fn run(mut self, commands: &Receiver<Command>) -> Result<()> {
        let (mut ticked, mut tidied) = (Instant::now(), Instant::now());
        loop {
            let mut commanded = false;
            loop {
                match commands.try_recv() {
                    Ok(command) => self.handle(command)?,
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return Ok(()),
                }
                commanded = true;
            }
            let mut busy = false;
            for input in &mut self.inputs {
                busy |= input.read(&mut self.shards, &mut self.rejections);
            }
            if busy && !commanded && ticked.elapsed() < TICK {
                continue;
            }
            self.shards.values_mut().try_for_each(Shard::tend_disk)?;
            let (shown, became_ready) = self.tick();
            if commanded || became_ready || !self.leaving.is_empty() || tidied.elapsed() >= HOUSEKEEPING {
                self.housekeeping()?;
                tidied = Instant::now();
            } else if self.is_writing() {
                self.save_shards();
            }
            ticked = Instant::now();
            if !busy && !self.is_writing() {
                std::thread::park_timeout(if shown && self.leaving.is_empty() {
                    until_next_housekeeping()
                } else {
                    TICK / 2
                });
            }
        }
    }

    fn handle(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Topology(topology) => {
                if let Some(cause) =
                    self.shards.values().find_map(|shard| resume::foreign(&shard.counter.progress, &topology))
                {
                    return Err(Archive::new(self.context.store.clone(), None).unusable(cause, resume::FOREIGN_FIX));
                }
                self.shards.values_mut().for_each(|shard| resume::learn_ids(&mut shard.counter.progress, &topology));
                self.topology = topology;
            }
            Command::Own(number) => drop(self.unrestored.insert(number)),
            Command::Release(number) => {
                self.unrestored.remove(&number);
                let Some(mut shard) = self.shards.remove(&number) else {
                    self.events.send(WorkerEvent::Released(number)).ok();
                    return Ok(());
                };
                self.inputs
                    .iter_mut()
                    .enumerate()
                    .try_for_each(|(topic, input)| shard.stop(topic, &mut input.reader))?;
                self.leaving.push((number, shard, false));
            }
            Command::Audit(audit) => {
                self.audit = Some(audit);
                self.apply_audit();
            }
        }
        Ok(())
    }

    fn apply_audit(&mut self) {
        let Some(audit) = &self.audit else { return };
        let misplaced = audit
            .finds_misplaced(self.shards.iter_mut().map(|(&number, shard)| (number as i32, &mut shard.counter.engine)));
        for shard in self.shards.values_mut() {
            shard.learn_from(audit);
            if misplaced {
                shard.counter.progress.misplaced_at = Some(shard.counter.now());
            }
        }
    }

    /// Whether every shard's counts are on show, and whether one has just caught up.
    fn tick(&mut self) -> (bool, bool) {
        let (task, silent_for) = (self.context.task(), self.context.kafka_silent_for());
        let (mut shown, mut became_ready) = (true, false);
        for (number, shard) in &mut self.shards {
            shown &= shard.tick(silent_for);
            if shard.becomes_ready() {
                tracing::info!(task = task.name, shard = number, "caught up");
                self.audit.iter().for_each(|audit| shard.learn_from(audit));
                became_ready = true;
            }
        }
        // Not for each shard, since it looks in all of them.
        if became_ready && self.shards.values().all(Shard::is_ready) {
            self.apply_audit();
        }
        (shown, became_ready)
    }

    fn housekeeping(&mut self) -> Result<()> {
        let context = self.context.clone();
        self.report_disks()?;
        if self.retry_at <= Instant::now() {
            match self.start_shards() {
                Ok(()) => self.starting.clear(&context.task().name, "started after all"),
                Err(error) if error.is::<UnusableState>() => return Err(error),
                Err(error) => {
                    self.starting.report(&context.task().name, format!("{error:#}"));
                    self.retry_at = Instant::now() + RETRY;
                }
            }
        }
        let readers: Vec<&Reader> = self.inputs.iter().map(|input| &input.reader).collect();
        let heard_at = host_time().uptime.saturating_sub(context.kafka_silent_for());
        for shard in self.shards.values_mut() {
            shard.observe_ends(&readers, heard_at);
            shard.tidy();
        }
        context.budgets.steer_allocator();
        self.show_status();
        self.save_shards();
        Ok(())
    }

    /// A shard whose disk has failed for good is dropped unsaved, and restored.
    fn report_disks(&mut self) -> Result<()> {
        let name = &self.context.task().name;
        match self.shards.values().find_map(Shard::disk_fault) {
            Some(fault) => self.spilling.report(name, fault),
            None => self.spilling.clear(name, "ids are on disk again"),
        }
        let is_broken = |shard: &Shard| shard.counter.engine.disk_fault().is_some_and(|fault| fault.is_lasting);
        for (number, mut shard) in self.shards.extract_if(.., |_, shard| is_broken(shard)) {
            if let Some(DiskError::Lost { file, .. }) = shard.counter.engine.disk_fault().map(|fault| &fault.error) {
                self.context.lost_files.lock().push(file.clone());
            }
            tracing::error!(
                task = name,
                shard = number,
                "going back to a checkpoint, since its ids on disk cannot be used"
            );
            self.inputs.iter_mut().enumerate().try_for_each(|(topic, input)| shard.stop(topic, &mut input.reader))?;
            self.context.monitor.status.lock().shards.entry(number).and_modify(|status| *status = None);
            self.unrestored.insert(number);
        }
        Ok(())
    }

    /// Breaks off between long restores, so that shards that are running are not held up.
    fn start_shards(&mut self) -> Result<()> {
        let (topology, began) = (&self.topology, Instant::now());
        // A shard that is still being saved here must not be restored from an older checkpoint.
        while let Some(&number) =
            self.unrestored.iter().find(|&number| self.leaving.iter().all(|(leaving, ..)| leaving != number))
        {
            let readers: Vec<&Reader> = self.inputs.iter().map(|input| &input.reader).collect();
            let mut shard = Shard::restore(&self.context, number, topology, &readers)
                .inspect_err(|_| self.context.monitor.status.lock().checkpoint_failures += 1)?;
            self.audit.iter().for_each(|audit| shard.learn_from(audit));
            self.shards.insert(number, shard);
            self.unrestored.remove(&number);
            if began.elapsed() > RETRY {
                break;
            }
        }
        // A shard has to know when the whole topic began before it counts any silence.
        if self.audit.is_none() && audit::is_needed(self.context.task()) {
            return Ok(());
        }
        for (topic, input) in self.inputs.iter_mut().enumerate() {
            // All are located first, since a look-up waits behind any fetch that is under way.
            let locate = |shard: &mut Shard| shard.locate(topic, &input.reader, topology.topics[topic].partitions);
            let located = self.shards.values_mut().map(locate).collect::<Result<Vec<_>>>()?;
            for (shard, partitions) in self.shards.values_mut().zip(located) {
                shard.start(topic, &mut input.reader, &partitions)?;
            }
        }
        Ok(())
    }

    fn is_writing(&self) -> bool {
        self.shards.values().chain(self.leaving.iter().map(|(_, shard, _)| shard)).any(|shard| shard.saver.is_writing())
    }

    fn save_shards(&mut self) {
        let (name, mut outcomes) = (&self.context.task().name, Vec::new());
        for shard in self.shards.values_mut() {
            outcomes.extend(shard.saver.proceed(&mut shard.counter.engine));
        }
        // One shard writes at a time, so that their pauses do not add up.
        let (may_begin, shards) = (!self.is_writing(), self.shards.len() as u32);
        let due = self.shards.values_mut().filter_map(|shard| {
            shard
                .saver
                .is_due(&shard.counter.progress, &shard.counter.engine, shard.is_ready(), shards)
                .then_some(shard)
        });
        if let Some(shard) = due.min_by_key(|shard| shard.saver.tried_at).filter(|_| may_begin) {
            outcomes.extend(shard.saver.begin(&shard.counter.progress, &mut shard.counter.engine).err().map(Err));
        }
        let mut released = Vec::new();
        self.leaving.retain_mut(|(number, shard, tried)| {
            outcomes.extend(shard.saver.proceed(&mut shard.counter.engine));
            if !shard.saver.is_busy()
                && !std::mem::replace(tried, true)
                && !shard.saver.is_saved(&shard.counter.progress)
            {
                outcomes.extend(shard.saver.begin(&shard.counter.progress, &mut shard.counter.engine).err().map(Err));
            }
            released.extend((!shard.saver.is_busy()).then_some(WorkerEvent::Released(*number)));
            shard.saver.is_busy()
        });
        for outcome in outcomes {
            match outcome {
                Ok(offsets) => {
                    self.saving.clear(name, "checkpoints are being written again");
                    self.events.send(WorkerEvent::Saved(offsets)).ok();
                }
                Err(error) => {
                    self.saving.report(name, format!("{error:#}"));
                    self.context.monitor.status.lock().checkpoint_failures += 1;
                }
            }
        }
        released.into_iter().for_each(|events| drop(self.events.send(events)));
    }

    fn show_status(&mut self) {
        let shards: Vec<_> = self.shards.iter_mut().map(|(&number, shard)| (number, shard.status())).collect();
        let fault = self.starting.message().or_else(|| self.inputs.iter().find_map(Input::obstacle));

        let mut status = self.context.monitor.status.lock();
        for (number, shard) in shards {
            // The supervisor decides what is owned; a shard that it has taken away stays away.
            status.shards.entry(number).and_modify(|owned| *owned = Some(shard));
        }
        if fault.is_some() || self.has_obstacle {
            self.has_obstacle = fault.is_some();
            status.worker_obstacle = fault;
        }
        self.rejections.move_to(&mut status);
    }
}

/// Lined up with the wall clock, so that a new second shows at once.
fn until_next_housekeeping() -> Duration {
    let into_second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos();
    HOUSEKEEPING - Duration::from_nanos(u64::from(into_second) % HOUSEKEEPING.as_nanos() as u64)
}
