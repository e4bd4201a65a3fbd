//! Finds the whole checkpoint that is furthest along, and loads it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::Archive;
use super::format::{self, Header, Opened, ReadError};
use super::name::FileName;
use super::store::io_error;
use crate::engine::{DiskError, Engine, Rules};
use crate::progress::Progress;

/// The rules that came with format 1 cannot tell that they are out of date.
const FORMAT_1_STEP: &str = "this state is from streameval 0.1.0, whose Prometheus rules raise no model alert with this version. Replace them and the dashboards with those of this version; CHANGELOG.md has the steps";
const NEWER_FIX: &str = "Run the newer version that wrote it";

/// What to do with a checkpoint, going by its header.
pub enum Compatibility {
    Restore,
    /// It holds nothing worth keeping.
    Ignore,
    Refuse {
        cause: String,
        fix: &'static str,
    },
}

pub enum Restored {
    State(Box<(Progress, Engine)>),
    Nothing,
    /// There are checkpoints, but each needs a file that is lost. Starting afresh would delete the rest.
    Incomplete {
        cause: String,
        has_imports: bool,
    },
}

impl Restored {
    pub const INCOMPLETE_FIX: &str = "Put that file back from a backup";
}

impl Archive {
    /// Fails where `restore` would refuse the newest checkpoint, but reads only its header.
    pub fn check(&self, judge: impl Fn(&Header) -> Compatibility) -> Result<()> {
        let Some(newest) = self.checkpoints(&self.list()?)?.into_iter().next() else { return Ok(()) };
        let header = format::open(self.store.open(&newest.to_string())?).and_then(|mut opened| opened.read_header());
        match header.map(|header| judge(&header)) {
            Ok(Compatibility::Refuse { cause, fix }) => Err(self.unusable(cause, fix)),
            Err(newer @ ReadError::Newer(_)) => Err(self.unusable(newer.to_string(), NEWER_FIX)),
            _ => Ok(()),
        }
    }

    /// Errors other than `Unfit` may pass. The `damaged` files have been found so while in use, and
    /// `on_lost` is told why each checkpoint is passed over.
    pub fn restore(
        &mut self,
        (rules, memory_bytes): (&Arc<Rules>, usize),
        damaged: &[String],
        judge: impl Fn(&Header) -> Compatibility,
        mut on_lost: impl FnMut(&DiskError),
    ) -> Result<Restored> {
        let listed = self.list()?;
        listed.iter().filter_map(|name| FileName::parse(name)).for_each(|name| self.files.succeed(name.owner));
        let (names, mut fallback) = (self.checkpoints(&listed)?, Restored::Nothing);
        for name in &names {
            let file = name.to_string();
            let input = self.store.open(&file).with_context(|| self.unreadable())?;
            let (header, opened) = match format::open(input).and_then(|mut opened| Ok((opened.read_header()?, opened)))
            {
                Ok(read) => read,
                Err(ReadError::Damaged) => {
                    on_lost(&DiskError::damaged(&file));
                    continue;
                }
                Err(newer @ ReadError::Newer(_)) => return Err(self.unusable(newer.to_string(), NEWER_FIX)),
                Err(ReadError::Io(error)) => return Err(anyhow!(error).context(self.unreadable())),
            };
            match judge(&header) {
                Compatibility::Restore if opened.version == 1 => tracing::warn!("{FORMAT_1_STEP}"),
                Compatibility::Restore => {}
                Compatibility::Ignore => continue,
                Compatibility::Refuse { cause, fix } => return Err(self.unusable(cause, fix)),
            }
            let (needs, has_imports) = (opened.needs.clone(), header.engine.has_imports());
            let engine = match needs.files().find(|file| damaged.contains(file)) {
                Some(file) => Err(DiskError::damaged(file)),
                None => self.row_files(&file, opened).and_then(|mut rows| {
                    Engine::restore(rules.clone(), header.engine, &mut rows, self.files.clone(), memory_bytes)
                }),
            };
            match engine {
                Ok(engine) => {
                    self.files.start_downloads()?;
                    // Their size is not known, and at most twice that of the rows.
                    self.chain_bytes = Some(engine.row_bytes());
                    self.trusted = Some((name.clone(), needs));
                    return Ok(Restored::State(Box::new((header.progress, engine))));
                }
                Err(ref error @ DiskError::Lost { file: ref lost, .. }) => {
                    ensure!(self.checkpoints(&self.list()?)? == names, "the last owner has stored a newer checkpoint");
                    on_lost(error);
                    if *lost != file {
                        fallback = Restored::Incomplete { cause: error.to_string(), has_imports };
                    }
                }
                Err(error) => return Err(anyhow!(error).context(self.unreadable())),
            }
        }
        Ok(fallback)
    }

    fn row_files(&self, checkpoint: &str, opened: Opened) -> Result<Vec<(String, format::Reader)>, DiskError> {
        if opened.needs.row_files.is_empty() {
            return Ok(vec![(checkpoint.into(), opened.input)]);
        }
        let open = |name: String| match self.store.open(&name) {
            Ok(input) => Ok((name, format::reader(input))),
            Err(error) => Err(DiskError::reading(&name, io_error(error))),
        };
        opened.needs.row_files.into_iter().map(open).collect()
    }
}
