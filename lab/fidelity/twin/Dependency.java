import com.typesafe.config.Config;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.apache.hc.client5.http.classic.methods.HttpGet;
import org.apache.hc.client5.http.config.RequestConfig;
import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManager;
import org.apache.hc.core5.http.HttpResponse;

/** Another service, called through Apache HttpClient with a timeout and retries. */
final class Dependency {
    private final String name;
    private final String url;
    private final Scrape scrape;
    private final CloseableHttpClient client;
    private final int attempts;
    private final long backoff;
    private final long maxBackoff;
    private final boolean jitter;

    Dependency(String name, Config settings, Scrape scrape) {
        this.name = name;
        this.scrape = scrape;
        url = settings.getString("url");
        boolean retries = settings.hasPath("retry");
        attempts = retries ? settings.getInt("retry.attempts") : 1;
        backoff = retries ? settings.getDuration("retry.backoff").toNanos() : 0;
        maxBackoff = retries ? settings.getDuration("retry.maxBackoff").toNanos() : 0;
        jitter = retries && settings.getBoolean("retry.jitter");

        var pool = new PoolingHttpClientConnectionManager();
        pool.setMaxTotal(Pools.bound(settings, "connections"));
        pool.setDefaultMaxPerRoute(pool.getMaxTotal());
        TimeUnit unit = TimeUnit.MILLISECONDS;
        RequestConfig.Builder timeouts = RequestConfig.custom()
                .setConnectionRequestTimeout(settings.getDuration("acquireTimeout", unit), unit);
        if (settings.hasPath("timeout")) {
            timeouts.setResponseTimeout(settings.getDuration("timeout", unit), unit);
        }
        client = HttpClients.custom()
                .setConnectionManager(pool)
                .setDefaultRequestConfig(timeouts.build())
                .disableAutomaticRetries()
                .build();

        String prefix = "httpcomponents_httpclient_pool_";
        String labels = Scrape.labels("httpclient", name);
        scrape.add(prefix + "total_max", labels, pool::getMaxTotal);
        scrape.add(prefix + "route_max_default", labels, pool::getDefaultMaxPerRoute);
        scrape.add(prefix + "total_pending", labels, () -> pool.getTotalStats().getPending());
    }

    /** Retries in a loop around the client, as Resilience4j does. */
    void get(String path, Draws draws) throws IOException {
        long pause = backoff;
        for (int attempt = 1; ; attempt++) {
            try {
                attempt(path);
                return;
            } catch (IOException failure) {
                if (attempt == attempts) {
                    throw failure;
                }
            }
            Steps.sleep(Math.round(pause * (jitter ? draws.uniform() : 1)));
            pause = Math.min(2 * pause, maxBackoff);
        }
    }

    private void attempt(String path) throws IOException {
        long began = System.nanoTime();
        String outcome = Scrape.labels("outcome", "UNKNOWN", "status", "CLIENT_ERROR");
        try {
            int status = client.execute(new HttpGet(url + path), HttpResponse::getCode);
            outcome = Scrape.outcome(status);
            if (status >= 500 || status == 429) {
                throw new IOException(name + " answered " + status);
            }
        } finally {
            String labels = Scrape.labels("client_name", name, "method", "GET", "uri", path);
            scrape.histogram("http_client_requests_seconds", labels + outcome)
                    .record(System.nanoTime() - began);
        }
    }
}
