//! A sorted file for each batch, never merged. Pages are plain and uncompressed, so a lookup finds one through the
//! page index and reads its values where they lie, without setting up the crate's reader.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeBinaryArray, RecordBatch, UInt64Array};
use parquet::arrow::ArrowWriter;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use xxhash_rust::xxh64::xxh64;

use crate::{Row, Store, Value};

/// A filter's size is a power of two. With this many rows it has 10.5 bits for each.
const GROUP_ROWS: usize = 200_000;
const PAGE_ROWS: usize = 250;
/// The first column has eight bytes of the key, and the second has the other three and the value.
const REST: usize = 13;

pub struct Parquet {
    folder: PathBuf,
    files: Vec<(File, Vec<Group>)>,
}

struct Group {
    filter: Sbbf,
    rows: usize,
    /// The highest prefix in each page.
    lasts: Vec<u64>,
    /// Where each page of the two columns ends.
    ends: [Vec<u64>; 2],
}

fn read_groups(path: &Path) -> (File, Vec<Group>) {
    let file = File::open(path).unwrap();
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
    let metadata = reader.parse_and_finish(&file).unwrap();
    let groups = metadata.row_groups().iter().enumerate().map(|(number, group)| {
        let index = metadata.page_index_for_row_group(number);
        let Some(ColumnIndexMetaData::INT64(prefixes)) = index.column_index(0) else { panic!("no page index") };
        let end = |page: &PageLocation| page.offset as u64 + page.compressed_page_size as u64;
        Group {
            filter: Sbbf::read_from_column_chunk(group.column(0), &file).unwrap().unwrap(),
            rows: group.num_rows() as usize,
            lasts: prefixes.max_values().iter().map(|&last| last as u64).collect(),
            ends: [0, 1].map(|column| index.page_locations(column).unwrap().iter().map(end).collect()),
        }
    });
    let groups = groups.collect();
    (file, groups)
}

impl Group {
    fn get(&self, file: &File, rows: &[Row], hashes: &[u64], found: &mut [Option<Value>]) {
        let (mut loaded, mut prefixes, mut rest) = (None, [[0; 8]; PAGE_ROWS], [0; REST]);
        for index in self.filter.check_hashes(hashes).set_indices() {
            if found[index].is_some() {
                continue;
            }
            let prefix = rows[index].prefix();
            let page = self.lasts.partition_point(|&last| last < prefix);
            let count = PAGE_ROWS.min(self.rows - page * PAGE_ROWS);
            if loaded.replace(page) != Some(page) {
                let start = self.ends[0][page] - count as u64 * 8;
                file.read_exact_at(prefixes[..count].as_flattened_mut(), start).unwrap();
            }
            // Two keys with one prefix could hide each other, which the check of the answers would show.
            if let Ok(place) = prefixes[..count].binary_search_by_key(&prefix, |bytes| u64::from_le_bytes(*bytes)) {
                file.read_exact_at(&mut rest, self.ends[1][page] - ((count - place) * REST) as u64).unwrap();
                found[index] = (rest[..3] == rows[index].key[8..]).then(|| *rest.last_chunk().unwrap());
            }
        }
    }
}

fn columns(rows: &[Row]) -> RecordBatch {
    let mut rests = Vec::with_capacity(rows.len() * REST);
    for row in rows {
        rests.extend_from_slice(&row.key[8..]);
        rests.extend_from_slice(&row.value);
    }
    let prefixes: ArrayRef = Arc::new(UInt64Array::from_iter_values(rows.iter().map(Row::prefix)));
    let rests: ArrayRef = Arc::new(FixedSizeBinaryArray::new(REST as i32, rests.into(), None));
    RecordBatch::try_from_iter_with_nullable([("prefix", prefixes, false), ("rest", rests, false)]).unwrap()
}

impl Store for Parquet {
    fn open(folder: &Path) -> Self {
        let paths = (0..folder.read_dir().unwrap().count()).map(|number| folder.join(number.to_string()));
        Self { folder: folder.into(), files: paths.map(|path| read_groups(&path)).collect() }
    }

    fn get(&self, rows: &[Row], found: &mut [Option<Value>]) {
        // In pieces, so that the hashes stay in the processor's cache from one file to the next.
        for (rows, found) in rows.chunks(32_768).zip(found.chunks_mut(32_768)) {
            let hashes: Vec<u64> = rows.iter().map(|row| xxh64(&row.prefix().to_le_bytes(), 0)).collect();
            for (file, groups) in self.files.iter().rev() {
                let mut from = 0;
                for group in groups {
                    let to = rows.partition_point(|row| row.prefix() <= *group.lasts.last().unwrap());
                    group.get(file, &rows[from..to], &hashes[from..to], &mut found[from..to]);
                    from = to;
                }
            }
        }
    }

    fn load(&mut self, rows: &[Row]) {
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_write_batch_size(PAGE_ROWS)
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_column_statistics_enabled("rest".into(), EnabledStatistics::None)
            .set_column_bloom_filter_fpp("prefix".into(), 0.01)
            .set_column_bloom_filter_max_ndv("prefix".into(), GROUP_ROWS as u64);
        let path = self.folder.join(self.files.len().to_string());
        let file = File::create(&path).unwrap();
        let mut writer = ArrowWriter::try_new(&file, columns(&[]).schema(), Some(properties.build())).unwrap();
        rows.chunks(GROUP_ROWS).for_each(|rows| writer.write(&columns(rows)).unwrap());
        writer.close().unwrap();
        file.sync_all().unwrap();
        self.files.push(read_groups(&path));
    }
}
