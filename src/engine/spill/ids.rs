//! Runs of ids. Each table of the join has a part, sorted by the ids' hashes.
//!
//! An id's rows always move together. So the newest run that holds an id has all of it, and shadows the others.

use super::disk::DiskError;
use super::filter::Probe;
use super::run::Run;
use crate::engine::row::{Row, WideRow};

pub const EXTENSION: &str = "ids";

impl Run {
    /// Appends the rows that the run has of an id.
    #[inline]
    pub fn find(
        &self,
        (table, id, probe): (usize, &Row, &Probe),
        buffer: &mut Vec<u8>,
        rows: &mut Vec<WideRow>,
    ) -> Result<(), DiskError> {
        let Some(part) = self.part(table).filter(|part| part.filter.may_hold(probe)) else { return Ok(()) };
        let after = part.blocks_up_to(id.id_low);
        self.read_blocks(part, after.saturating_sub(1)..after, buffer, |block| {
            let matches = (block.first_from(id.id_low)..block.len).take_while(|&record| block.key(record) == id.id_low);
            let found = matches.map(|record| self.decode::<WideRow>(&block.record(record)));
            rows.extend(found.filter(|found| found.id() == id.id()));
        })
    }

    /// `pending` are, by stream, the ids' events that have no partner.
    pub fn append_ids(&mut self, table: usize, rows: &[WideRow], pending: [i64; 2]) -> Result<(), DiskError> {
        self.append(table, rows)?;
        self.entry.contents.pending.iter_mut().zip(pending).for_each(|(sum, events)| *sum += events);
        Ok(())
    }

    /// Appends all its rows of a table.
    pub fn read_table(&self, table: usize, rows: &mut Vec<WideRow>) -> Result<(), DiskError> {
        self.part(table).map_or(Ok(()), |part| self.read(part, 0..part.fences.len(), rows))
    }
}

/// Drops the rows of ids that one of the `newer` runs holds too. Returns how many ids those were.
pub fn drop_shadowed(rows: &mut Vec<WideRow>, table: usize, newer: &[Run]) -> Result<u64, DiskError> {
    let mut shadowed = 0;
    for run in newer {
        let Some(part) = run.part(table) else { continue };
        // The rows are sorted, so each block is read at most once.
        let (mut loaded, mut block, mut kept) = (0, Vec::<WideRow>::new(), Vec::with_capacity(rows.len()));
        for id_rows in rows.chunk_by(|one, next| one.id() == next.id()) {
            let id = &id_rows[0].row;
            if part.filter.may_hold(&Probe::new(id.id_low)) {
                let after = part.blocks_up_to(id.id_low);
                if std::mem::replace(&mut loaded, after) != after {
                    block.clear();
                    run.read(part, after - 1..after, &mut block)?;
                }
                if block.binary_search_by_key(&id.id(), WideRow::id).is_ok() {
                    shadowed += 1;
                    continue;
                }
            }
            kept.extend_from_slice(id_rows);
        }
        *rows = kept;
    }
    Ok(shadowed)
}
