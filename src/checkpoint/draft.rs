//! Writes a checkpoint: a header, the rows that have changed, and the runs that are not stored yet.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Archive;
use super::files::StoredFile;
use super::format::{self, Header, Needs, Writer};
use super::name::{Name, now_micros};
use crate::engine::{DiskFile, Engine, SavedRows};
use crate::progress::Progress;

/// All rows are written again once their changes fill this many files, or outweigh them.
const MAX_ROW_FILES: usize = 64;

/// A checkpoint on its way to local disk, and from there to the store.
pub struct Draft {
    archive: Archive,
    name: Name,
    needs: Needs,
    /// Held, so that a merge cannot delete them meanwhile.
    runs: Vec<Arc<StoredFile>>,
    rows: SavedRows,
    /// The checkpoint, and then its own file of rows if it has one. The rows go to the last.
    outputs: Vec<(String, Writer<File>)>,
    chain_bytes: usize,
}

impl Archive {
    /// Begins a checkpoint of the state as it is now. Unless it is committed, the next has all rows.
    pub fn draft(&mut self, progress: &Progress, engine: &mut Engine) -> Result<Draft> {
        // Later even if this machine's clock is behind that of the last owner.
        let written_micros = now_micros().max(self.trusted.as_ref().map_or(0, |(name, _)| name.written_micros + 1));
        let name = Name { partition: self.partition, offsets_passed: progress.offsets_passed, written_micros };
        let is_inline = engine.row_bytes() <= self.inline_bytes;
        let mut row_files = self.trusted.as_ref().map(|(_, needs)| needs.row_files.clone()).unwrap_or_default();
        let goes_on = |bytes: &usize| {
            !is_inline && (1..MAX_ROW_FILES).contains(&row_files.len()) && *bytes <= 2 * engine.row_bytes()
        };
        let chain_bytes = self.chain_bytes.take().filter(goes_on);
        if chain_bytes.is_none() {
            row_files.clear();
        }
        row_files.extend((!is_inline).then(|| self.files.new_name("rows")));

        let (saved, rows) = engine.save(chain_bytes.is_none()).with_context(|| self.unwritable())?;
        let needs = Needs { row_files, runs: saved.files().map(Into::into).collect() };
        let runs = needs.runs.iter().filter_map(|name| self.files.held(name)).collect();
        let mut draft = Draft {
            archive: self.clone(),
            name,
            needs,
            runs,
            rows,
            outputs: Vec::new(),
            chain_bytes: chain_bytes.unwrap_or(0),
        };
        match draft.begin(&Header { progress: progress.clone(), engine: saved }) {
            Ok(()) => Ok(draft),
            Err(error) => Err(draft.abandon(engine, error)),
        }
    }

    fn unwritable(&self) -> String {
        format!("cannot write a checkpoint to {}", self.store.location())
    }
}

impl Draft {
    fn begin(&mut self, header: &Header) -> Result<()> {
        let (store, name) = (&self.archive.store, self.name.to_string());
        self.outputs.push((name.clone(), format::begin(store.spool(&name)?, &self.needs, header)?));
        if let Some(name) = self.needs.row_files.last() {
            self.outputs.push((name.clone(), format::writer(store.spool(name)?)));
        }
        Ok(())
    }

    /// Writes a little more, and the engine may work between calls. True once all is written.
    pub fn proceed(&mut self, engine: &mut Engine) -> Result<bool> {
        let Some((rows, (_, out))) = self.rows.next(engine).zip(self.outputs.last_mut()) else { return Ok(true) };
        self.chain_bytes += rows.len();
        out.write_all(rows).map(|()| false).map_err(|error| self.abandon(engine, error.into()))
    }

    fn abandon(&mut self, engine: &mut Engine, error: anyhow::Error) -> anyhow::Error {
        while self.rows.next(engine).is_some() {}
        error.context(self.archive.unwritable())
    }

    /// Makes a draft that is all written durable. Returns the archive to save through next time.
    pub fn commit(mut self) -> Result<Archive> {
        self.store_all().with_context(|| self.archive.unwritable())?;
        if let Err(error) = self.archive.prune(&self.name, &self.needs) {
            tracing::warn!(location = self.archive.store.location(), "cannot delete old checkpoints: {error:#}");
        }
        let trusted = Some((self.name.clone(), self.needs.clone()));
        Ok(Archive { trusted, chain_bytes: Some(self.chain_bytes), ..self.archive.clone() })
    }

    /// The checkpoint comes last, so that one that is visible has all that it needs.
    fn store_all(&mut self) -> Result<()> {
        let store = &self.archive.store;
        if self.needs.row_files.len() > 1 || !self.runs.is_empty() {
            let listed = store.list()?;
            self.runs
                .iter()
                .filter(|run| !listed.iter().any(|name| name == run.name()))
                .try_for_each(|run| run.commit())?;
            for name in self.needs.row_files.iter().rev().skip(1) {
                ensure!(listed.contains(name), "the file {name} is missing, so the next checkpoint will hold all rows");
            }
        }
        while let Some((name, out)) = self.outputs.pop() {
            store.commit(&name, format::finish(out)?)?;
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.needs
            .row_files
            .last()
            .into_iter()
            .chain([&self.name.to_string()])
            .for_each(|name| self.archive.store.discard(name));
    }
}
