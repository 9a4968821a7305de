import com.typesafe.config.Config;
import com.typesafe.config.ConfigUtil;
import com.typesafe.config.ConfigValueType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;

/** Turns a route's steps into the blocking Java that they stand for. */
final class Steps {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long SPIN_NANOS = 50_000;

    /** While it warms up, a request runs all of its code, but its steps take no time. */
    record Request(Draws draws, boolean warmsUp, Map<String, Connection> held) {
        long draw(Draws.Time time) {
            long nanos = time.nanos(draws);
            return warmsUp ? 1 : nanos;
        }

        Request holding(Map<String, Connection> connections) {
            return new Request(draws, warmsUp, connections);
        }
    }

    interface Step {
        void run(Request request) throws Exception;
    }

    private final Config config;
    private final Scrape scrape;
    private final Map<String, ExecutorService> executors = new HashMap<>();
    private final Map<String, DataSource> dataSources = new HashMap<>();
    private final Map<String, Dependency> dependencies = new HashMap<>();
    private final LongAdder cpuStepNanos = new LongAdder();

    Steps(Config config, Scrape scrape) {
        this.config = config;
        this.scrape = scrape;
        scrape.add("twin_cpu_steps_seconds_total", "", () -> cpuStepNanos.sum() / 1e9);
    }

    ExecutorService executor(String name) {
        return executors.computeIfAbsent(
                name, key -> Pools.executor(name, settings("dispatchers", name), scrape));
    }

    private Config settings(String section, String name) {
        return config.getConfig(ConfigUtil.joinPath(section, name));
    }

    /** The steps under the `work` key of a route, or of another step. */
    Step work(Config owner) {
        List<Step> steps = owner.hasPath("work")
                ? owner.getConfigList("work").stream().map(this::step).toList()
                : List.of();
        return request -> {
            for (Step step : steps) {
                step.run(request);
            }
        };
    }

    private Step step(Config written) {
        if (written.hasPath("sleep")) {
            Draws.Time time = Draws.time(written.getValue("sleep"));
            return request -> sleep(request.draw(time));
        }
        if (written.hasPath("cpu")) {
            Draws.Time time = Draws.time(written.getValue("cpu"));
            return request -> burn(request.draw(time));
        }
        if (written.hasPath("pgSleep")) {
            return pgSleep(poolOf(written), Draws.time(written.getValue("pgSleep")));
        }
        if (written.hasPath("withConnection")) {
            Config settings = written.getConfig("withConnection");
            return withConnection(poolOf(settings), work(settings));
        }
        if (written.hasPath("call")) {
            return call(written.getConfig("call"));
        }
        if (written.hasPath("request")) {
            return request(written);
        }
        throw new IllegalArgumentException("the twin has no step " + written.root().keySet());
    }

    private static String poolOf(Config step) {
        return step.hasPath("pool") ? step.getString("pool") : "main";
    }

    /** Thread.sleep would round to a millisecond, and so change the service time. */
    static void sleep(long nanos) {
        long end = System.nanoTime() + nanos;
        for (long left = nanos; left > 0; left = end - System.nanoTime()) {
            LockSupport.parkNanos(left);
        }
    }

    /** Reading the thread's CPU time is a system call, so most of the time is spent between two. */
    private void burn(long nanos) {
        cpuStepNanos.add(nanos);
        long end = THREADS.getCurrentThreadCpuTime() + nanos;
        for (long left = nanos; left > 0; left = end - THREADS.getCurrentThreadCpuTime()) {
            long pause = System.nanoTime() + Math.min(left, SPIN_NANOS);
            while (System.nanoTime() < pause) {
                continue;
            }
        }
    }

    private Step pgSleep(String pool, Draws.Time time) {
        Step query = request -> {
            Connection connection = request.held().get(pool);
            try (PreparedStatement statement = connection.prepareStatement("select pg_sleep(?)")) {
                statement.setDouble(1, request.draw(time) / 1e9);
                statement.execute();
            }
        };
        Step borrowing = withConnection(pool, query);
        return request -> (request.held().containsKey(pool) ? query : borrowing).run(request);
    }

    private Step withConnection(String pool, Step work) {
        DataSource source = dataSources.computeIfAbsent(
                pool, key -> Pools.dataSource(pool, settings("pools", pool), scrape));
        return request -> {
            try (Connection connection = source.getConnection()) {
                Map<String, Connection> held = new HashMap<>(request.held());
                held.put(pool, connection);
                work.run(request.holding(held));
            }
        };
    }

    private Step call(Config settings) {
        ExecutorService executor = executor(settings.getString("dispatcher"));
        Step work = work(settings);
        return request -> {
            try {
                executor.submit(() -> {
                    work.run(request.holding(Map.of()));
                    return null;
                }).get();
            } catch (ExecutionException failure) {
                throw failure.getCause() instanceof Exception cause ? cause : failure;
            }
        };
    }

    /** A warm-up asks for /livez, so that the other service's routes keep their draws. */
    private Step request(Config written) {
        boolean isShort = written.getValue("request").valueType() == ConfigValueType.STRING;
        String name = written.getString(isShort ? "request" : "request.dependency");
        String path = !isShort && written.hasPath("request.path")
                ? written.getString("request.path")
                : "/";
        Dependency dependency = dependencies.computeIfAbsent(
                name, key -> new Dependency(name, settings("dependencies", name), scrape));
        return request -> dependency.get(request.warmsUp() ? "/livez" : path, request.draws());
    }
}
