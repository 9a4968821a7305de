/* sleep: TIME */
#include "steps/execution.h"
#include "steps/review.h"

static bool run(const step *self, execution *context)
{
    context->step_began = true;
    return parker_sleep(&context->parker, execution_draw(context, &self->time));
}

static const field schema[] = {
    {"sleep", FIELD_TIME, offsetof(step, time), .help = "Holds the thread without using the CPU"},
    {0},
};

const step_kind sleep_step = {schema, sizeof(step), .run = run, .estimate = review_timed_step};
