// Batches are ingested as finished files, which passes by the log and the memtable.

#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_writer.h>

#include <cstring>
#include <iostream>

using namespace rocksdb;

struct Row {
    char key[11];
    char value[10];
};

constexpr size_t GROUP = 32;

// Universal compaction rewrites a row least often, and few rows are replaced, so it need not merge to win space back.
// Filters and indexes stay in memory, beside the cache.
constexpr char SETTINGS[] =
    "create_if_missing=true; compression=kLZ4Compression;"
    "compaction_style=kCompactionStyleUniversal; level0_file_num_compaction_trigger=8;"
    "compaction_options_universal={max_size_amplification_percent=10000};"
    "target_file_size_base=64M;"
    "block_based_table_factory={filter_policy=bloomfilter:10; block_cache=8M};";

static void check(const Status& status) {
    if (!status.ok()) {
        std::cerr << status.ToString() << '\n';
        std::abort();
    }
}

extern "C" DB* cold_open(const char* folder) {
    Options options;
    check(GetOptionsFromString(Options(), SETTINGS, &options));
    std::unique_ptr<DB> db;
    check(DB::Open(options, folder, &db));
    return db.release();
}

extern "C" void cold_get(DB* db, const Row* rows, size_t count, char (*values)[sizeof(Row::value)], bool* held) {
    Slice keys[GROUP];
    PinnableSlice found[GROUP];
    Status statuses[GROUP];
    for (size_t i = 0; i < count; i++) keys[i] = Slice(rows[i].key, sizeof(Row::key));
    ReadOptions options;
    // Keys are uniform, so a block is seldom wanted again while it is cached.
    options.fill_cache = false;
    db->MultiGet(options, db->DefaultColumnFamily(), count, keys, found, statuses, /*sorted_input=*/true);
    for (size_t i = 0; i < count; i++) {
        held[i] = !statuses[i].IsNotFound();
        if (held[i]) {
            check(statuses[i]);
            std::memcpy(values[i], found[i].data(), sizeof(Row::value));
        }
    }
}

extern "C" void cold_load(DB* db, const Row* rows, size_t count) {
    std::string path = db->GetName() + "/batch";
    SstFileWriter writer(EnvOptions(), db->GetOptions(), nullptr, /*invalidate_page_cache=*/false);
    check(writer.Open(path));
    for (size_t i = 0; i < count; i++) {
        check(writer.Put(Slice(rows[i].key, sizeof(Row::key)), Slice(rows[i].value, sizeof(Row::value))));
    }
    check(writer.Finish());
    IngestExternalFileOptions options;
    options.move_files = true;
    check(db->IngestExternalFile({path}, options));
    check(db->WaitForCompact(WaitForCompactOptions()));
}

extern "C" void cold_close(DB* db) { delete db; }
