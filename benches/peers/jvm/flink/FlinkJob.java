import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * FlinkJob heap|rocksdb STATE_FOLDER BROKERS TOPICS...
 *
 * <p>One source for both topics, one shuffle by id, state that is cleared as soon as it is
 * matched, object reuse, no timers, and a checkpoint a minute.
 */
public final class FlinkJob {
    public static void main(String[] arguments) throws Exception {
        Counts.measure((predictions, outcomes) -> run(arguments, predictions, outcomes), Arrays.copyOfRange(arguments, 3, 7));
    }

    private static void run(String[] arguments, String... topics) throws Exception {
        Configuration settings = Configuration.fromMap(Map.of(
                "state.backend.type", "hashmap",
                "execution.checkpointing.interval", "60s",
                "execution.checkpointing.dir", "file://" + arguments[1],
                "execution.checkpointing.checkpoints-after-tasks-finish", "false",
                "pipeline.object-reuse", "true",
                "pipeline.generic-types", "false",
                "restart-strategy.type", "none",
                "rest.bind-address", "127.0.0.1"));
        int parallelism = Runtime.getRuntime().availableProcessors();
        WatermarkStrategy<Event> watermarks = WatermarkStrategy.noWatermarks();
        boolean rocksdb = arguments[0].equals("rocksdb");
        if (rocksdb) {
            settings.addAll(Rocks.settings(arguments[1], parallelism));
            // Otherwise the topic with the smaller records runs ahead, and prompt outcomes wait on disk too.
            watermarks = WatermarkStrategy.<Event>forMonotonousTimestamps()
                    .withWatermarkAlignment("topics", Duration.ofSeconds(120), Duration.ofMillis(200))
                    .withIdleness(Duration.ofSeconds(5));
        }
        var environment = StreamExecutionEnvironment.createLocalEnvironment(parallelism, settings);
        var source = KafkaSource.<Event>builder()
                .setBootstrapServers(arguments[2])
                .setTopics(topics)
                .setProperty("max.poll.records", "10000")
                .setValueOnlyDeserializer(new Json());
        // Alignment fails when it pauses a partition that a bounded source has finished, so that job is stopped from here.
        if (!rocksdb) source.setBounded(OffsetsInitializer.latest());
        environment.fromSource(source.build(), watermarks, "events")
                .keyBy(event -> event.id)
                .process(new Join())
                .sinkTo(new DiscardingSink<>());
        if (!rocksdb) {
            environment.execute();
            return;
        }
        long events = count(arguments[2], topics);
        var job = environment.executeAsync();
        var result = job.getJobExecutionResult();
        while (Counts.EVENTS.sum() < events) {
            if (result.isDone()) throw new IllegalStateException("the job has ended early: " + result.get());
            Thread.sleep(50);
        }
        job.cancel();
        result.exceptionally(cancelled -> null).get();
    }

    private static long count(String brokers, String... topics) {
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", brokers), bytes, bytes)) {
            var partitions = Arrays.stream(topics)
                    .flatMap(topic -> consumer.partitionsFor(topic).stream())
                    .map(partition -> new TopicPartition(partition.topic(), partition.partition()));
            return consumer.endOffsets(partitions.toList()).values().stream().mapToLong(Long::longValue).sum();
        }
    }

    private static final class Json extends AbstractDeserializationSchema<Event> {
        @Override
        public Event deserialize(byte[] record) {
            return Event.parse(record);
        }
    }

    private static final class Join extends KeyedProcessFunction<String, Event, Long> {
        private transient Counts counts;
        private transient ValueState<Event> waiting;

        @Override
        public void open(OpenContext context) {
            counts = new Counts();
            waiting = getRuntimeContext().getState(new ValueStateDescriptor<>("waiting", Event.class));
        }

        @Override
        public void processElement(Event event, Context context, Collector<Long> out) throws Exception {
            Event partner = waiting.value();
            if (partner == null) {
                // Each record comes off the shuffle as a new object, and the key already holds its id.
                event.id = null;
                waiting.update(event);
            } else {
                waiting.clear();
                counts.add(event, partner);
            }
            Counts.EVENTS.increment();
        }
    }
}
