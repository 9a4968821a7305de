/* Which thread or queue place a task gets, and who moves up when one comes free. */
#include "internal.h"

static bool queue_has_room(const spw_dispatcher *d)
{
    return d->queue.length < d->settings.queue;
}

/* Whether a task should get a new thread even though it could wait in the queue. */
static inline bool prefers_new_thread(const spw_dispatcher *d)
{
    const spw_settings *settings = &d->settings;
    if (d->threads >= settings->max_threads)
        return false;
    return settings->growth == SPW_THREADS_FIRST || settings->thread_per_task ||
           d->threads < settings->threads || d->threads == 0;
}

bool spw_is_full(const spw_dispatcher *d)
{
    return !spw_has_permit(d) ||
           (d->idle_threads == 0 && !queue_has_room(d) && d->threads >= d->settings.max_threads);
}

/* The only way from the queue to a thread. Returns the task whose turn it is, still queued. */
static inline spw_task *next_in_queue(spw_dispatcher *d)
{
    if (d->expiry.enabled)
        spw_expire_overdue(d);
    spw_order order = d->settings.order;
    bool newest_first =
        order == SPW_LIFO || (order == SPW_ADAPTIVE_LIFO && d->expiry.codel.overloaded);
    const task_list *candidates = queue_highest(&d->queue);
    return newest_first ? candidates->last : candidates->first;
}

/*
 * As in the JDK, a task that causes a thread to be started runs on it, ahead of the queue. But it
 * may not pass a task of higher priority: that one gets the thread and leaves it a place.
 */
static bool place_with_new_thread(spw_dispatcher *d, spw_task *task)
{
    spw_task *rival = next_in_queue(d);
    if (!rival || rival->internal.priority <= task->internal.priority)
        return spw_start_worker(d, task);
    if (!spw_start_worker(d, rival))
        return false;
    spw_move(d, task, QUEUED);
    return true;
}

spw_reason spw_place(spw_dispatcher *d, spw_task *task)
{
    /* As in the JDK, the core fills up even while earlier threads are idle. */
    bool wants_thread =
        d->idle_threads > 0
            ? d->threads < d->settings.threads
            : prefers_new_thread(d) || (!queue_has_room(d) && d->threads < d->settings.max_threads);
    if (wants_thread && place_with_new_thread(d, task))
        return SPW_REASON_NONE;

    if (d->idle_threads > 0)
        spw_hand_to_idle_worker(d, task);
    else if (queue_has_room(d) && d->threads > 0)
        spw_move(d, task, QUEUED);
    else
        return wants_thread ? SPW_REASON_NO_THREAD : SPW_REASON_QUEUE_FULL;
    return SPW_REASON_NONE;
}

/* Returns whether the task whose turn it was has left the queue. */
static bool advance_queue(spw_dispatcher *d)
{
    spw_task *task = next_in_queue(d);
    if (!task)
        return false;
    if (d->idle_threads > 0) {
        spw_hand_to_idle_worker(d, task);
        return true;
    }
    if (prefers_new_thread(d) && spw_start_worker(d, task))
        return true;
    if (d->threads > 0)
        return false;
    spw_refuse(d, task, SPW_REJECTED, SPW_REASON_NO_THREAD);
    return true;
}

/* Returns whether a blocked submitter was released. They go by priority, then in turn. */
static bool advance_blocked(spw_dispatcher *d)
{
    spw_task *task = queue_highest(&d->blocked)->first;
    if (!task)
        return false;
    spw_reason reason = spw_place(d, task);
    if (reason == SPW_REASON_NO_THREAD)
        spw_refuse(d, task, SPW_REJECTED, reason);
    return reason != SPW_REASON_QUEUE_FULL;
}

static uint32_t threads_to_keep(const spw_dispatcher *d)
{
    return d->settings.thread_per_task ? 0 : d->settings.max_threads;
}

void spw_rebalance(spw_dispatcher *d)
{
    spw_dismiss_idle_workers(d, threads_to_keep(d));
    while (advance_queue(d) || advance_blocked(d)) {
    }
    if (d->shut_down)
        spw_dismiss_idle_workers(d, 0);
}

spw_task *spw_take_next(spw_dispatcher *d)
{
    spw_task *task = d->threads <= threads_to_keep(d) ? next_in_queue(d) : NULL;
    if (!task)
        return NULL;

    /* In a FIFO queue this task is next, and its cache lines are probably on another core. */
    const spw_task *after = task->internal.next;
    if (after) {
        __builtin_prefetch(&after->run, 1);
        __builtin_prefetch(after->result.thread, 1);
        __builtin_prefetch(after->internal.next, 1);
    }
    spw_move(d, task, RUNNING);
    if (d->blocked.length > 0 || prefers_new_thread(d))
        spw_rebalance(d);
    return task;
}
