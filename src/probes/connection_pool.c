/* /async/connection-pool: whether queries wait for a thread or for a connection. */
#include "base/duration.h"
#include "probes/sessions.h"

#include <inttypes.h>
#include <sys/param.h>

#define RUN_TIME_MAX (25 * SPW_SECOND)

typedef struct {
    uint32_t threads, connections, tasks;
    int64_t sleep;
} pool_query;

const field connection_pool_parameters[] = {
    {"threads", FIELD_COUNT, offsetof(pool_query, threads), .min = 1, .max = 64, .by_default = "4",
     .help = "The dispatcher's threads"},
    {"connections", FIELD_COUNT, offsetof(pool_query, connections), .min = 1, .max = SESSIONS_MAX,
     .by_default = "2", .help = "The pool's size"},
    {"tasks", FIELD_COUNT, offsetof(pool_query, tasks), .min = 1, .max = 1024, .by_default = "4",
     .help = "How many tasks run one query each"},
    {"sleep", FIELD_DURATION, offsetof(pool_query, sleep), .min = SPW_MILLISECOND,
     .max = SESSIONS_SLEEP_MAX, .by_default = "500ms", .help = "How long each query sleeps"},
    {0},
};

static bool check_run_time(probe *self, const pool_query *query)
{
    uint32_t rounds = howmany(query->tasks, MIN(query->threads, query->connections));
    return rounds * query->sleep <= RUN_TIME_MAX ||
           probe_fail(self, REASON_BAD_REQUEST,
                      "tasks: %" PRIu32 " rounds with this sleep would take over %s; use fewer "
                      "tasks or a shorter sleep",
                      rounds, duration_format(RUN_TIME_MAX).text);
}

static json_t *run_queries(sessions *database, harness *queries)
{
    int64_t started_at = spw_now();
    for (uint32_t i = 0; i < queries->capacity; i++)
        harness_submit(queries, sessions_sleep);
    sessions_observation during = sessions_watch(database, queries);
    spw_snapshot last = harness_finish(queries);

    json_t *after = harness_describe_final(&last);
    json_object_set_new(after, "activeConnections",
                        json_integer(pg_pool_observe(database->pool).active));
    return json_pack("{s{si si si si} so sf}", "during", "pgSleepObserved", during.asleep,
                     "activeConnections", during.pool.active, "waiters", during.pool.waiters,
                     "queued", during.dispatcher.queued, "final", after, "elapsedMs",
                     duration_milliseconds(spw_now() - started_at));
}

json_t *probe_connection_pool(probe *self)
{
    pool_query query = {0};
    if (!probe_read(self, connection_pool_parameters, &query) || !check_run_time(self, &query))
        return NULL;
    sessions database = {self, .sleep = query.sleep};
    harness queries = {self, query.tasks, .context = &database};
    probe_needs needs = {
        {[PROBE_THREADS] = query.threads, [PROBE_MEMORY] = harness_memory(query.tasks)}};
    bool ready =
        sessions_open(&database, query.connections, needs) &&
        harness_open(&queries, "lab-queries", spw_default_settings(query.threads, query.tasks));
    json_t *report = ready ? run_queries(&database, &queries) : NULL;
    harness_close(&queries);
    sessions_close(&database);
    return report;
}
