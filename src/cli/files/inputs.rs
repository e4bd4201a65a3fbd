//! The files that the command's paths stand for.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use crate::config::{Field, Source, Task};
use crate::decode::file::{InputFormat, Outcomes, Request, fields_found};
use crate::engine::Part;

/// What Hive and Spark call a partition whose value is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file itself, or the files in and below a folder by their names, less markers such as `_SUCCESS`.
pub fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_data =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '_']);
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data) {
        let entry = entry.with_context(|| format!("cannot list {}", path.display()))?;
        if entry.file_type().is_file() && entry.metadata()?.len() > 0 {
            files.push(entry.into_path());
        }
    }
    ensure!(!files.is_empty(), "the folder {} holds no file", path.display());
    Ok(files)
}

/// The source for one file. A warehouse leaves out the columns that are in its folders' names, as in `model=gbm`.
pub fn with_partitions(source: &Source, file: &Path) -> Source {
    let folders = file.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    let mut source = source.clone();
    for (column, value) in folders {
        let value = percent_decode_str(if value == NULL_PARTITION { "" } else { value }).decode_utf8_lossy();
        let conditions = [&mut source.conditions, &mut source.unobservable, &mut source.retract].into_iter().flatten();
        for field in source.fields.iter_mut().map(|(_, field)| field).chain(conditions.map(|(field, _)| field)) {
            if matches!(field, Field::Path(path) if path.eq_ignore_ascii_case(column)) {
                *field = Field::Constant(value.to_string());
            }
        }
    }
    source
}

/// How many of the paths at the start hold predictions. A shell's `day-*.csv` gives several. They have the same
/// of the task's fields as the first, and among those one that only predictions have.
pub fn count_predictions(paths: &[&PathBuf], task: &Task, format: Option<InputFormat>) -> usize {
    let sources = Vec::from_iter(task.sources());
    let request = Request { task, sources: &sources, outcomes: Outcomes::Either, format };
    let fields = |path: &Path| {
        // Looking into a pipe would use it up.
        let first = files_of(path).ok()?.into_iter().next().filter(|first| first.is_file())?;
        fields_found(File::open(first).ok()?, &request).ok()
    };
    let is_telling = |(part, field): &(Part, Field)| {
        matches!(part, Part::Prediction | Part::Score | Part::Scores | Part::Each)
            && task.outcomes.iter().flat_map(|source| &source.fields).all(|(_, other)| other != field)
    };
    let first = paths.get(1).and_then(|_| fields(paths[0])).filter(|first| first.iter().any(is_telling));
    1 + paths[1..].iter().take_while(|path| first.is_some() && fields(path) == first).count()
}
