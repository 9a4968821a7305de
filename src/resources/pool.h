/* A pool of PostgreSQL connections as a resource. Its settings are a pg_settings. */
#ifndef RESOURCES_POOL_H
#define RESOURCES_POOL_H

#include "pg/pool.h"
#include "resources/resource.h"

#define MAIN_POOL "main"

extern const resource_kind pool_kind;

/* Any thread. Calls pg_acquire, counts what came of it, and adds the wait to `*waited`. */
reason pool_acquire(resource *pool, parker *waiter, pg_connection **connection, int64_t *waited,
                    pg_message *error);

pg_pool *pool_connections(resource *pool);

#endif
