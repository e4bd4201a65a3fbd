import java.util.Collection;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.state.rocksdb.RocksDBOptionsFactory;
import org.rocksdb.ColumnFamilyOptions;
import org.rocksdb.DBOptions;
import org.rocksdb.HashLinkedListMemTableConfig;

/** The RocksDB backend, tuned for lookups of single keys, half of which find nothing. */
public final class Rocks implements RocksDBOptionsFactory {
    static Configuration settings(String folder, int parallelism) {
        return Configuration.fromMap(Map.ofEntries(
                Map.entry("state.backend.type", "rocksdb"),
                Map.entry("execution.checkpointing.incremental", "true"),
                Map.entry("state.backend.rocksdb.localdir", folder + "/local"),
                Map.entry("state.backend.rocksdb.options-factory", Rocks.class.getName()),
                // 256 MB of write buffers and cache in all. Filters and indexes stay in memory beside them.
                Map.entry("state.backend.rocksdb.memory.managed", "false"),
                Map.entry("state.backend.rocksdb.writebuffer.size", 112 / parallelism + "mb"),
                Map.entry("state.backend.rocksdb.writebuffer.count", "2"),
                Map.entry("state.backend.rocksdb.block.cache-size", 32 / parallelism + "mb"),
                Map.entry("state.backend.rocksdb.use-bloom-filter", "true"),
                Map.entry("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION"),
                Map.entry("taskmanager.memory.network.min", "16mb"),
                Map.entry("taskmanager.memory.network.max", "16mb")));
    }

    @Override
    public DBOptions createDBOptions(DBOptions options, Collection<AutoCloseable> toClose) {
        // Only the skip list allows it, and each database has one writer anyway.
        return options.setAllowConcurrentMemtableWrite(false);
    }

    @Override
    public ColumnFamilyOptions createColumnOptions(ColumnFamilyOptions options, Collection<AutoCloseable> toClose) {
        // The job never scans, so the write buffer can be a hash table, with the whole key as its prefix.
        return options.useCappedPrefixExtractor(64).setMemTableConfig(new HashLinkedListMemTableConfig().setBucketCount(1_000_000));
    }
}
