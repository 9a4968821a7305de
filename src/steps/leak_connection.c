/* leakConnection: POOL */
#include "steps/connection.h"

static bool resolve(step *self, work_reader reader, const key_path *at)
{
    return declarations_refer(reader.resources, &pool_kind, ((pool_step *)self)->pool,
                              &self->resource, AT_STEP(self, at), reader.error);
}

static bool run(const step *self, execution *context)
{
    pg_connection *connection = connection_acquire(self, context);
    if (!connection)
        return false;
    context->step_began = true;
    pg_leak(pool_connections(execution_resource(context, self)), connection);
    return true;
}

static double estimate(const step *self, review *context)
{
    review_refusable_step(context);
    review_warn(context,
                "leaks connections, so pool %s will run dry and stay so until a restart or a "
                "reset; use withConnection, which returns its connection on every path",
                review_resource(context, self->resource)->name);
    return review_timed_step(self, context);
}

static const field schema[] = {
    {"leakConnection", FIELD_TEXT, offsetof(pool_step, pool), .max = SPW_NAME_MAX,
     .help = "Takes a connection from this pool and never returns it"},
    {0},
};

const step_kind leak_connection_step = {schema, sizeof(pool_step), resolve, run,
                                        .estimate = estimate};
