//! The configuration, turned once into validated types. Every error names its key and a fix.

mod classes;
mod connections;
mod field;
mod keys;
mod load;
mod outcomes;
mod raw;
mod source;
mod task;
mod times;
mod value;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
pub use connections::{Kafka, Registry};
pub use field::{Field, Step, steps};
pub use load::Override;
pub use source::{Conditions, Format, Source, key_of};
pub use task::{Acceptance, ScoreOf, Task};
pub use times::{TimeFormat, Times};
pub use value::{Secret, duration};

use crate::engine::{MAX_NAME_BYTES, Stream};

pub const DEFAULT_TASK: &str = "default";

#[derive(Clone, Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub state: String,
    pub checkpoint_interval: Duration,
    pub max_memory_bytes: usize,
    /// `None` leaves it to the free space.
    pub max_disk_bytes: Option<u64>,
    pub kafka: Kafka,
    pub registry: Option<Registry>,
    pub tasks: Vec<Task>,
    /// False where the default task stands in.
    pub has_own_tasks: bool,
}

impl Config {
    /// The file if there is one, overridden by the environment and then by `flags`.
    pub fn load(path: Option<&Path>, flags: &[Override]) -> Result<Self> {
        let read =
            |path| std::fs::read_to_string(path).with_context(|| format!("cannot read the configuration {path:?}"));
        let toml = path.map(read).transpose()?.unwrap_or_default();
        Self::parse(&toml, &[load::from_environment(), flags.to_vec()].concat()).context("bad configuration")
    }

    pub fn parse(toml: &str, overrides: &[Override]) -> Result<Self> {
        let mut raw = load::read(toml, overrides)?;
        let has_own_tasks = !raw.tasks.is_empty();
        if !has_own_tasks {
            raw.tasks.insert(DEFAULT_TASK.into(), raw::Task::default());
        }
        let task = |(name, task): (String, raw::Task)| {
            ensure!(
                (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control),
                "tasks.{name:?}: give the task a short, plain name"
            );
            Task::new(name.clone(), task).table(&format!("tasks.{name}"))
        };
        let state = raw.state.unwrap_or_else(|| "streameval-state".into());
        ensure!(!state.is_empty(), "state: name a folder, or an s3://, gs:// or az:// URL");
        Ok(Self {
            listen: listen(raw.listen.as_deref().unwrap_or("127.0.0.1:9464")).key("listen")?,
            state,
            has_own_tasks,
            checkpoint_interval: Duration::from_secs(
                value::duration(raw.checkpoint_interval.as_deref().unwrap_or("15s")).key("checkpoint_interval")?.into(),
            ),
            max_memory_bytes: max_memory(raw.max_memory).key("max_memory")?,
            max_disk_bytes: raw.max_disk.as_deref().map(size).transpose().key("max_disk")?,
            kafka: Kafka::new(raw.kafka).table("kafka")?,
            registry: raw.schema_registry.map(Registry::new).transpose().table("schema_registry")?,
            tasks: raw.tasks.into_iter().map(task).collect::<Result<_>>()?,
        })
    }

    /// The task of that name, or the only one.
    pub fn task(&self, name: Option<&str>) -> Result<&Task> {
        let names = self.tasks.iter().map(|task| task.name.as_str()).collect::<Vec<_>>().join(", ");
        match (name, self.tasks.as_slice()) {
            (None, [only]) => Ok(only),
            (None, _) => bail!("the configuration has several tasks; choose one of {names} with --task"),
            (Some(name), tasks) => tasks
                .iter()
                .find(|task| task.name == name)
                .with_context(|| format!("there is no task {name:?}; the tasks are {names}")),
        }
    }
}

impl Task {
    /// The table, or the list of tables, that configures one of the task's streams.
    pub fn key(&self, stream: Stream) -> String {
        format!("tasks.{}.{}", self.name, stream.name())
    }
}

/// The known name that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
    known.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).filter(|name| likeness(name) > 0.8)
}

fn listen(address: &str) -> Result<SocketAddr> {
    let found = address.to_socket_addrs().ok().and_then(|mut found| found.next());
    found.with_context(|| {
        format!(
            "{address:?} is not an address; write it like \"127.0.0.1:9464\", or \"0.0.0.0:9464\" for every interface"
        )
    })
}

fn max_memory(text: Option<String>) -> Result<usize> {
    let Some(text) = text else {
        let mut system = sysinfo::System::new()?;
        system.refresh_memory();
        let this = sysinfo::get_current_pid().map_err(|error| anyhow!(error))?;
        system.refresh_processes_specifics(
            sysinfo::ProcessesToUpdate::Some(&[this]),
            false,
            sysinfo::ProcessRefreshKind::nothing(),
        );
        let limits = system.process(this).and_then(sysinfo::Process::cgroup_limits).or_else(|| system.cgroup_limits());
        return Ok((limits.map_or(system.total_memory(), |limits| limits.total_memory) / 4 * 3) as usize);
    };
    Ok(size(&text)? as usize)
}

fn size(size: &str) -> Result<u64> {
    let bytes = size.parse::<ByteSize>().ok().filter(|&size| size >= ByteSize::mb(1));
    Ok(bytes
        .with_context(|| format!("{size:?} is not a size of 1MB or more; write it like \"512MiB\" or \"4GiB\""))?
        .as_u64())
}

/// Builds up the key at the start of an error.
trait Keyed<T> {
    fn key(self, key: &str) -> Result<T>;
    /// For errors that already start with a key of this table.
    fn table(self, table: &str) -> Result<T>;
}

impl<T> Keyed<T> for Result<T> {
    fn key(self, key: &str) -> Self {
        self.map_err(|error| anyhow!("{key}: {error:#}"))
    }

    fn table(self, table: &str) -> Self {
        self.map_err(|error| anyhow!("{table}.{error:#}"))
    }
}
