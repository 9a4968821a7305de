/* call: {dispatcher, work} */
#include "steps/task.h"

#include "base/duration.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

static bool run(const step *self, execution *context)
{
    return execution_call(context, task_dispatcher(self, context), self->work);
}

/* Returns the wait in the callee's queue when every thread of the caller is calling it. If that
 * alone breaks the deadline it warns and returns 0, so that the route is not blamed as well. */
static double review_queue_wait(const step *self, review *context, double mean)
{
    const spw_settings *callee = review_dispatcher(context, self->resource);
    uint32_t callers = dispatcher_concurrency(review_dispatcher(context, context->dispatcher));
    uint32_t threads = dispatcher_concurrency(callee);
    uint32_t places = callee->policy == SPW_BLOCK ? SPW_UNBOUNDED : dispatcher_places(callee);
    uint32_t waiting = MIN(places, callers - MIN(callers, threads));
    double wait = waiting * mean / threads;
    if (review_queue_times_out(context, self->resource))
        return fmin(wait, (double)dispatcher_longest_wait(callee));
    if (waiting == 0 || wait + mean < (double)context->deadline)
        return wait;
    review_warn(context,
                "a call waits about %.4gs in a full queue on %s, because %" PRIu32
                " threads call its %" PRIu32 ", and cannot end within the deadline of %s; shorten "
                "that queue, set its queueTimeout, or give it more threads",
                wait / (double)SPW_SECOND, review_resource(context, self->resource)->name, callers,
                threads, duration_format(context->deadline).text);
    return 0;
}

static double estimate(const step *self, review *context)
{
    review_refusable_step(context);
    if (review_holds(context, self->resource))
        review_warn(context,
                    "waits on its own dispatcher, %s, and will deadlock once every thread is "
                    "waiting for a queued child; call another dispatcher",
                    review_resource(context, self->resource)->name);
    double mean = task_review(self, context);
    return mean + review_queue_wait(self, context, mean);
}

static const field schema[] = {
    {"call", FIELD_MAP, .fields = task_schema, .help = "Submits a task and waits for it"},
    {0},
};

const step_kind call_step = {schema, sizeof(task_step), task_resolve, run, .estimate = estimate};
