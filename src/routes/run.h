/*
 * A run is one list of steps carried out: its task, and the child tasks that it waits for. Only
 * one of them executes at a time, so they share the run's members without a lock. The loop reads
 * those only after the task has ended.
 */
#ifndef ROUTES_RUN_H
#define ROUTES_RUN_H

#include "runtime/node.h"

/* Why a step failed. */
typedef struct {
    reason reason;                    /* REASON_NONE until one has */
    const spw_dispatcher *refused_by; /* with `saturation`, if a child task was refused */
    spw_saturation saturation;
    const char *pool; /* with `message`, if the database or its pool was the cause */
    pg_message message;
} step_failure;

typedef struct {
    spw_task task;
    node *node;
    topology *topology; /* held from run_init to run_destroy */
    const step_list *work;
    uint64_t random; /* the generator's state */
    uint64_t hold_ticket;
    parker parker;

    /* Set by the loop when the client stops waiting; cleared by whoever counts the waste. */
    _Atomic(live_dispatcher *) waste_account;

    /* The lock guards the two members after it. It may be held over a dispatcher's, and over that
     * of a run which this one is submitting. */
    pthread_mutex_t lock;
    bool (*stop_task)(spw_task *task); /* NULL until the run is stopped */
    struct awaited_task *awaited;

    bool step_began; /* from here on, a retry could repeat an effect */
    int64_t pool_wait;
    step_failure failure;
} run;

/* The caller then sets task.on_done and submits the task. Waits end at `limit`, come what may. */
void run_init(run *self, node *owner, topology *held, const step_list *work, uint64_t seed,
              int64_t limit);
void run_destroy(run *self);

/* Readies a run that was refused, and never stopped, for other work. */
void run_restart(run *self, const step_list *work);

/* Applies spw_cancel or spw_expire to the task and its children. Returns what that returned. */
bool run_stop(run *self, bool (*stop_task)(spw_task *task));

/* Counts the run as wasted if its client has gone, unless that has been counted already. */
void run_count_waste(run *self);

/* ---- For the steps, on the run's own threads ---- */

/* Each of these two stops the child if the run is stopped before it returns. */

/* Submits a task of this run, and returns its outcome. */
spw_outcome run_call(run *self, spw_dispatcher *dispatcher, spw_task *child);

/* Submits another run, and returns what spw_submit does. */
spw_outcome run_submit(run *self, spw_dispatcher *dispatcher, run *child);

/* Makes a task that carries out steps for the run. */
void run_prepare_task(run *self, spw_task *task, bool (*body)(spw_task *task));

/* The body of such a task. */
bool run_in_task(run *self, spw_task *task, const step_list *work);

/* steps.c: returns false, with self->failure set unless the run was stopped. */
bool run_steps(run *self, const step_list *work);

#endif
