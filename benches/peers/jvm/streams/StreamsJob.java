import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.BloomFilter;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;

/**
 * StreamsJob memory|rocksdb|unlogged STATE_FOLDER BROKERS TOPICS...
 *
 * <p>The Processor API on co-partitioned topics: no repartitioning, one store, an entry deleted as
 * soon as it is matched. `unlogged` is `memory` without the changelog, so it survives no restart.
 */
public final class StreamsJob {
    public static void main(String[] arguments) throws Exception {
        Counts.measure((predictions, outcomes) -> run(arguments, predictions, outcomes), Arrays.copyOfRange(arguments, 3, 7));
    }

    private static void run(String[] arguments, String... topics) throws Exception {
        var supplier = arguments[0].equals("rocksdb") ? Stores.persistentKeyValueStore("waiting") : Stores.inMemoryKeyValueStore("waiting");
        var store = Stores.keyValueStoreBuilder(supplier, Serdes.ByteArray(), Serdes.ByteArray());
        Topology topology = new Topology()
                .addSource("events", new ByteArrayDeserializer(), new ByteArrayDeserializer(), topics)
                .addProcessor("join", Join::new, "events")
                .addStateStore(arguments[0].equals("unlogged") ? store.withLoggingDisabled() : store, "join");
        Properties settings = new Properties();
        settings.putAll(Map.of(
                "application.id", "streams-" + UUID.randomUUID(),
                "bootstrap.servers", arguments[2],
                "state.dir", arguments[1],
                "num.stream.threads", Runtime.getRuntime().availableProcessors(),
                "buffered.records.per.partition", 20_000,
                "consumer.max.poll.records", 10_000,
                "producer.batch.size", 262_144,
                "producer.compression.type", "lz4",
                "rocksdb.config.setter", PointLookups.class));
        long events = count(arguments[2], topics);
        try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
            streams.start();
            while (Counts.EVENTS.sum() < events) {
                if (streams.state().hasCompletedShutdown()) throw new IllegalStateException("the job has failed");
                Thread.sleep(50);
            }
        }
    }

    private static long count(String brokers, String[] topics) {
        try (var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", brokers), new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var partitions = Arrays.stream(topics).flatMap(topic -> consumer.partitionsFor(topic).stream());
            return consumer.endOffsets(partitions.map(info -> new TopicPartition(info.topic(), info.partition())).toList())
                    .values().stream().mapToLong(end -> end).sum();
        }
    }

    private static final class Join implements Processor<byte[], byte[], Void, Void> {
        private final Counts counts = new Counts();
        private KeyValueStore<byte[], byte[]> waiting;

        @Override
        public void init(ProcessorContext<Void, Void> context) {
            waiting = context.getStateStore("waiting");
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            Event event = Event.parse(record.value());
            byte[] partner = waiting.get(record.key());
            waiting.put(record.key(), partner == null ? pack(event) : null);
            if (partner != null) counts.add(event, unpack(partner));
            Counts.EVENTS.increment();
        }

        private static byte[] pack(Event event) {
            byte[] name = (event.model == null ? "" : event.model + "\n" + event.version).getBytes(StandardCharsets.UTF_8);
            return ByteBuffer.allocate(9 + name.length).putLong(event.timestamp).put((byte) event.label).put(name).array();
        }

        private static Event unpack(byte[] bytes) {
            Event event = new Event();
            event.timestamp = ByteBuffer.wrap(bytes).getLong();
            event.label = bytes[8];
            if (bytes.length > 9) {
                String name = new String(bytes, 9, bytes.length - 9, StandardCharsets.UTF_8);
                event.model = name.substring(0, name.indexOf('\n'));
                event.version = name.substring(event.model.length() + 1);
            }
            return event;
        }
    }

    public static final class PointLookups implements RocksDBConfigSetter {
        private final BloomFilter filter = new BloomFilter(10);

        @Override
        public void setConfig(String store, Options options, Map<String, Object> settings) {
            options.setTableFormatConfig(((BlockBasedTableConfig) options.tableFormatConfig()).setFilterPolicy(filter));
            options.setWriteBufferSize(64 << 20);
            options.setMemtablePrefixBloomSizeRatio(0.05);
            options.setMemtableWholeKeyFiltering(true);
            options.setCompressionType(CompressionType.NO_COMPRESSION);
        }

        @Override
        public void close(String store, Options options) {
            filter.close();
        }
    }
}
