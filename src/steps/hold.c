/* Keeps its thread until POST /admin/release. Only /dispatch makes this step, never a config. */
#include "steps/execution.h"

static bool run(const step *self, execution *context)
{
    (void)self;
    context->step_began = true;
    return gate_wait(context->environment->holds, context->hold_ticket, &context->parker);
}

const step_kind hold_step = {.run = run};
