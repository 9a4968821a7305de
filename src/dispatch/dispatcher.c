/* A dispatcher's life: creation, reconfiguration, observation and shutdown. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int spw_create(spw_dispatcher **created, const spw_options *options, const spw_settings *settings)
{
    *created = NULL;
    size_t name_length = options->name ? strlen(options->name) : 0;
    if (name_length == 0 || name_length > SPW_NAME_MAX)
        return EINVAL;

    spw_dispatcher *d = malloc(sizeof *d);
    if (!d)
        return ENOMEM;
    *d = (spw_dispatcher){
        .lock = SPW_MUTEX_INITIALIZER,
        .terminated = SPW_COND_INITIALIZER,
        .expiry.changed = SPW_COND_INITIALIZER,
        .options = *options,
    };
    memcpy(d->name, options->name, name_length + 1);
    d->options.name = d->name;

    int error = spw_reconfigure(d, settings);
    if (error)
        spw_destroy(d);
    else
        *created = d;
    return error;
}

int spw_reconfigure(spw_dispatcher *d, const spw_settings *settings)
{
    if (spw_settings_error(settings) || settings->fallback == d)
        return EINVAL;

    spw_mutex_lock(&d->lock);
    int error = spw_expiry_configure(d, settings);
    if (!error) {
        spw_limit_configure(&d->adaptive, &d->settings.adaptive, &settings->adaptive);
        bool adaptive = settings->adaptive.algorithm != SPW_NOT_ADAPTIVE;
        d->limit = adaptive ? (uint32_t)d->adaptive.estimate : settings->permits;
        d->settings = *settings;
        spw_rebalance(d);
        spw_refresh_idle_workers(d);
    }
    spw_unlock(d);
    return error;
}

const char *spw_name(const spw_dispatcher *d)
{
    return d->name;
}

void *spw_context(const spw_dispatcher *d)
{
    return d->options.context;
}

spw_snapshot spw_observe(spw_dispatcher *d)
{
    spw_mutex_lock(&d->lock);
    uint32_t in_flight = spw_in_flight(d);
    const spw_task *oldest = queue_oldest(&d->queue);
    spw_snapshot snapshot = {
        .settings = d->settings,
        .ledger.submitted = d->submitted,
        .ledger.blocked = d->blocked.length,
        .ledger.queued = d->queue.length,
        .ledger.running = d->running_count,
        .ledger.completed = d->ended[SPW_COMPLETED],
        .ledger.failed = d->ended[SPW_FAILED],
        .ledger.rejected = d->ended[SPW_REJECTED],
        .ledger.discarded = d->ended[SPW_DISCARDED],
        .ledger.expired = d->ended[SPW_EXPIRED],
        .ledger.cancelled = d->ended[SPW_CANCELLED],
        .ledger.diverted = d->ended[SPW_DIVERTED],
        .ledger.caller_ran = d->caller_ran,
        .saturation = spw_saturation_of(d),
        .idle_threads = d->idle_threads,
        .largest_threads = d->largest_threads,
        .permits_free = d->limit > in_flight ? d->limit - in_flight : 0,
        .full = spw_is_full(d),
        .shut_down = d->shut_down,
        .terminated = spw_is_terminated(d),
        .overloaded = oldest && d->expiry.codel.overloaded,
        .limit = d->limit,
        .oldest_queued_at = oldest && d->options.timing ? oldest->internal.as.queued_at : 0,
    };
    spw_mutex_unlock(&d->lock);
    return snapshot;
}

void spw_visit_queue(spw_dispatcher *d, void (*visit)(spw_task *task, void *context), void *context)
{
    spw_mutex_lock(&d->lock);
    queue_visit(&d->queue, visit, context);
    spw_mutex_unlock(&d->lock);
}

static void cancel_accepted_tasks(spw_dispatcher *d)
{
    while (d->queue.length > 0)
        spw_stop(d, queue_oldest(&d->queue), SPW_CANCELLED, SPW_REASON_SHUTDOWN);
    for (spw_task *task = d->running.first; task; task = task->internal.next)
        spw_stop(d, task, SPW_CANCELLED, SPW_REASON_SHUTDOWN);
}

static void shut_down(spw_dispatcher *d, bool cancel_accepted)
{
    spw_mutex_lock(&d->lock);
    d->shut_down = true;
    while (d->blocked.length > 0)
        spw_refuse(d, queue_oldest(&d->blocked), SPW_REJECTED, SPW_REASON_SHUTDOWN);
    if (cancel_accepted)
        cancel_accepted_tasks(d);
    spw_rebalance(d);
    spw_cond_broadcast(&d->terminated);
    spw_unlock(d);
}

void spw_shutdown(spw_dispatcher *d)
{
    shut_down(d, false);
}

void spw_shutdown_now(spw_dispatcher *d)
{
    shut_down(d, true);
}

bool spw_await_termination(spw_dispatcher *d, int64_t timeout)
{
    int64_t deadline = spw_deadline(spw_now(), timeout);
    spw_mutex_lock(&d->lock);
    while (!spw_is_terminated(d) && timeout > 0 &&
           spw_cond_wait(&d->terminated, &d->lock, deadline)) {
    }
    bool terminated = spw_is_terminated(d);
    spw_mutex_unlock(&d->lock);
    return terminated;
}

void spw_destroy(spw_dispatcher *d)
{
    if (!d)
        return;
    spw_shutdown(d);
    spw_await_termination(d, SPW_FOREVER);
    spw_expiry_stop(d);
    if (d->any_left)
        spw_thread_join(d->last_to_leave);
    spw_cond_destroy(&d->expiry.changed);
    spw_cond_destroy(&d->terminated);
    spw_mutex_destroy(&d->lock);
    free(d);
}
