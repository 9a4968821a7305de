/* /async/contention: light tasks beside two queries, on the same dispatcher and then on another. */
#include "base/duration.h"
#include "probes/sessions.h"

enum { QUERIES = 2, LIGHT_TASKS = 3 };

static json_t *time_light_tasks(harness *light)
{
    json_t *times = json_array();
    harness_release_all(light);
    for (int i = 0; i < LIGHT_TASKS; i++) {
        int64_t submitted_at = spw_now();
        harness_await_end(harness_submit(light, harness_hold));
        json_array_append_new(times, json_real(duration_milliseconds(spw_now() - submitted_at)));
    }
    return times;
}

static json_t *contend(sessions *database, harness *queries, harness *light)
{
    for (int i = 0; i < QUERIES; i++)
        harness_submit(queries, sessions_sleep);
    sessions_observation during = sessions_watch(database, queries);
    json_t *times = time_light_tasks(light);

    json_t *threads = json_array();
    for (int i = 0; i < QUERIES && harness_await_end(&queries->tasks[i]); i++)
        json_array_append_new(threads, json_string(queries->tasks[i].task.result.thread));
    return json_pack("{si so so si}", "pgSleepObserved", during.asleep, "sqlThreads", threads,
                     "healthMs", times, "activeConnectionsAfter",
                     pg_pool_observe(database->pool).active);
}

static json_t *try_arrangement(sessions *database, bool shared)
{
    spw_settings settings = spw_default_settings(QUERIES, LIGHT_TASKS);
    harness light = {database->probe, QUERIES + LIGHT_TASKS, .context = database};
    harness dedicated = {database->probe, QUERIES, .context = database};
    bool ready = harness_open(&light, DEFAULT_DISPATCHER, settings) &&
                 (shared || harness_open(&dedicated, "lab-blocking-dispatcher", settings));
    json_t *report = ready ? contend(database, shared ? &light : &dedicated, &light) : NULL;
    harness_close(&dedicated);
    harness_close(&light);
    return report;
}

const field contention_parameters[] = {
    {"sleep", FIELD_DURATION, offsetof(sessions, sleep), .min = SPW_MILLISECOND,
     .max = SESSIONS_SLEEP_MAX, .by_default = "1.5s", .help = "How long each query sleeps"},
    {0},
};

json_t *probe_contention(probe *self)
{
    sessions database = {.probe = self};
    json_t *report = NULL;
    if (probe_read(self, contention_parameters, &database) &&
        sessions_open(&database, QUERIES, (probe_needs){{[PROBE_THREADS] = QUERIES + QUERIES}})) {
        report = json_pack("{so}", "shared", try_arrangement(&database, true));
        json_object_set_new(report, "dedicated", try_arrangement(&database, false));
    }
    sessions_close(&database);
    return report;
}
