//! Ingestion passes by the journal and the memtable. Compaction is leveled, as by default.

use std::path::Path;
use std::time::Duration;

use fjall::config::{
    BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry, PartitioningPolicy, PinningPolicy,
};
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions};

use crate::{Row, Store, Value};

pub struct Fjall {
    ids: Keyspace,
    database: Database,
}

impl Store for Fjall {
    fn open(folder: &Path) -> Self {
        // The filters and indexes of freshly ingested tables are never pinned, so the cache must hold them.
        // It has four shards a core, and a filter too large for its shard is read again for every key.
        let cache_bytes = std::thread::available_parallelism().unwrap().get() as u64 * (24 << 20);
        let database = Database::builder(folder).cache_size(cache_bytes).worker_threads(1).open().unwrap();
        let options = || {
            KeyspaceCreateOptions::default()
                .filter_policy(FilterPolicy::all(FilterPolicyEntry::Bloom(BloomConstructionPolicy::BitsPerKey(10.0))))
                .filter_block_pinning_policy(PinningPolicy::all(true))
                .index_block_pinning_policy(PinningPolicy::all(true))
                .filter_block_partitioning_policy(PartitioningPolicy::all(false))
                .index_block_partitioning_policy(PartitioningPolicy::all(false))
                .data_block_compression_policy(CompressionPolicy::all(CompressionType::None))
        };
        Self { ids: database.keyspace("ids", options).unwrap(), database }
    }

    fn get(&self, rows: &[Row], found: &mut [Option<Value>]) {
        for (row, found) in rows.iter().zip(found) {
            *found = self.ids.get(row.key).unwrap().map(|value| value[..].try_into().unwrap());
        }
    }

    fn load(&mut self, rows: &[Row]) {
        let mut ingestion = self.ids.start_ingestion().unwrap();
        rows.iter().for_each(|row| ingestion.write(row.key, row.value).unwrap());
        ingestion.finish().unwrap();
        // There is no call that waits for compactions.
        loop {
            let completed = self.database.compactions_completed();
            std::thread::sleep(Duration::from_millis(100));
            if self.database.active_compactions() == 0 && self.database.compactions_completed() == completed {
                break;
            }
        }
    }
}
