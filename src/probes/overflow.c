/* /async/pekko and /async/abort: fill a private copy of a dispatcher, then submit one task more. */
#include "probes/harness.h"

#include <inttypes.h>

enum { THREADS_MAX = 64, QUEUE_MAX = 1024 };

static const char *jdk_policy_name(int value)
{
    return value <= SPW_DISCARD_OLDEST ? spw_policy_name((spw_policy)value) : NULL;
}

const field overflow_parameters[] = {
    {"threads", FIELD_COUNT, offsetof(spw_settings, threads), .min = 1, .max = THREADS_MAX,
     .help = "Overrides both threads and maxThreads"},
    {"queue", FIELD_COUNT, offsetof(spw_settings, queue), .max = QUEUE_MAX,
     .help = "Overrides the queue"},
    {"policy", FIELD_CHOICE, offsetof(spw_settings, policy), .choice = jdk_policy_name,
     .help = "Overrides the policy"},
    {"permits", FIELD_COUNT, offsetof(spw_settings, permits), .min = 1, .max = WAITERS_MAX,
     .may_be_none = true, .help = "Overrides the most tasks in flight"},
    {0},
};

static bool apply_query(probe *self, spw_settings *settings)
{
    uint32_t configured_threads = settings->threads;
    settings->threads = 0;
    if (!probe_read(self, overflow_parameters, settings))
        return false;
    /* The copy is new and no task ends before it overflows, so its limit is the initial one. */
    if (settings->permits == 0)
        settings->permits = settings->adaptive.initial;
    settings->adaptive = (spw_adaptive){0};
    if (settings->threads > 0)
        settings->max_threads = settings->threads;
    else
        settings->threads = configured_threads;
    return settings->policy != SPW_DISCARD_OLDEST || settings->queue > 0 ||
           probe_fail(self, REASON_BAD_REQUEST,
                      "policy: discard-oldest has nothing to discard with a queue of 0");
}

#define UNSUITABLE(self, ...) probe_fail(self, REASON_UNSUITABLE_SETTINGS, __VA_ARGS__)

static bool check_fillable(probe *self, const spw_settings *settings)
{
    if (settings->queue == SPW_UNBOUNDED)
        return UNSUITABLE(self, "the queue is unbounded, so it never fills; try ?queue=1");
    if (settings->queue > QUEUE_MAX)
        return UNSUITABLE(self,
                          "the queue is %" PRIu32 ", and a probe fills at most %d; try ?queue=1",
                          settings->queue, QUEUE_MAX);
    if (settings->max_threads > THREADS_MAX)
        return UNSUITABLE(self,
                          "maxThreads is %" PRIu32 ", and a probe fills at most %d; try ?threads=2",
                          settings->max_threads, THREADS_MAX);
    uint32_t places = settings->max_threads + settings->queue;
    return settings->permits == 0 || settings->permits >= places ||
           UNSUITABLE(self,
                      "permits is %" PRIu32 ", fewer than the %" PRIu32
                      " tasks that fill the threads and the queue",
                      settings->permits, places);
}

static json_t *fill_and_overflow(harness *copy)
{
    while (harness_count(copy).submitted < copy->capacity - 1)
        harness_submit(copy, harness_hold);
    spw_snapshot saturated = harness_settle(copy);
    harness_counts counts = harness_count(copy);
    if (!saturated.full)
        UNSUITABLE(copy->probe, "queueTimeout or codel emptied the queue before it could overflow");

    const harness_task *extra = harness_submit(copy, harness_hold);
    harness_settle(copy);
    spw_snapshot last = harness_finish(copy);
    if (probe_has_stopped(copy->probe))
        return NULL;

    bool ran = extra->task.result.outcome == SPW_COMPLETED;
    json_t *overflow = json_pack("{si}", "task", extra->number);
    json_object_update_new(overflow, harness_describe_task(extra));
    json_object_set_new(overflow, "blocked", json_boolean(extra->blocked_its_submitter));
    json_t *report = json_pack(
        "{ss ss si s{si si si} so si so}", "dispatcher", spw_name(copy->dispatcher), "policy",
        spw_policy_name(last.settings.policy), "fourthStatus", ran ? 200 : 503, "saturated",
        "active", saturated.saturation.running, "queued", saturated.saturation.queued,
        "submittedMinusStarted", counts.submitted - counts.started, "overflow", overflow,
        "peakInFlight", harness_count(copy).peak_in_flight, "final", harness_describe_final(&last));
    return ran ? report : probe_report_refusal(report, &extra->task);
}

static json_t *overflow_copy_of(probe *self, const char *name)
{
    size_t index;
    if (!probe_find_dispatcher(self, name, &index))
        return NULL;
    const dispatcher_config *original = self->topology->config->resources.items[index].settings;
    spw_settings settings = original->settings;
    if (!apply_query(self, &settings) || !check_fillable(self, &settings))
        return NULL;

    harness copy = {self, settings.max_threads + settings.queue + 1, .release_when_blocked = true};
    /* The two spare threads are a queue timer's and a fallback's. */
    probe_needs needs = {{[PROBE_THREADS] = settings.max_threads + 2,
                          [PROBE_MEMORY] = harness_memory(copy.capacity)}};
    bool ready = probe_reserve(self, needs) &&
                 (settings.policy != SPW_FALLBACK ||
                  harness_open_fallback(&copy, original->fallback, spw_default_settings(1, 0))) &&
                 harness_open(&copy, name, settings);
    json_t *report = ready ? fill_and_overflow(&copy) : NULL;
    harness_close(&copy);
    return report;
}

json_t *probe_pekko(probe *self)
{
    return overflow_copy_of(self, "lab-blocking-dispatcher");
}

json_t *probe_abort(probe *self)
{
    return overflow_copy_of(self, "lab-abort");
}
