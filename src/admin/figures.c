#include "admin/figures.h"

#include <sys/param.h>

#define DISPATCHER(member) offsetof(dispatcher_figures, member)
#define STATE(name) \
#name, "spillway_tasks", "state=\"" #name "\"", .offset = DISPATCHER(ledger.name)
#define OUTCOME(name) \
#name, "spillway_tasks_total", "outcome=\"" #name "\"", .offset = DISPATCHER(ledger.name)
#define REFUSAL(reason, name) \
    NULL, "spillway_refusals_total", "reason=\"" name "\"", .offset = DISPATCHER(refusals[reason])

const figure dispatcher_figure_table[] = {
    {"threads", "spillway_threads", NULL, "Live workers.", DISPATCHER(threads)},
    {"idleThreads", "spillway_threads_idle", NULL, "Workers without a task.",
     DISPATCHER(idle_threads)},
    {"largestThreads", "spillway_threads_largest", NULL, "The most workers there have been.",
     DISPATCHER(largest_threads)},
    {"submitted", "spillway_tasks_submitted_total", NULL,
     "Tasks submitted: the sum of spillway_tasks and spillway_tasks_total.",
     DISPATCHER(ledger.submitted)},
    {STATE(blocked), .help = "Tasks that have not ended, by state."},
    {STATE(queued)},
    {STATE(running)},
    {OUTCOME(completed), .help = "Tasks that have ended, by outcome."},
    {OUTCOME(failed)},
    {OUTCOME(rejected)},
    {OUTCOME(discarded)},
    {OUTCOME(expired)},
    {OUTCOME(cancelled)},
    {OUTCOME(diverted)},
    {"callerRan", "spillway_tasks_caller_ran_total", NULL, "Tasks that ran on their submitter.",
     DISPATCHER(ledger.caller_ran)},
    {"onCaller", "spillway_tasks_on_caller", NULL, "Tasks now running on their submitter.",
     DISPATCHER(on_caller)},
    {"wasted", "spillway_tasks_wasted_total", NULL, "Tasks that ran on for a client that had gone.",
     DISPATCHER(wasted)},
    {"permitsFree", "spillway_permits_free", NULL, "Free permits, where there is a limit.",
     DISPATCHER(permits_free)},
    {NULL, "spillway_threads_max", NULL, "The maxThreads setting.", DISPATCHER(max_threads)},
    {NULL, "spillway_queue_capacity", NULL, "The queue setting, where it is bounded.",
     DISPATCHER(queue)},
    {REFUSAL(SPW_REASON_QUEUE_FULL, "queue-full"),
     .help = "Tasks rejected, discarded or timed out in the queue, by reason."},
    {REFUSAL(SPW_REASON_NO_PERMIT, "no-permit")},
    {REFUSAL(SPW_REASON_DISCARDED, "discarded")},
    {REFUSAL(SPW_REASON_QUEUE_TIMEOUT, "queue-timeout")},
    {REFUSAL(SPW_REASON_BLOCK_TIMEOUT, "block-timeout")},
    {REFUSAL(SPW_REASON_SHUTDOWN, "shutdown")},
    {REFUSAL(SPW_REASON_NO_THREAD, "no-thread")},
    {REFUSAL(SPW_REASON_SERVER_BUSY, "server-busy")},
    {0},
};

#define POOL(member) offsetof(pool_figures, member)
#define POOL_REFUSAL(status, name) \
    NULL, "spillway_pool_refusals_total", "reason=\"" name "\"", .offset = POOL(failures[status])

const figure pool_figure_table[] = {
    {"active", "spillway_pool_connections", "state=\"active\"", "Connections, by state.",
     POOL(active)},
    {"idle", "spillway_pool_connections", "state=\"idle\"", NULL, POOL(idle)},
    {"waiters", "spillway_pool_waiters", NULL, "Threads waiting for a connection.", POOL(waiters)},
    {"opened", "spillway_pool_opened_total", NULL, "Sessions opened.", POOL(opened)},
    {"acquired", "spillway_pool_acquired_total", NULL, "Connections lent out.", POOL(acquired)},
    {NULL, "spillway_pool_size", NULL, "The size setting.", POOL(size)},
    {POOL_REFUSAL(REASON_POOL_TIMEOUT, "pool-timeout"),
     .help = "Steps that got no connection, by reason."},
    {POOL_REFUSAL(REASON_POOL_FULL, "pool-full")},
    {POOL_REFUSAL(REASON_DATABASE_UNAVAILABLE, "database-unavailable")},
    {0},
};

dispatcher_figures figures_of_dispatcher(const topology *current, size_t index)
{
    live_dispatcher *live = current->dispatchers[index];
    spw_snapshot seen = spw_observe(live->dispatcher);
    /* A worker between two tasks is not idle, so for that instant it hides a task on a caller. */
    uint64_t busy_workers = seen.saturation.threads - seen.idle_threads;
    dispatcher_figures figures = {
        .ledger = seen.ledger,
        .on_caller = seen.ledger.running - MIN(busy_workers, seen.ledger.running),
        .wasted = live->wasted,
        .threads = seen.saturation.threads,
        .idle_threads = seen.idle_threads,
        .largest_threads = seen.largest_threads,
        .permits_free = seen.settings.permits ? seen.permits_free : NO_FIGURE,
        .max_threads = seen.settings.max_threads,
        .queue = seen.settings.queue == SPW_UNBOUNDED ? NO_FIGURE : seen.settings.queue,
        .full = seen.full,
    };
    for (size_t why = 0; why < COUNT_OF(figures.refusals); why++)
        figures.refusals[why] = live->refusals[why];
    return figures;
}

pool_figures figures_of_pool(const topology *current, size_t index)
{
    live_pool *live = current->pools[index];
    pg_snapshot seen = pg_pool_observe(live->pool);
    pool_figures figures = {
        .active = seen.active,
        .idle = seen.idle,
        .waiters = seen.waiters,
        .size = current->config->pools[index].settings.size,
        .opened = seen.opened,
        .acquired = live->acquired,
    };
    for (size_t status = 0; status < COUNT_OF(figures.failures); status++)
        figures.failures[status] = live->failures[status];
    return figures;
}
