import com.typesafe.config.Config;
import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.metrics.IMetricsTracker;
import com.zaxxer.hikari.metrics.PoolStats;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import javax.sql.DataSource;

/** Makes a dispatcher a ThreadPoolExecutor, and a pool a HikariCP one, each with its metrics. */
final class Pools {
    private Pools() {}

    /** A setting that may be `unbounded`. */
    static int bound(Config settings, String key) {
        boolean isBounded = settings.hasPath(key) && !settings.getString(key).equals("unbounded");
        return isBounded ? settings.getInt(key) : Integer.MAX_VALUE;
    }

    static ThreadPoolExecutor executor(String name, Config settings, Scrape scrape) {
        if (!settings.getString("growth").equals("queue-first")) {
            throw new IllegalArgumentException(name + ": only tomcat can be threads-first");
        }
        RejectedExecutionHandler policy = switch (settings.getString("policy")) {
            case "abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "caller-runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
            default -> throw new IllegalArgumentException(name + ": use abort or caller-runs");
        };
        int places = bound(settings, "queue");
        BlockingQueue<Runnable> queue =
                places == 0 ? new SynchronousQueue<>() : new LinkedBlockingQueue<>(places);
        var executor = new ThreadPoolExecutor(
                settings.getInt("threads"), settings.getInt("maxThreads"),
                settings.getDuration("keepAlive").toNanos(), TimeUnit.NANOSECONDS, queue, policy);

        String labels = Scrape.labels("name", name);
        scrape.add("executor_active_threads", labels, executor::getActiveCount);
        scrape.add("executor_completed_tasks_total", labels, executor::getCompletedTaskCount);
        scrape.add("executor_pool_core_threads", labels, executor::getCorePoolSize);
        scrape.add("executor_pool_max_threads", labels, executor::getMaximumPoolSize);
        scrape.add("executor_pool_size_threads", labels, executor::getPoolSize);
        scrape.add("executor_queue_remaining_tasks", labels, queue::remainingCapacity);
        scrape.add("executor_queued_tasks", labels, queue::size);
        return executor;
    }

    static DataSource dataSource(String name, Config settings, Scrape scrape) {
        if (!settings.getString("whenDown").equals("wait")) {
            throw new IllegalArgumentException(name + ": HikariCP needs whenDown: wait");
        }
        HikariConfig hikari = new HikariConfig();
        hikari.setPoolName(name);
        hikari.setJdbcUrl(System.getenv("JDBC_URL"));
        hikari.setMaximumPoolSize(settings.getInt("size"));
        hikari.setConnectionTimeout(settings.getDuration("acquireTimeout").toMillis());
        hikari.setMetricsTrackerFactory((pool, stats) -> new Tracker(pool, stats, scrape));
        scrape.add("hikaricp_connections_max", Scrape.labels("pool", name),
                hikari::getMaximumPoolSize);
        return new HikariDataSource(hikari);
    }

    private static final class Tracker implements IMetricsTracker {
        private final Scrape.Timer waits;
        private final Scrape.Timer holds;
        private final LongAdder timeouts = new LongAdder();

        Tracker(String pool, PoolStats stats, Scrape scrape) {
            String labels = Scrape.labels("pool", pool);
            waits = scrape.timer("hikaricp_connections_acquire_seconds", labels);
            holds = scrape.timer("hikaricp_connections_usage_seconds", labels);
            scrape.add("hikaricp_connections_timeout_total", labels, timeouts::sum);
            scrape.add("hikaricp_connections", labels, stats::getTotalConnections);
            scrape.add("hikaricp_connections_active", labels, stats::getActiveConnections);
            scrape.add("hikaricp_connections_idle", labels, stats::getIdleConnections);
            scrape.add("hikaricp_connections_pending", labels, stats::getPendingThreads);
        }

        @Override
        public void recordConnectionAcquiredNanos(long nanos) {
            waits.record(nanos);
        }

        @Override
        public void recordConnectionUsageMillis(long millis) {
            holds.record(TimeUnit.MILLISECONDS.toNanos(millis));
        }

        @Override
        public void recordConnectionTimeout() {
            timeouts.increment();
        }
    }
}
