/*
 * The queue timeout. A thread of its own enforces it, because it matters most when every worker
 * is stuck. The queue is in order of age, so only its head needs watching.
 */
#include "internal.h"

static int64_t next_expiry(const spw_dispatcher *d)
{
    const spw_task *oldest = d->tasks[QUEUED].first;
    if (!oldest || d->settings.queue_timeout == 0)
        return SPW_FOREVER;
    return spw_deadline(oldest->internal.as.queued_at, d->settings.queue_timeout);
}

/* Expires the head of the queue if it is due. */
bool spw_expire_overdue(spw_dispatcher *d)
{
    int64_t due = next_expiry(d);
    if (due == SPW_FOREVER || spw_now() < due)
        return false;
    spw_refuse(d, d->tasks[QUEUED].first, SPW_EXPIRED, SPW_REASON_QUEUE_TIMEOUT);
    return true;
}

static void *expiry_main(void *dispatcher)
{
    spw_dispatcher *d = dispatcher;
    spw_thread_set_kernel_name(d->name, "-timer");
    spw_mutex_lock(&d->lock);
    while (!d->expiry.stopping) {
        if (spw_expire_overdue(d)) {
            spw_rebalance(d);
            spw_unlock(d);
            spw_mutex_lock(&d->lock);
        } else {
            int64_t due = next_expiry(d);
            d->expiry.parked = due == SPW_FOREVER;
            spw_cond_wait(&d->expiry.changed, &d->lock, due);
        }
    }
    spw_mutex_unlock(&d->lock);
    return NULL;
}

/* Call just before `queue_timeout` takes effect. Changes nothing if it fails. */
int spw_expiry_prepare(spw_dispatcher *d, int64_t queue_timeout)
{
    if (queue_timeout == 0)
        return 0;
    if (!d->expiry.started) {
        int error = spw_thread_start(&d->expiry.thread, d->options.stack_size, expiry_main, d);
        if (error)
            return error;
        d->expiry.started = true;
    }
    if (d->settings.queue_timeout == 0 && !d->options.timing) {
        /* Nobody noted when these were queued, so they age from now. */
        int64_t now = spw_now();
        for (spw_task *task = d->tasks[QUEUED].first; task; task = task->internal.next)
            task->internal.as.queued_at = now;
    }
    spw_cond_signal(&d->expiry.changed);
    return 0;
}

/* Call when a task has just been queued. */
void spw_expiry_watch(spw_dispatcher *d, spw_task *task)
{
    if (d->settings.queue_timeout != 0 || d->options.timing)
        task->internal.as.queued_at = spw_now();
    if (d->settings.queue_timeout != 0 && d->expiry.parked) {
        d->expiry.parked = false;
        spw_cond_signal(&d->expiry.changed);
    }
}

void spw_expiry_stop(spw_dispatcher *d)
{
    spw_mutex_lock(&d->lock);
    bool started = d->expiry.started;
    d->expiry.stopping = true;
    spw_cond_signal(&d->expiry.changed);
    spw_mutex_unlock(&d->lock);
    if (started)
        spw_thread_join(d->expiry.thread);
}
