/* fail: {} */
#include "steps/execution.h"

static bool run(const step *self, execution *context)
{
    (void)self;
    return execution_check(context, REASON_SCRIPTED, NULL, NULL);
}

static double estimate(const step *self, review *context)
{
    (void)self, (void)context;
    return 0;
}

static const field schema[] = {
    {"fail", FIELD_MAP, .fields = (const field[]){{0}}, .help = "Fails the request with a 500"},
    {0},
};

const step_kind fail_step = {schema, sizeof(step), .run = run, .estimate = estimate};
