/*
 * The two rules that end a task for waiting too long: the queue timeout and CoDel. Both apply
 * before a task leaves the queue for a worker. A timer thread applies them too, because they matter
 * most when every worker is stuck. Only the oldest task needs watching.
 *
 * folly samples the wait of each task that it dequeues. We sample the wait of the oldest task at
 * those moments. That is the same in a FIFO queue, and it keeps a backlog visible when LIFO or
 * priorities let fresh tasks pass it.
 */
#include "internal.h"

static int64_t earlier(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

/* Adaptive LIFO needs CoDel's test for overload even when CoDel is not to shed anything. */
static const spw_codel *overload_test(const spw_settings *settings)
{
    static const spw_codel by_default = {SPW_CODEL_TARGET, SPW_CODEL_INTERVAL};
    return settings->codel.target != 0 ? &settings->codel : &by_default;
}

static int64_t timeout_time(const spw_dispatcher *d, const spw_task *task)
{
    if (d->settings.queue_timeout == 0)
        return SPW_FOREVER;
    return spw_deadline(task->internal.as.queued_at, d->settings.queue_timeout);
}

static int64_t shed_time(const spw_dispatcher *d, const spw_task *task)
{
    if (d->settings.codel.target == 0)
        return SPW_FOREVER;
    return codel_shed_time(&d->expiry.codel, &d->settings.codel, task->internal.as.queued_at);
}

static int64_t next_check(const spw_dispatcher *d)
{
    const spw_task *oldest = queue_oldest(&d->queue);
    if (!oldest)
        return SPW_FOREVER;
    int64_t due = earlier(timeout_time(d, oldest), shed_time(d, oldest));
    return d->expiry.detects_overload ? earlier(due, d->expiry.codel.interval_end) : due;
}

void spw_expiry_reschedule(spw_dispatcher *d)
{
    int64_t due = next_check(d);
    if (due < d->expiry.timer_due) {
        d->expiry.timer_due = due;
        spw_cond_signal(&d->expiry.changed);
    }
}

/* Brings CoDel's interval up to date. Returns how long the oldest task has waited. */
static int64_t advance_codel(spw_dispatcher *d, int64_t now)
{
    const spw_task *oldest = queue_oldest(&d->queue);
    int64_t wait = oldest ? now - oldest->internal.as.queued_at : 0;
    codel_advance(&d->expiry.codel, overload_test(&d->settings), now, wait);
    return wait;
}

void spw_sample_queue_wait(spw_dispatcher *d)
{
    int64_t wait = advance_codel(d, spw_now());
    codel_record(&d->expiry.codel, wait);
}

/*
 * Nothing here reschedules the timer. While a task is queued the timer is due no later than the
 * end of CoDel's interval, and only the end of an interval can bring an expiry forward.
 */
bool spw_expire_overdue(spw_dispatcher *d)
{
    if (d->queue.length == 0)
        return false;
    int64_t now = spw_now();
    if (d->expiry.detects_overload)
        advance_codel(d, now);

    uint32_t length_before = d->queue.length;
    for (spw_task *oldest; (oldest = queue_oldest(&d->queue));) {
        int64_t times_out = timeout_time(d, oldest);
        int64_t is_shed = shed_time(d, oldest);
        if (now < earlier(times_out, is_shed))
            break;
        codel_record(&d->expiry.codel, now - oldest->internal.as.queued_at);
        spw_refuse(d, oldest, SPW_EXPIRED,
                   times_out <= is_shed ? SPW_REASON_QUEUE_TIMEOUT : SPW_REASON_CODEL);
    }
    return d->queue.length < length_before;
}

static void *timer_main(void *dispatcher)
{
    spw_dispatcher *d = dispatcher;
    spw_thread_set_kernel_name(d->name, "-timer");
    spw_mutex_lock(&d->lock);
    while (!d->expiry.timer_stopping) {
        if (spw_expire_overdue(d)) {
            spw_rebalance(d);
            spw_unlock(d);
            spw_mutex_lock(&d->lock);
        } else {
            d->expiry.timer_due = next_check(d);
            spw_cond_wait(&d->expiry.changed, &d->lock, d->expiry.timer_due);
        }
    }
    spw_mutex_unlock(&d->lock);
    return NULL;
}

static void set_queued_at(spw_task *task, void *now)
{
    task->internal.as.queued_at = *(int64_t *)now;
}

int spw_expiry_configure(spw_dispatcher *d, const spw_settings *settings)
{
    bool detects_overload = settings->codel.target != 0 || settings->order == SPW_ADAPTIVE_LIFO;
    bool enabled = detects_overload || settings->queue_timeout != 0;
    if (enabled && !d->expiry.timer_started) {
        int error = spw_thread_start(&d->expiry.timer, d->options.stack_size, timer_main, d);
        if (error)
            return error;
        d->expiry.timer_started = true;
    }
    /* Nobody noted when the tasks already here were queued, so they age from now. */
    if (enabled && !spw_times_queue(d))
        queue_visit(&d->queue, set_queued_at, &(int64_t){spw_now()});

    const spw_codel *before = overload_test(&d->settings);
    const spw_codel *after = overload_test(settings);
    if (detects_overload != d->expiry.detects_overload || after->target != before->target ||
        after->interval != before->interval)
        d->expiry.codel = (codel_state){0};
    d->expiry.enabled = enabled;
    d->expiry.detects_overload = detects_overload;
    spw_cond_signal(&d->expiry.changed);
    return 0;
}

void spw_expiry_stop(spw_dispatcher *d)
{
    spw_mutex_lock(&d->lock);
    bool started = d->expiry.timer_started;
    d->expiry.timer_stopping = true;
    spw_cond_signal(&d->expiry.changed);
    spw_mutex_unlock(&d->lock);
    if (started)
        spw_thread_join(d->expiry.timer);
}
