import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.RuntimeMXBean;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.DoubleSupplier;

/** Metrics with Micrometer's names, labels and buckets. Debian does not package Micrometer. */
final class Scrape {
    private static final long[] BUCKET_BOUNDS = bucketBounds();

    private final Map<String, DoubleSupplier> samples = new ConcurrentSkipListMap<>();
    private final Map<String, Timer> timers = new ConcurrentHashMap<>();

    Scrape() {
        RuntimeMXBean jvm = ManagementFactory.getRuntimeMXBean();
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        add("process_uptime_seconds", "", () -> jvm.getUptime() / 1e3);
        add("process_start_time_seconds", "", () -> jvm.getStartTime() / 1e3);
        add("process_cpu_time_ns_total", "", system::getProcessCpuTime);
        add("system_cpu_count", "", Runtime.getRuntime()::availableProcessors);
    }

    /** Takes names and values in turn. */
    static String labels(String... pairs) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < pairs.length; i += 2) {
            text.append(pairs[i]).append("=\"").append(pairs[i + 1]).append("\",");
        }
        return text.toString();
    }

    /** The labels that Spring gives to a request or a call that ended with this status. */
    static String outcome(int status) {
        String outcome = status < 400 ? "SUCCESS" : status < 500 ? "CLIENT_ERROR" : "SERVER_ERROR";
        return labels("outcome", outcome, "status", String.valueOf(status));
    }

    void add(String name, String labels, DoubleSupplier value) {
        samples.put(labels.isEmpty() ? name : name + "{" + labels + "}", value);
    }

    /** As in Micrometer, a timer has buckets only where percentiles-histogram asks for them. */
    Timer timer(String name, String labels) {
        return timers.computeIfAbsent(name + labels, key -> new Timer(name, labels, new long[0]));
    }

    Timer histogram(String name, String labels) {
        return timers.computeIfAbsent(name + labels, key -> new Timer(name, labels, BUCKET_BOUNDS));
    }

    String text() {
        StringBuilder text = new StringBuilder();
        samples.forEach((series, value) -> text.append(series + " " + value.getAsDouble() + "\n"));
        timers.values().forEach(timer -> timer.writeTo(text));
        return text.toString();
    }

    /** Nine bounds for each power of four nanoseconds, from 1 ms to 30 s. */
    private static long[] bucketBounds() {
        long least = 1_000_000;
        long most = 30_000_000_000L;
        TreeSet<Long> bounds = new TreeSet<>();
        for (long power = 1L << 18; power < most; power *= 4) {
            for (int step = 0; step < 9; step++) {
                bounds.add(Math.min(Math.max(power + step * (power / 3), least), most));
            }
        }
        return bounds.stream().mapToLong(Long::longValue).toArray();
    }

    static final class Timer {
        private final String name;
        private final String labels;
        private final long[] bounds;
        private final long[] atMost;
        private long count;
        private long totalNanos;

        private Timer(String name, String labels, long[] bounds) {
            this.name = name;
            this.labels = labels;
            this.bounds = bounds;
            atMost = new long[bounds.length];
        }

        synchronized void record(long nanos) {
            count++;
            totalNanos += nanos;
            for (int i = bounds.length - 1; i >= 0 && nanos <= bounds[i]; i--) {
                atMost[i]++;
            }
        }

        private synchronized void writeTo(StringBuilder text) {
            for (int i = 0; i < bounds.length; i++) {
                write(text, "_bucket", labels("le", String.valueOf(bounds[i] / 1e9)), atMost[i]);
            }
            if (bounds.length > 0) {
                write(text, "_bucket", labels("le", "+Inf"), count);
            }
            write(text, "_count", "", count);
            write(text, "_sum", "", totalNanos / 1e9);
        }

        private void write(StringBuilder text, String suffix, String bound, double value) {
            text.append(name + suffix + "{" + labels + bound + "} " + value + "\n");
        }
    }
}
