/* /async/limit: five ways in which Spring applications limit concurrency. */
#include "base/semaphore.h"
#include "probes/harness.h"

#include <sys/param.h>

enum { LIMIT_MAX = 500, TASKS_MAX = 1000, SPRING_QUEUE = 100 };

typedef enum { BLOCKING, SEMAPHORE_IN_TASK, SEMAPHORE_BEFORE_SUBMIT, QUEUE, NESTED } variant;

static const char *variant_name(int value)
{
    static const char *const names[] = {
        "blocking", "semaphore-in-task", "semaphore-before-submit", "queue", "nested", NULL};
    return names[value];
}

typedef struct {
    variant variant;
    uint32_t limit, tasks;
    harness harness;
    semaphore semaphore;
    uint32_t peak_queued;
    bool deadlocked;
} trial;

static spw_settings settings_of(const trial *self)
{
    bool dispatcher_limits =
        self->variant != SEMAPHORE_IN_TASK && self->variant != SEMAPHORE_BEFORE_SUBMIT;
    spw_settings settings = spw_default_settings(1, SPRING_QUEUE);
    if (self->variant != QUEUE) {
        settings = spw_default_settings(0, 0);
        settings.thread_per_task = true;
        settings.policy = SPW_BLOCK;
    }
    settings.max_threads = dispatcher_limits ? self->limit : self->tasks;
    return settings;
}

static void submit_all(trial *self, harness_work *work)
{
    for (uint32_t i = 0; i < self->tasks; i++) {
        harness_submit(&self->harness, work);
        uint32_t queued = spw_observe(self->harness.dispatcher).saturation.queued;
        self->peak_queued = MAX(self->peak_queued, queued);
    }
}

/* ---- The semaphore variants ---- */

static bool hold_then_release(harness_task *task)
{
    trial *self = task->harness->context;
    harness_hold(task);
    semaphore_release(&self->semaphore, 1);
    return true;
}

static bool take_then_hold(harness_task *task)
{
    trial *self = task->harness->context;
    semaphore_claim claim = {1, .waiter = &task->parker};
    semaphore_request(&self->semaphore, &claim);
    parker_notify(&task->harness->probe->parker);
    return semaphore_wait(&self->semaphore, &claim, SPW_FOREVER) == SEMAPHORE_ACQUIRED &&
           hold_then_release(task);
}

static bool each_holds_or_waits(void *context)
{
    trial *self = context;
    return harness_count(&self->harness).holding + semaphore_observe(&self->semaphore).waiters ==
           spw_observe(self->harness.dispatcher).ledger.running;
}

static void take_before_each_submit(trial *self)
{
    for (uint32_t i = 0; i < self->tasks; i++) {
        semaphore_claim claim = {1, .waiter = &self->harness.probe->parker};
        bool blocked = semaphore_request(&self->semaphore, &claim) == SEMAPHORE_QUEUED;
        if (blocked && !self->harness.all_released) {
            harness_settle(&self->harness);
            harness_release_all(&self->harness);
        }
        if (semaphore_wait(&self->semaphore, &claim, SPW_FOREVER) != SEMAPHORE_ACQUIRED)
            return;
        harness_task *task = harness_prepare(&self->harness, hold_then_release);
        task->blocked_its_submitter = blocked;
        harness_send(task);
    }
}

/* ---- The nested variant ---- */

static bool submit_child(harness_task *parent)
{
    return harness_hold(parent) &&
           spw_wait(&harness_submit(parent->harness, harness_hold)->task) == SPW_COMPLETED;
}

/* Only running tasks submit, so if as many are blocked as are running, none can move. */
static bool none_can_move(void *context)
{
    trial *self = context;
    spw_ledger ledger = spw_observe(self->harness.dispatcher).ledger;
    self->deadlocked = ledger.running > 0 && ledger.blocked == ledger.running;
    return ledger.blocked == ledger.running;
}

static void nest(trial *self)
{
    submit_all(self, submit_child);
    harness_settle(&self->harness);
    harness_release_all(&self->harness);
    probe_await(self->harness.probe, none_can_move, self);
    spw_shutdown(self->harness.dispatcher); /* rejects the children, which frees their parents */
}

static void run(trial *self)
{
    switch (self->variant) {
    case BLOCKING:
    case QUEUE:
        submit_all(self, harness_hold);
        harness_settle(&self->harness);
        break;
    case SEMAPHORE_IN_TASK:
        submit_all(self, take_then_hold);
        probe_await(self->harness.probe, each_holds_or_waits, self);
        break;
    case SEMAPHORE_BEFORE_SUBMIT:
        take_before_each_submit(self);
        harness_settle(&self->harness);
        break;
    case NESTED:
        nest(self);
        break;
    }
}

static json_t *report_on(trial *self)
{
    spw_snapshot last = harness_finish(&self->harness);
    if (probe_has_stopped(self->harness.probe))
        return NULL;
    harness_counts counts = harness_count(&self->harness);
    const harness_task *first_blocked = NULL;
    json_t *threads = json_object();
    for (const harness_task *task = self->harness.tasks;
         task < self->harness.tasks + counts.submitted; task++) {
        if (task->blocked_its_submitter && !first_blocked)
            first_blocked = task;
        if (task->started)
            json_object_set_new(threads, task->task.result.thread, json_true());
    }
    int distinct_threads = (int)json_object_size(threads);
    json_decref(threads);
    return json_pack("{ss so si si si si sb sI sb so}", "variant", variant_name((int)self->variant),
                     "firstBlockedSubmit",
                     first_blocked ? json_integer(first_blocked->number) : json_null(),
                     "peakInFlight", counts.peak_in_flight, "peakThreads", last.largest_threads,
                     "distinctThreads", distinct_threads, "peakQueued", self->peak_queued,
                     "deadlocked", self->deadlocked, "completed", (json_int_t)last.ledger.completed,
                     "terminated", last.terminated, "final", harness_describe_final(&last));
}

const field limit_parameters[] = {
    {"variant", FIELD_CHOICE, offsetof(trial, variant), .choice = variant_name,
     .by_default = "blocking", .help = "Where the limit is enforced"},
    {"limit", FIELD_COUNT, offsetof(trial, limit), .min = 1, .max = LIMIT_MAX, .by_default = "10",
     .help = "How many tasks may run at once"},
    {"tasks", FIELD_COUNT, offsetof(trial, tasks), .min = 1, .max = TASKS_MAX, .by_default = "100",
     .help = "How many tasks to submit; the nested variant submits `limit`"},
    {0},
};

json_t *probe_limit(probe *self)
{
    trial limited = {0};
    if (!probe_read(self, limit_parameters, &limited))
        return NULL;
    bool nested = limited.variant == NESTED;
    if (nested)
        limited.tasks = limited.limit;
    semaphore_init(&limited.semaphore, limited.limit, SEMAPHORE_UNBOUNDED);
    limited.harness = (harness){self, limited.tasks * (nested ? 2 : 1), &limited,
                                .release_when_blocked = !nested};

    spw_settings settings = settings_of(&limited);
    probe_needs needs = {{[PROBE_THREADS] = settings.max_threads,
                          [PROBE_MEMORY] = harness_memory(limited.harness.capacity)}};
    json_t *report = NULL;
    if (probe_reserve(self, needs) && harness_open(&limited.harness, "lab-limit", settings)) {
        run(&limited);
        report = report_on(&limited);
    }
    harness_close(&limited.harness);
    semaphore_destroy(&limited.semaphore);
    return report;
}
