//! Parquet. Only the columns that a path needs are read, a batch of rows at a time.

mod leaf;
mod schema;
mod values;

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Context, Result, anyhow, ensure};
use leaf::Leaf;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::columns::Columns;
use super::{Contents, LineSink, Request};
use crate::decode::walk::Pick;

const BATCH_ROWS: usize = 512;
const DAMAGED: &str = "this is a damaged Parquet file, or none";

/// The library panics on some kinds of damage.
fn guarded<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| anyhow!(DAMAGED))?;
    result.context(DAMAGED)
}

fn open(file: File) -> Result<(SerializedFileReader<File>, Columns)> {
    let reader = guarded(|| SerializedFileReader::new(file))?;
    let names =
        reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name().into()).collect();
    Ok((reader, Columns(names)))
}

pub fn columns(file: File) -> Result<Columns> {
    Ok(open(file)?.1)
}

/// A row's number stands for its line.
pub fn read(file: File, request: &Request, sink: &mut impl LineSink) -> Result<Contents> {
    let (reader, columns) = open(file)?;
    let (mut extractor, tree, contents) = columns.plan(request)?;
    let (root, schema, mut number) = (Pick::root(&tree), reader.metadata().file_metadata().schema_descr(), 0);
    let mut chains = schema::chains(schema.root_schema())?;
    chains.retain(|chain| chain.may_be_wanted(root));
    ensure!(
        !chains.is_empty(),
        "no column has any of the task's fields; the columns are {}",
        contents.fields.join(", ")
    );
    for group in 0..reader.num_row_groups() {
        let group = guarded(|| reader.get_row_group(group))?;
        let mut leaves = guarded(|| {
            chains.iter().map(|chain| Leaf::new(chain, root, &*group, schema)).collect::<Result<Vec<_>, _>>()
        })?;
        loop {
            let rows = guarded(|| leaves.iter_mut().map(|leaf| leaf.fill(BATCH_ROWS)).collect::<Result<Vec<_>, _>>())?;
            ensure!(rows.iter().all(|&own| own == rows[0]), DAMAGED);
            if rows[0] == 0 {
                break;
            }
            for _ in 0..rows[0] {
                number += 1;
                sink.at_line(number)?;
                let values = &mut extractor.wanted.values;
                values.clear();
                leaves.iter_mut().try_for_each(|leaf| leaf.next_row(values)).context(DAMAGED)?;
                values.sort_lists();
                extractor.emit(&(), None, sink);
            }
        }
    }
    extractor.finish(sink);
    Ok(contents)
}
