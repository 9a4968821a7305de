/* /async/placement and /async/cpu: one task on each of two live dispatchers. */
#include "probes/harness.h"

/* Other traffic may have filled a dispatcher. A task with no thread by this time is expired. */
#define START_TIMEOUT (2 * SPW_SECOND)

enum { SIDES = 2, CPU_N_MAX = 3000000 /* whose sum still fits in 63 bits */ };

static const struct {
    const char *key, *dispatcher;
} sides[SIDES] = {{"default", DEFAULT_DISPATCHER}, {"dedicated", "lab-blocking-dispatcher"}};

typedef struct {
    harness harnesses[SIDES];
    harness timer; /* a thread of its own, because policy `block` would hold the coordinator */
    uint32_t n;
    uint64_t sums[SIDES];
} trial;

static bool expire_the_late(harness_task *timer)
{
    trial *self = timer->harness->context;
    if (parker_sleep(&timer->parker, START_TIMEOUT)) {
        for (size_t i = 0; i < SIDES; i++) {
            if (!self->harnesses[i].tasks->started)
                spw_expire(&self->harnesses[i].tasks->task);
        }
    }
    return true;
}

static bool both_are_placed(void *context)
{
    const trial *self = context;
    bool placed = true;
    for (size_t i = 0; i < SIDES; i++)
        placed &= self->harnesses[i].tasks->started || self->harnesses[i].tasks->ended;
    return placed;
}

/* Call close_trial either way. */
static bool place_both(trial *self, probe *owner, harness_work *work)
{
    self->timer = (harness){owner, .capacity = 1, .context = self};
    if (!probe_reserve(owner, (probe_needs){{[LIVE_DISPATCHERS] = 1, [PROBE_THREADS] = 1}}) ||
        !harness_open(&self->timer, "lab-timer", spw_default_settings(1, 0)))
        return false;
    for (size_t i = 0, index; i < SIDES; i++) {
        self->harnesses[i] = (harness){owner, .capacity = 1, .context = self};
        if (!probe_find_dispatcher(owner, sides[i].dispatcher, &index) ||
            !harness_borrow(&self->harnesses[i],
                            topology_dispatcher(owner->topology, index)->dispatcher))
            return false;
    }
    for (size_t i = 0; i < SIDES; i++)
        harness_prepare(&self->harnesses[i], work);
    harness_submit(&self->timer, expire_the_late);
    for (size_t i = 0; i < SIDES; i++)
        harness_send(self->harnesses[i].tasks);
    return probe_await(owner, both_are_placed, self);
}

static void close_trial(trial *self)
{
    harness_close(&self->timer);
    for (size_t i = 0; i < SIDES; i++)
        harness_close(&self->harnesses[i]);
}

/* Lets both tasks end. Each side of the report gets one figure of the probe's own. */
static json_t *conclude(trial *self, const char *key, const uint64_t figures[SIDES])
{
    for (size_t i = 0; i < SIDES; i++)
        harness_release_all(&self->harnesses[i]);
    json_t *report = json_object();
    const spw_task *refused = NULL;
    for (size_t i = 0; i < SIDES && harness_await_all(&self->harnesses[i]); i++) {
        const harness_task *task = self->harnesses[i].tasks;
        bool completed = task->task.result.outcome == SPW_COMPLETED;
        json_t *side = harness_describe_task(task);
        json_object_set_new(side, key,
                            completed ? json_integer((json_int_t)figures[i]) : json_null());
        json_object_set_new(report, sides[i].key, side);
        if (!completed && !refused)
            refused = &task->task;
    }
    return refused ? probe_report_refusal(report, refused) : report;
}

static uint64_t running_on(const harness *side)
{
    return spw_observe(side->dispatcher).ledger.running;
}

json_t *probe_placement(probe *self)
{
    trial both = {0};
    json_t *report = NULL;
    if (probe_read(self, &(field){0}, NULL) && place_both(&both, self, harness_hold)) {
        const uint64_t held[SIDES] = {running_on(&both.harnesses[0]),
                                      running_on(&both.harnesses[1])};
        report = conclude(&both, "inFlightBeforeRelease", held);
        uint64_t after = running_on(&both.harnesses[0]) + running_on(&both.harnesses[1]);
        json_object_set_new(report, "inFlightAfter", json_integer((json_int_t)after));
    }
    close_trial(&both);
    return report;
}

static bool sum_squares(harness_task *task)
{
    trial *self = task->harness->context;
    volatile uint64_t sum = 0; /* or the compiler would put the closed form in the loop's place */
    for (uint64_t i = 1; i <= self->n; i++)
        sum += i * i;
    self->sums[task->harness - self->harnesses] = sum;
    return true;
}

const field cpu_parameters[] = {
    {"n", FIELD_COUNT, offsetof(trial, n), .min = 1, .max = CPU_N_MAX, .by_default = "100000",
     .help = "The last number to square"},
    {0},
};

json_t *probe_cpu(probe *self)
{
    trial both = {0};
    json_t *report = NULL;
    if (probe_read(self, cpu_parameters, &both) && place_both(&both, self, sum_squares)) {
        report = conclude(&both, "result", both.sums);
        json_object_set_new(report, "n", json_integer(both.n));
    }
    close_trial(&both);
    return report;
}
