/* withConnection: {pool, work} */
#include "steps/connection.h"

typedef struct {
    pool_step base;
    json_t *work;
} with_connection;

static bool resolve(step *base, work_reader reader, const key_path *at)
{
    const key_path *inside = AT_STEP(base, at);
    if (!connection_resolve(base, reader, inside))
        return false;
    reader.pool = reader.resources->items[base->resource].name;
    return work_read(reader, ((with_connection *)base)->work, &base->work, AT_KEY(inside, "work"));
}

static bool run(const step *self, execution *context)
{
    held_connection held = {self->resource, connection_acquire(self, context),
                            context->connections};
    if (!held.connection)
        return false;
    context->connections = &held;
    bool succeeded = execution_run(context, self->work);
    context->connections = held.outer;
    pg_release(pool_connections(execution_resource(context, self)), held.connection);
    return succeeded;
}

static double estimate(const step *self, review *context)
{
    connection_review(self, context);
    return review_work_holding(context, self->work, self->resource);
}

static const field settings[] = {
    POOL_FIELD,
    {"work", FIELD_JSON, offsetof(with_connection, work), .definition = "work",
     .help = "The steps. Their queries use this connection"},
    {0},
};

static const field schema[] = {
    {"withConnection", FIELD_MAP, .fields = settings,
     .help = "Holds one connection while it runs steps"},
    {0},
};

const step_kind with_connection_step = {schema, sizeof(with_connection), resolve, run,
                                        .estimate = estimate};
