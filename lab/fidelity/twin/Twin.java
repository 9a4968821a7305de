import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigObject;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.sql.SQLTransientConnectionException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.catalina.Context;
import org.apache.catalina.Lifecycle;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.Wrapper;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.core.StandardContext;
import org.apache.catalina.startup.Tomcat;
import org.apache.hc.core5.http.ConnectionRequestTimeoutException;
import org.apache.tomcat.SimpleInstanceManager;
import org.apache.tomcat.util.threads.ThreadPoolExecutor;

/**
 * The JVM service that a Spillway config describes. Arguments: PORT DIRECTORY CONFIG.json, where
 * the config has its defaults filled in.
 *
 * <p>The dispatcher named `tomcat` is Tomcat's own threads. A route on any other is asynchronous:
 * Tomcat hands the request to that executor. The twin warms up until it gets POST /twin/begin.
 */
public final class Twin {
    private static final String TOMCAT = "tomcat";

    /** `executor` is null on Tomcat's own threads. */
    private record Route(
            String path, long stream, AtomicLong arrivals, Executor executor, Steps.Step work) {}

    private final Scrape scrape = new Scrape();
    private final Map<String, Route> routes = new HashMap<>();
    private volatile boolean warmsUp = true;

    private Twin(Config config) {
        Steps steps = new Steps(config, scrape);
        config.getObject("routes").forEach((path, value) -> {
            Config route = ((ConfigObject) value).toConfig();
            String dispatcher = route.getString("dispatcher");
            Executor executor = dispatcher.equals(TOMCAT) ? null : steps.executor(dispatcher);
            long stream = Draws.stream(config.getLong("server.seed"), path);
            routes.put(path, new Route(path, stream, new AtomicLong(), executor, steps.work(route)));
        });
    }

    private final class Servlet extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void service(HttpServletRequest request, HttpServletResponse response)
                throws IOException {
            String path = request.getRequestURI();
            if (routes.containsKey(path)) {
                serve(routes.get(path), request, response);
            } else if (path.equals("/actuator/prometheus")) {
                response.getWriter().write(scrape.text());
            } else if (path.equals("/twin/begin")) {
                warmsUp = false;
            } else {
                response.setStatus(HttpServletResponse.SC_NOT_FOUND);
            }
        }
    }

    private void serve(Route route, HttpServletRequest http, HttpServletResponse response) {
        long began = System.nanoTime();
        String labels = Scrape.labels("method", http.getMethod(), "uri", route.path());
        boolean warming = warmsUp;
        Draws draws = new Draws(route.stream(), warming ? 0 : route.arrivals().getAndIncrement());
        Steps.Request request = new Steps.Request(draws, warming, Map.of());
        if (route.executor() == null) {
            reply(response, run(route, request), labels, began);
            return;
        }
        AsyncContext exchange = http.startAsync();
        exchange.setTimeout(0);
        try {
            route.executor().execute(() -> {
                reply(response, run(route, request), labels, began);
                exchange.complete();
            });
        } catch (RejectedExecutionException full) {
            reply(response, HttpServletResponse.SC_SERVICE_UNAVAILABLE, labels, began);
            exchange.complete();
        }
    }

    /** Returns the status: 503 if a pool had no room, as Spillway answers. */
    private static int run(Route route, Steps.Request request) {
        try {
            route.work().run(request);
            return HttpServletResponse.SC_OK;
        } catch (RejectedExecutionException | SQLTransientConnectionException
                | ConnectionRequestTimeoutException refusal) {
            return HttpServletResponse.SC_SERVICE_UNAVAILABLE;
        } catch (Exception failure) {
            return HttpServletResponse.SC_INTERNAL_SERVER_ERROR;
        }
    }

    private void reply(HttpServletResponse response, int status, String labels, long began) {
        response.setStatus(status);
        scrape.histogram("http_server_requests_seconds", labels + Scrape.outcome(status))
                .record(System.nanoTime() - began);
    }

    private static void size(Connector connector, Config threads) {
        if (!threads.getString("growth").equals("threads-first")) {
            throw new IllegalArgumentException("tomcat needs growth: threads-first");
        }
        connector.setProperty("minSpareThreads", threads.getString("threads"));
        connector.setProperty("maxThreads", threads.getString("maxThreads"));
        connector.setProperty("maxQueueSize", String.valueOf(Pools.bound(threads, "queue")));
    }

    private void measure(Connector connector) {
        var threads = (ThreadPoolExecutor) connector.getProtocolHandler().getExecutor();
        String labels = Scrape.labels("name", "http-nio-" + connector.getPort());
        scrape.add("tomcat_threads_config_max_threads", labels, threads::getMaximumPoolSize);
        scrape.add("tomcat_threads_current_threads", labels, threads::getPoolSize);
        scrape.add("tomcat_threads_busy_threads", labels, threads::getActiveCount);
    }

    public static void main(String[] args) throws LifecycleException {
        Config config = ConfigFactory.parseFile(new File(args[2]));
        Twin twin = new Twin(config);
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(args[1]);
        tomcat.setPort(Integer.parseInt(args[0]));
        Connector connector = tomcat.getConnector();
        connector.setProperty("address", "127.0.0.1");
        if (config.hasPath("dispatchers." + TOMCAT)) {
            size(connector, config.getConfig("dispatchers." + TOMCAT));
        }

        // Tomcat.addContext would need the annotations API, which Debian packages separately.
        Context context = new StandardContext();
        context.setPath("");
        context.setInstanceManager(new SimpleInstanceManager());
        context.addLifecycleListener(event -> {
            if (event.getType().equals(Lifecycle.CONFIGURE_START_EVENT)) {
                context.setConfigured(true);
            }
        });
        tomcat.getHost().addChild(context);
        Wrapper servlet = Tomcat.addServlet(context, "twin", twin.new Servlet());
        servlet.setAsyncSupported(true);
        servlet.addMapping("/");

        tomcat.start();
        twin.measure(connector);
        System.out.println("The twin is ready");
        tomcat.getServer().await();
    }
}
