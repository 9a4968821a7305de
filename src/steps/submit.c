/* submit: {dispatcher, work} */
#include "steps/task.h"

#include "base/log.h"
#include "base/random.h"

#include <stdlib.h>

/* The submitted work, which can outlive its request. */
typedef struct {
    execution execution;
    atomic_int owners; /* its task, and its submitter until the submit returns */
} background_work;

static void release(background_work *self)
{
    if (--self->owners > 0)
        return;
    execution_destroy(&self->execution);
    free(self);
}

static void on_done(spw_task *task)
{
    background_work *self = CONTAINER_OF(task, background_work, execution.task);
    const step_failure *failure = &self->execution.failure;
    dispatcher_record_timing(task);
    if (task->result.outcome == SPW_FAILED && log_has_budget())
        log_line(LOG_ERROR, json_pack("{ss}", "reason", reason_name(failure->reason)),
                 "a submitted task failed on %s: reason %s %s", task->result.thread,
                 reason_name(failure->reason), failure->message);
    release(self);
}

static bool run(const step *self, execution *context)
{
    spw_dispatcher *target = task_dispatcher(self, context);
    background_work *child =
        environment_is_overloaded(context->environment) ? NULL : malloc(sizeof *child);
    if (!child) {
        spw_task refused = {0};
        spw_reject(target, &refused, SPW_REASON_SERVER_BUSY);
        return execution_fail_for_child(context, &refused.result);
    }
    execution_init(&child->execution, context->environment, self->work,
                   random_next(&context->random), context->parker.limit, context->priority);
    child->execution.task.on_done = on_done;
    child->owners = 2;

    /* As on the JVM, a discard is no error to the submitter. */
    spw_outcome outcome = execution_submit(context, target, &child->execution);
    bool succeeded =
        outcome != SPW_REJECTED || execution_fail_for_child(context, &child->execution.task.result);
    if (outcome == SPW_REJECTED)
        execution_note_wait(context, execution_resource(context, self), 0, context->failure.reason);
    context->step_began |= succeeded && outcome != SPW_DISCARDED;
    release(child);
    return succeeded && !parker_is_interrupted(&context->parker);
}

/* The task holds nothing of the request's, and no client waits for it. */
static double estimate(const step *self, review *context)
{
    review_refusable_step(context);
    context->step_began = true;
    review background = *context;
    background.held = NULL;
    background.deadline = SPW_FOREVER;
    task_review(self, &background);
    return 0;
}

static const field schema[] = {
    {"submit", FIELD_MAP, .fields = task_schema, .help = "Submits a task and goes on"},
    {0},
};

const step_kind submit_step = {schema, sizeof(task_step), task_resolve, run, .estimate = estimate};
