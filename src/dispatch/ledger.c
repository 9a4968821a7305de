/* Every change to a task's phase, and the telling of outcomes once the lock is released. */
#include "internal.h"

static void append(task_list *list, spw_task *task)
{
    task->internal.next = NULL;
    task->internal.previous = list->last;
    *(list->last ? &list->last->internal.next : &list->first) = task;
    list->last = task;
    list->length++;
}

static void unlink_from(task_list *list, spw_task *task)
{
    spw_task *next = task->internal.next;
    spw_task *previous = task->internal.previous;
    *(previous ? &previous->internal.next : &list->first) = next;
    *(next ? &next->internal.previous : &list->last) = previous;
    list->length--;
}

static void release_submitter(spw_task *task)
{
    blocked_submitter *submitter = task->internal.as.blocked_submitter;
    submitter->waiting = false;
    submitter->outcome = task->result.outcome;
    spw_cond_signal(&submitter->released);
}

void spw_move(spw_dispatcher *d, spw_task *task, task_phase phase)
{
    task_phase from = task->internal.phase;
    if (from == ARRIVING)
        d->submitted++;
    else
        unlink_from(&d->tasks[from], task);
    if (from == BLOCKED)
        release_submitter(task);

    task->internal.phase = (uint8_t)phase;
    if (phase != ENDED)
        append(&d->tasks[phase], task);
}

void spw_tell_on_unlock(spw_dispatcher *d, spw_task *task)
{
    append(&d->untold, task);
}

void spw_end(spw_dispatcher *d, spw_task *task, spw_outcome outcome, spw_reason reason)
{
    task->result.outcome = outcome;
    task->result.reason = reason;
    task->result.dispatcher = d;
    bool was_blocked = task->internal.phase == BLOCKED;
    spw_move(d, task, ENDED);
    d->ended[outcome]++;
    __atomic_store_n(&task->internal.owner, NULL, __ATOMIC_RELEASE);
    /* A blocked submitter tells its own task, which it may free as soon as spw_submit returns. */
    if (!was_blocked)
        spw_tell_on_unlock(d, task);
}

void spw_refuse(spw_dispatcher *d, spw_task *task, spw_outcome outcome, spw_reason reason)
{
    task->result.saturation = spw_saturation_of(d);
    spw_end(d, task, outcome, reason);
}

/* Keeps `d` from terminating until the task comes back to it. Needs no lock of `d`'s. */
void spw_expect(spw_dispatcher *d, spw_task *task)
{
    task->internal.expected = true;
    __atomic_add_fetch(&d->expected, 1, __ATOMIC_RELAXED);
}

/* Call without the lock. Returns the dispatcher that an ARRIVING task is bound for, locked. */
spw_dispatcher *spw_arrive(spw_task *task)
{
    spw_dispatcher *d = __atomic_load_n(&task->internal.owner, __ATOMIC_RELAXED);
    spw_mutex_lock_with_backoff(&d->lock);
    if (task->internal.expected) {
        task->internal.expected = false;
        __atomic_sub_fetch(&d->expected, 1, __ATOMIC_RELAXED);
    }
    return d;
}

void spw_divert(spw_dispatcher *d, spw_task *task)
{
    spw_move(d, task, ENDED);
    d->ended[SPW_DIVERTED]++;
    task->internal.phase = ARRIVING;
    task->internal.diversions++;
    spw_expect(d->settings.fallback, task);
    /* From here on the fallback's lock guards the task. */
    __atomic_store_n(&task->internal.owner, d->settings.fallback, __ATOMIC_RELEASE);
}

spw_saturation spw_saturation_of(const spw_dispatcher *d)
{
    return (spw_saturation){
        .running = d->tasks[RUNNING].length,
        .threads = d->threads,
        .max_threads = d->settings.max_threads,
        .queued = d->tasks[QUEUED].length,
        .queue = d->settings.queue,
        .policy = d->settings.policy,
    };
}

bool spw_is_terminated(const spw_dispatcher *d)
{
    return d->shut_down && d->attendants == 0 && d->untold.length == 0 && spw_in_flight(d) == 0 &&
           __atomic_load_n(&d->expected, __ATOMIC_RELAXED) == 0;
}

void spw_attendant_leaves(spw_dispatcher *d)
{
    d->attendants--;
    if (spw_is_terminated(d))
        spw_cond_broadcast(&d->terminated);
}

static bool was_refused(const spw_result *result)
{
    return result->outcome == SPW_REJECTED || result->outcome == SPW_DISCARDED ||
           result->reason == SPW_REASON_QUEUE_TIMEOUT;
}

void spw_unlock_as_attendant(spw_dispatcher *d)
{
    spw_task *task = d->untold.first;
    uint32_t *sleeper = d->sleeper;
    d->untold = (task_list){0};
    d->sleeper = NULL;
    spw_mutex_unlock(&d->lock);

    if (sleeper)
        spw_futex_wake(sleeper);
    while (task) {
        spw_task *next = task->internal.next;
        if (was_refused(&task->result) && d->options.on_reject)
            d->options.on_reject(d->options.context, task);
        spw_tell_owner(task);
        task = next;
    }
}

void spw_unlock(spw_dispatcher *d)
{
    if (d->untold.length == 0) {
        spw_unlock_as_attendant(d); /* which will not touch `d` once it is unlocked */
        return;
    }
    /* A waiter may call spw_destroy as soon as it is told, so hold termination off till then. */
    d->attendants++;
    spw_unlock_as_attendant(d);
    spw_mutex_lock(&d->lock);
    spw_attendant_leaves(d);
    spw_mutex_unlock(&d->lock);
}
