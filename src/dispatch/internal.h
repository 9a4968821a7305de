/*
 * A task's phases. spw_move makes every change, which is why the ledger always balances.
 *
 *     ARRIVING -> BLOCKED -> QUEUED -> RUNNING -> ENDED      (any of the middle three is optional)
 *
 * A diverted task ends on one dispatcher's ledger and is ARRIVING at the next.
 *
 * Whenever the lock is free:
 *   - no task is queued while a worker is idle, and none is blocked while there is room;
 *   - a queued task has at least one worker to wait for;
 *   - a task handed to a worker is RUNNING, and a worker told to leave is out of `threads`, even
 *     if that thread has yet to wake. So the state never lags behind a decision;
 *   - the permits in use are the tasks blocked, queued and running. They have no counter that
 *     could leak.
 *
 * Lock rules. One mutex guards the dispatcher and the `internal` part of its tasks. No thread
 * holds two. Of the user's code only on_stop and a queue visitor run under it: tasks that end are
 * collected, and spw_unlock tells their owners afterwards.
 */
#ifndef SPILLWAY_INTERNAL_H
#define SPILLWAY_INTERNAL_H

#include "spillway.h"
#include "system/system.h"

#include <sys/queue.h>

#pragma GCC visibility push(hidden)

typedef enum { ARRIVING, BLOCKED, QUEUED, RUNNING, ENDED } task_phase;

/* A task's `control` word: whether it was submitted, and how a stop request says it must end. */
#define CONTROL_SUBMITTED 0x10000U
#define CONTROL_STOP(outcome, reason) ((uint32_t)(outcome) | (uint32_t)(reason) << 8)
#define STOP_OUTCOME(control) ((spw_outcome)((control)&0xff))
#define STOP_REASON(control) ((spw_reason)((control) >> 8 & 0xff))

typedef struct {
    spw_task *first, *last;
    uint32_t length;
} task_list;

/* Lives on the stack of a submitter that SPW_BLOCK holds. */
typedef struct {
    spw_cond released;
    bool waiting;
    spw_outcome outcome;
} blocked_submitter;

struct spw_dispatcher {
    spw_mutex lock;
    task_list tasks[ENDED]; /* by phase; ARRIVING tasks are on no list */
    uint64_t submitted;
    uint64_t ended[SPW_DIVERTED + 1];
    LIST_HEAD(, worker) idle; /* most recent first, so that spare threads reach their keep-alive */
    uint32_t threads;
    int naps_due;
    bool shut_down;

    /* Left for spw_unlock. */
    task_list untold;
    uint32_t *sleeper;

    spw_settings settings;
    uint64_t caller_ran;
    uint64_t threads_started;
    uint32_t largest_threads;

    /* Threads that will take the lock again: workers, blocked submitters, tellers of outcomes. */
    uint32_t attendants;
    /* Atomic. ARRIVING tasks that were diverted here, or whose offer has yet to be completed. */
    uint32_t expected;
    spw_cond terminated;
    /* A worker that leaves joins the one before it, and spw_destroy joins the last. */
    spw_thread last_to_leave;
    bool any_left;

    struct {
        spw_thread thread;
        spw_cond changed;
        bool started, parked, stopping;
    } expiry;

    spw_options options;
    char name[SPW_NAME_MAX + 1];
};

static inline uint32_t spw_in_flight(const spw_dispatcher *d)
{
    return d->tasks[BLOCKED].length + d->tasks[QUEUED].length + d->tasks[RUNNING].length;
}

static inline bool spw_has_permit(const spw_dispatcher *d)
{
    return d->settings.permits == 0 || spw_in_flight(d) < d->settings.permits;
}

static inline uint32_t spw_control(const spw_task *task)
{
    return __atomic_load_n(&task->internal.control, __ATOMIC_ACQUIRE);
}

/* Functions that take a dispatcher need its lock held, unless they say otherwise. */

/* ledger.c */
void spw_move(spw_dispatcher *d, spw_task *task, task_phase phase);
void spw_tell_on_unlock(spw_dispatcher *d, spw_task *task);
void spw_end(spw_dispatcher *d, spw_task *task, spw_outcome outcome, spw_reason reason);
void spw_refuse(spw_dispatcher *d, spw_task *task, spw_outcome outcome, spw_reason reason);
void spw_expect(spw_dispatcher *d, spw_task *task);
spw_dispatcher *spw_arrive(spw_task *task);
void spw_divert(spw_dispatcher *d, spw_task *task);
spw_saturation spw_saturation_of(const spw_dispatcher *d);
bool spw_is_terminated(const spw_dispatcher *d);
void spw_attendant_leaves(spw_dispatcher *d);
void spw_unlock(spw_dispatcher *d);
/* For a thread that already counts in `attendants`. */
void spw_unlock_as_attendant(spw_dispatcher *d);

/* placement.c */
spw_reason spw_place(spw_dispatcher *d, spw_task *task);
void spw_rebalance(spw_dispatcher *d);
spw_task *spw_take_queued(spw_dispatcher *d);
bool spw_is_full(const spw_dispatcher *d);

/* worker.c */
bool spw_start_worker(spw_dispatcher *d, spw_task *task);
bool spw_hand_to_idle_worker(spw_dispatcher *d, spw_task *task);
void spw_dismiss_idle_workers(spw_dispatcher *d, uint32_t threads_to_keep);
void spw_poke_idle_workers(spw_dispatcher *d);
uint32_t spw_count_idle_workers(const spw_dispatcher *d);
/* Call without the lock. Returns with it held and the task ended. */
spw_outcome spw_run_and_lock(spw_dispatcher *d, spw_task *task, spw_placement placement);

/* expiry.c */
int spw_expiry_prepare(spw_dispatcher *d, int64_t queue_timeout);
void spw_expiry_watch(spw_dispatcher *d, spw_task *task);
bool spw_expire_overdue(spw_dispatcher *d);
/* Call without the lock. */
void spw_expiry_stop(spw_dispatcher *d);

/* task.c */
bool spw_stop(spw_dispatcher *d, spw_task *task, spw_outcome outcome, spw_reason reason);
void spw_tell_owner(spw_task *task);

#pragma GCC visibility pop

#endif
