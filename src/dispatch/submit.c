/* The ways in, and the six policies for a task that finds no room. */
#include "internal.h"

/* What admission says, in place of an outcome, to a caller that may neither run nor block. */
enum { NEEDS_CALLER = -1 };

static void claim(spw_dispatcher *d, spw_task *task)
{
    if (d->options.timing)
        task->result.submitted_at = spw_now();
    __atomic_store_n(&task->internal.owner, d, __ATOMIC_RELAXED);
    __atomic_fetch_or(&task->internal.control, CONTROL_SUBMITTED, __ATOMIC_ACQ_REL);
}

static spw_outcome refuse(spw_dispatcher *d, spw_task *task, spw_reason reason)
{
    spw_outcome outcome = reason == SPW_REASON_DISCARDED ? SPW_DISCARDED : SPW_REJECTED;
    spw_refuse(d, task, outcome, reason);
    return outcome;
}

/* Ends a task that was asked to stop before it got here. Returns SPW_PENDING for any other. */
static spw_outcome end_if_stopped(spw_dispatcher *d, spw_task *task)
{
    uint32_t control = spw_control(task);
    if (STOP_OUTCOME(control) != SPW_PENDING)
        spw_end(d, task, STOP_OUTCOME(control), STOP_REASON(control));
    return STOP_OUTCOME(control);
}

static spw_outcome run_on_caller(spw_dispatcher *d, spw_task *task)
{
    spw_move(d, task, RUNNING);
    d->caller_ran++;
    spw_unlock(d);
    return spw_run_and_lock(d, task, SPW_ON_CALLER);
}

static spw_outcome replace_oldest(spw_dispatcher *d, spw_task *task)
{
    refuse(d, d->tasks[QUEUED].first, SPW_REASON_DISCARDED);
    spw_move(d, task, QUEUED);
    spw_expiry_watch(d, task);
    return SPW_PENDING;
}

/* Once another thread has placed the task it may end and be freed, so only `self` is safe. */
static spw_outcome block_caller(spw_dispatcher *d, spw_task *task)
{
    blocked_submitter self = {.released = SPW_COND_INITIALIZER, .waiting = true};
    int64_t deadline = spw_deadline(spw_now(), d->settings.block_timeout);
    task->internal.as.blocked_submitter = &self;
    spw_move(d, task, BLOCKED);
    d->attendants++;

    if (d->options.on_block) {
        spw_unlock_as_attendant(d);
        d->options.on_block(d->options.context);
        spw_mutex_lock(&d->lock);
    }
    while (self.waiting && spw_cond_wait(&self.released, &d->lock, deadline)) {
    }
    if (self.waiting)
        refuse(d, task, SPW_REASON_BLOCK_TIMEOUT);
    if (self.outcome != SPW_PENDING)
        spw_tell_on_unlock(d, task);

    spw_attendant_leaves(d);
    spw_cond_destroy(&self.released);
    return self.outcome;
}

/* Returns SPW_PENDING, an outcome (SPW_DIVERTED included) or NEEDS_CALLER, with the lock held. */
static int admit_to(spw_dispatcher *d, spw_task *task, bool caller_is_free)
{
    spw_outcome stopped = end_if_stopped(d, task);
    if (stopped != SPW_PENDING)
        return stopped;
    if (d->shut_down)
        return refuse(d, task, SPW_REASON_SHUTDOWN);
    if (!spw_has_permit(d))
        return refuse(d, task, SPW_REASON_NO_PERMIT);

    spw_reason reason = spw_place(d, task);
    if (reason == SPW_REASON_NONE)
        return SPW_PENDING;
    if (reason != SPW_REASON_QUEUE_FULL)
        return refuse(d, task, reason);

    switch (d->settings.policy) {
    case SPW_ABORT:
        break;
    case SPW_CALLER_RUNS:
        return caller_is_free ? (int)run_on_caller(d, task) : NEEDS_CALLER;
    case SPW_DISCARD:
        return refuse(d, task, SPW_REASON_DISCARDED);
    case SPW_DISCARD_OLDEST:
        return replace_oldest(d, task);
    case SPW_BLOCK:
        return caller_is_free ? (int)block_caller(d, task) : NEEDS_CALLER;
    case SPW_FALLBACK:
        /* Dispatchers are reconfigured one at a time, so a cycle can exist for a moment. */
        if (task->internal.diversions == SPW_FALLBACK_CHAIN_MAX)
            break;
        spw_divert(d, task);
        return SPW_DIVERTED;
    }
    return refuse(d, task, SPW_REASON_QUEUE_FULL);
}

static int admit(spw_task *task, bool caller_is_free)
{
    int verdict;
    do {
        spw_dispatcher *d = spw_arrive(task);
        verdict = admit_to(d, task, caller_is_free);
        if (verdict == NEEDS_CALLER)
            spw_expect(d, task);
        spw_unlock(d);
    } while (verdict == SPW_DIVERTED);
    return verdict;
}

spw_outcome spw_submit(spw_dispatcher *dispatcher, spw_task *task)
{
    claim(dispatcher, task);
    return (spw_outcome)admit(task, true);
}

bool spw_offer(spw_dispatcher *dispatcher, spw_task *task)
{
    claim(dispatcher, task);
    return admit(task, false) != NEEDS_CALLER;
}

spw_outcome spw_insist(spw_task *task)
{
    return (spw_outcome)admit(task, true);
}

void spw_reject(spw_dispatcher *dispatcher, spw_task *task, spw_reason reason)
{
    if (!(spw_control(task) & CONTROL_SUBMITTED))
        claim(dispatcher, task);
    /* An offer may have followed fallbacks before it gave up. */
    spw_dispatcher *d = spw_arrive(task);
    if (end_if_stopped(d, task) == SPW_PENDING)
        spw_refuse(d, task, SPW_REJECTED, reason);
    spw_unlock(d);
}
