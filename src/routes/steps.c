/* What each kind of step does. All of it runs on a dispatcher's thread, never on the loop. */
#include "routes/run.h"

#include "base/log.h"
#include "base/random.h"

#include <stdlib.h>
#include <time.h>

/* The connections that enclosing withConnection steps hold on this task, innermost first. */
typedef struct held_connection {
    size_t pool;
    pg_connection *connection;
    const struct held_connection *outer;
} held_connection;

static int64_t thread_cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SPW_SECOND + used.tv_nsec;
}

static bool burn_cpu(run *self, int64_t duration)
{
    int64_t until = thread_cpu_time() + duration;
    while (thread_cpu_time() < until) {
        /* Reading that clock is a system call; this keeps most of the time in user space. */
        for (volatile int spin = 0; spin < 5000; spin++) {
        }
        if (parker_is_interrupted(&self->parker))
            return false;
    }
    return true;
}

static bool succeeded_in_pool(run *self, size_t pool, reason status, const pg_message *message)
{
    if (status != REASON_NONE && status != REASON_INTERRUPTED)
        self->failure = (step_failure){
            .reason = status,
            .pool = self->topology->config->pools[pool].name,
            .message = *message,
        };
    return status == REASON_NONE;
}

static bool query(run *self, const step *current, pg_connection *connection)
{
    pg_message message;
    self->step_began = true;
    reason status = current->kind == STEP_SQL
                        ? pg_query(connection, &self->parker, current->sql, 0, &message)
                        : pg_sleep(connection, &self->parker,
                                   distribution_draw(&current->time, &self->random), &message);
    return succeeded_in_pool(self, current->target, status, &message);
}

/* A child that ran has recorded its own failure, and one that was stopped needs none. */
static bool fail_for_child(run *self, const spw_result *child)
{
    if (!self->failure.reason && child->reason != SPW_REASON_NONE &&
        child->reason != SPW_REASON_DEADLINE)
        self->failure = (step_failure){
            .reason = reason_from_dispatcher(child->reason),
            .refused_by = child->outcome == SPW_CANCELLED ? NULL : child->dispatcher,
            .saturation = child->saturation,
        };
    return false;
}

/* The work of a `submit` step, which outlives its request. */
typedef struct {
    run run;
    atomic_int owners; /* its submitter until the submit returns, and its task */
} background_run;

static void release_background(background_run *self)
{
    if (--self->owners > 0)
        return;
    run_destroy(&self->run);
    free(self);
}

static void on_background_done(spw_task *task)
{
    background_run *self = CONTAINER_OF(task, background_run, run.task);
    topology_record_timing(task);
    if (task->result.outcome == SPW_FAILED && log_has_budget())
        log_line(LOG_ERROR, json_pack("{ss}", "reason", reason_name(self->run.failure.reason)),
                 "a submitted task failed on %s: reason %s %s", task->result.thread,
                 reason_name(self->run.failure.reason), self->run.failure.message.text);
    release_background(self);
}

static bool submit(run *self, const step *current)
{
    spw_dispatcher *target = self->topology->dispatchers[current->target]->dispatcher;
    background_run *child =
        node_has_too_much_work(self->node, self->topology) ? NULL : malloc(sizeof *child);
    if (!child) {
        spw_task refused = {0};
        spw_reject(target, &refused, SPW_REASON_SERVER_BUSY);
        return fail_for_child(self, &refused.result);
    }
    run_init(&child->run, self->node, self->topology, &current->inner, random_next(&self->random),
             self->parker.limit);
    child->run.task.on_done = on_background_done;
    child->owners = 2;

    /* As on the JVM, a discard is no error to the submitter. */
    spw_outcome outcome = run_submit(self, target, &child->run);
    bool succeeded = outcome != SPW_REJECTED || fail_for_child(self, &child->run.task.result);
    self->step_began |= succeeded && outcome != SPW_DISCARDED;
    release_background(child);
    return succeeded && !parker_is_interrupted(&self->parker);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the steps, which the config reader bounds

typedef struct {
    spw_task task;
    const step_list *work;
} called_task;

static bool run_called(spw_task *task)
{
    return run_in_task(task->data, task, CONTAINER_OF(task, called_task, task)->work);
}

static bool call(run *self, const step *current)
{
    called_task child = {.work = &current->inner};
    run_prepare_task(self, &child.task, run_called);
    spw_dispatcher *target = self->topology->dispatchers[current->target]->dispatcher;
    spw_outcome outcome = run_call(self, target, &child.task);
    topology_record_timing(&child.task);
    return outcome == SPW_COMPLETED || fail_for_child(self, &child.task.result);
}

static bool run_each(run *self, const step_list *work, const held_connection *held);

static bool use_own_connection(run *self, const step *current, const held_connection *outer)
{
    live_pool *live = self->topology->pools[current->target];
    held_connection held = {.pool = current->target, .outer = outer};
    pg_message message;
    int64_t asked_at = spw_now();
    reason status = pg_acquire(live->pool, &self->parker, &held.connection, &message);
    int64_t waited = spw_now() - asked_at;
    self->pool_wait += waited;
    histogram_record(&live->wait, waited);
    live->acquired += status == REASON_NONE;
    if (status != REASON_INTERRUPTED)
        live->failures[status] += status != REASON_NONE;
    if (!succeeded_in_pool(self, current->target, status, &message))
        return false;

    bool succeeded = current->kind == STEP_WITH_CONNECTION ? run_each(self, &current->inner, &held)
                                                           : query(self, current, held.connection);
    pg_release(live->pool, held.connection);
    return succeeded;
}

static bool run_step(run *self, const step *current, const held_connection *held)
{
    switch (current->kind) {
    case STEP_CPU:
        self->step_began = true;
        return burn_cpu(self, distribution_draw(&current->time, &self->random));
    case STEP_SLEEP:
        self->step_began = true;
        return parker_sleep(&self->parker, distribution_draw(&current->time, &self->random));
    case STEP_HOLD:
        self->step_began = true;
        return gate_wait(&self->node->holds, self->hold_ticket, &self->parker);
    case STEP_PG_SLEEP:
    case STEP_SQL:
        for (const held_connection *open = held; open; open = open->outer) {
            if (open->pool == current->target)
                return query(self, current, open->connection);
        }
        return use_own_connection(self, current, held);
    case STEP_WITH_CONNECTION:
        return use_own_connection(self, current, held);
    case STEP_CALL:
        return call(self, current);
    case STEP_SUBMIT:
        return submit(self, current);
    }
    return false;
}

static bool run_each(run *self, const step_list *work, const held_connection *held)
{
    for (size_t i = 0; i < work->count; i++) {
        if (parker_is_interrupted(&self->parker) || !run_step(self, &work->steps[i], held))
            return false;
    }
    return true;
}

bool run_steps(run *self, const step_list *work)
{
    return run_each(self, work, NULL);
}

// NOLINTEND(misc-no-recursion)
