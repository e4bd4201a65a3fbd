import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAdder;

/** Confusion cells by model version and minute, kept where the join runs so that no pair is shuffled. */
final class Counts {
    record Bucket(String model, String version, long minute) {}

    interface Job {
        /** Returns once both topics have been read to their ends. */
        void run(String predictions, String outcomes) throws Exception;
    }

    static final LongAdder EVENTS = new LongAdder();
    private static final Queue<Counts> ALL = new ConcurrentLinkedQueue<>();

    private final Map<Bucket, long[]> cells = new HashMap<>();

    Counts() {
        ALL.add(this);
    }

    void add(Event one, Event other) {
        Event prediction = one.model == null ? other : one;
        Event outcome = one.model == null ? one : other;
        Bucket bucket = new Bucket(prediction.model, prediction.version, Math.max(one.timestamp, other.timestamp) / 60_000);
        cells.computeIfAbsent(bucket, unused -> new long[4])[outcome.label * 2 + prediction.label]++;
    }

    /** Warms the compiler up on the first two topics, then times the job on the other two. */
    static void measure(Job job, String[] topics) throws Exception {
        job.run(topics[0], topics[1]);
        EVENTS.reset();
        ALL.clear();
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        long began = System.nanoTime();
        long cpuBegan = system.getProcessCpuTime();
        job.run(topics[2], topics[3]);
        double seconds = (System.nanoTime() - began) / 1e9;
        double cpuSeconds = (system.getProcessCpuTime() - cpuBegan) / 1e9;

        long right = 0;
        long wrong = 0;
        for (Counts counts : ALL) {
            for (long[] four : counts.cells.values()) {
                right += four[0] + four[3];
                wrong += four[1] + four[2];
            }
        }
        String peak = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmHWM")).findAny().orElseThrow();
        System.out.printf(java.util.Locale.ROOT,
                "{\"events\":%d,\"pairs\":%d,\"right\":%d,\"seconds\":%f,\"cpu_seconds\":%f,\"peak_bytes\":%d}%n",
                EVENTS.sum(), right + wrong, right, seconds, cpuSeconds, 1024 * Long.parseLong(peak.replaceAll("\\D", "")));
        System.exit(0);
    }
}
