/* chance: {share, work, otherwise} */
#include "steps/execution.h"
#include "steps/review.h"

#include "base/random.h"

typedef struct {
    step step;
    double share;
    json_t *work, *otherwise;
} chance;

static bool resolve(step *base, work_reader reader, const key_path *at)
{
    const chance *self = (chance *)base;
    const key_path *inside = AT_STEP(base, at);
    return work_read(reader, self->work, &base->work, AT_KEY(inside, "work")) &&
           work_read(reader, self->otherwise, &base->otherwise, AT_KEY(inside, "otherwise"));
}

static bool run(const step *base, execution *context)
{
    bool taken = random_uniform(&context->random) <= ((const chance *)base)->share;
    return execution_run(context, taken ? base->work : base->otherwise);
}

static double estimate(const step *base, review *context)
{
    double share = ((const chance *)base)->share;
    bool began_before = context->step_began;
    double taken = review_work(context, base->work);
    bool began_if_taken = context->step_began;
    context->step_began = began_before;
    double not_taken = review_work(context, base->otherwise);
    context->step_began |= began_if_taken;
    return share * taken + (1 - share) * not_taken;
}

static const field settings[] = {
    {"share", FIELD_SHARE, offsetof(chance, share), .required = true,
     .help = "How many requests run work"},
    {"work", FIELD_JSON, offsetof(chance, work), .definition = "work",
     .help = "The steps for that share"},
    {"otherwise", FIELD_JSON, offsetof(chance, otherwise), .definition = "work",
     .help = "The steps for the rest"},
    {0},
};

static const field schema[] = {
    {"chance", FIELD_MAP, .fields = settings, .help = "Takes one of two branches at random"},
    {0},
};

const step_kind chance_step = {schema, sizeof(chance), resolve, run, .estimate = estimate};
