/*
 * Invariants, whenever the lock is free:
 *   - active + spares <= size, except that a cut in size revokes nothing that is lent out;
 *   - there are waiters only while active >= size, so a newcomer never overtakes one.
 *
 * The lock is never held across a wait, and only parker locks are taken under it.
 */
#include "pg/connection.h"

#include "dispatch/spillway.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lives on the stack of a thread in pg_acquire. */
typedef struct claim {
    TAILQ_ENTRY(claim) link;
    parker *waiter;
    bool granted;
    pg_connection *connection; /* NULL if the grant is for a slot that has yet to be made */
} claim;

struct pg_pool {
    pthread_mutex_t lock;
    pg_settings settings;
    uint64_t generation; /* changes with the URL */
    uint64_t opened;
    uint32_t active, spare_count, waiter_count;
    TAILQ_HEAD(spare_list, pg_connection) spares; /* open sessions first, closing ones last */
    TAILQ_HEAD(, claim) waiters;
    char application_name[sizeof "spillway-" + SPW_NAME_MAX];
    char url[PG_URL_MAX + 1];
};

static pg_connection *take_spare(pg_pool *pool, pg_connection *spare)
{
    TAILQ_REMOVE(&pool->spares, spare, spare_link);
    pool->spare_count--;
    return spare;
}

static void grant(pg_pool *pool, claim *request)
{
    /* A new slot is quicker than one whose last session is still on its way out. */
    pg_connection *spare = TAILQ_FIRST(&pool->spares);
    bool room_for_new = pool->active + pool->spare_count < pool->settings.size;
    if (spare && (spare->state == SESSION_OPEN || !room_for_new))
        request->connection = take_spare(pool, spare);
    request->granted = true;
    pool->active++;
}

static void leave_queue(pg_pool *pool, claim *request)
{
    TAILQ_REMOVE(&pool->waiters, request, link);
    pool->waiter_count--;
}

static void rebalance(pg_pool *pool)
{
    while (pool->spare_count > 0 && pool->active + pool->spare_count > pool->settings.size)
        pg_connection_destroy(take_spare(pool, TAILQ_LAST(&pool->spares, spare_list)));

    while (pool->waiter_count > 0 && pool->active < pool->settings.size) {
        claim *first = TAILQ_FIRST(&pool->waiters);
        leave_queue(pool, first);
        grant(pool, first);
        parker_notify(first->waiter);
    }
}

pg_pool *pg_pool_create(const char *name, const pg_settings *settings)
{
    pg_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    TAILQ_INIT(&pool->spares);
    TAILQ_INIT(&pool->waiters);
    snprintf(pool->application_name, sizeof pool->application_name, "spillway-%s", name);
    pg_pool_reconfigure(pool, settings);
    return pool;
}

void pg_pool_reconfigure(pg_pool *pool, const pg_settings *settings)
{
    /* A .env file or a YAML block leaves a line break, which libpq would take for part of a name.
     */
    char url[sizeof pool->url];
    snprintf(url, sizeof url, "%s", settings->url ? settings->url : "");
    size_t length = strlen(url);
    while (length > 0 && strchr("\r\n", url[length - 1]))
        url[--length] = '\0';

    pthread_mutex_lock(&pool->lock);
    pool->generation += strcmp(url, pool->url) != 0;
    memcpy(pool->url, url, length + 1);
    pool->settings = *settings;
    pool->settings.url = pool->url;
    rebalance(pool);
    pthread_mutex_unlock(&pool->lock);
}

void pg_pool_destroy(pg_pool *pool)
{
    if (!pool)
        return;
    pool->settings.size = 0;
    rebalance(pool);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

pg_snapshot pg_pool_observe(pg_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pg_snapshot snapshot = {
        .active = pool->active, .waiters = pool->waiter_count, .opened = pool->opened};
    const pg_connection *spare;
    TAILQ_FOREACH (spare, &pool->spares, spare_link)
        snapshot.idle += spare->state == SESSION_OPEN;
    pthread_mutex_unlock(&pool->lock);
    return snapshot;
}

/* Call with the lock held; it is released for the wait. A grant wins over a timeout. */
static reason await_grant(pg_pool *pool, claim *request, pg_message *error)
{
    if (pool->url[0] == '\0')
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE,
                       "no database is set: set DATABASE_URL or the pool's url");
    if (pool->active < pool->settings.size) {
        grant(pool, request);
        return REASON_NONE;
    }
    if (pool->waiter_count >= pool->settings.max_waiters)
        return pg_fail(error, REASON_POOL_FULL, "");

    TAILQ_INSERT_TAIL(&pool->waiters, request, link);
    pool->waiter_count++;
    int64_t deadline = spw_now() + pool->settings.acquire_timeout;
    park_result result = PARK_READY;
    while (!request->granted && result == PARK_READY) {
        pthread_mutex_unlock(&pool->lock);
        result = parker_wait(request->waiter, deadline);
        pthread_mutex_lock(&pool->lock);
    }
    if (request->granted)
        return REASON_NONE;
    leave_queue(pool, request);
    return result == PARK_INTERRUPTED ? REASON_INTERRUPTED
                                      : pg_fail(error, REASON_POOL_TIMEOUT, "");
}

static reason open_session(pg_pool *pool, claim *request, pg_message *error)
{
    if (!request->connection && !(request->connection = pg_connection_create()))
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE,
                       "this server is out of memory or descriptors");

    char url[sizeof pool->url];
    pthread_mutex_lock(&pool->lock);
    pg_settings settings = pool->settings;
    settings.url = memcpy(url, pool->url, sizeof url);
    bool moved = request->connection->generation != pool->generation;
    request->connection->generation = pool->generation;
    pthread_mutex_unlock(&pool->lock);
    if (moved) /* perhaps because the server at the old URL no longer answers */
        pg_connection_drop(request->connection);
    if (url[0] == '\0')
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE, "the pool's url has just been removed");

    reason status = pg_connection_reopen(request->connection, request->waiter, &settings,
                                         pool->application_name, error);
    pthread_mutex_lock(&pool->lock);
    pool->opened += status == REASON_NONE;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

reason pg_acquire(pg_pool *pool, parker *waiter, pg_connection **connection, pg_message *error)
{
    claim request = {.waiter = waiter};
    pthread_mutex_lock(&pool->lock);
    reason status = await_grant(pool, &request, error);
    bool up_to_date = request.connection && request.connection->generation == pool->generation &&
                      request.connection->statement_timeout == pool->settings.statement_timeout;
    pthread_mutex_unlock(&pool->lock);
    if (status != REASON_NONE)
        return status;

    if (!parker_is_interrupted(waiter) &&
        !(up_to_date && pg_connection_is_reusable(request.connection)))
        status = open_session(pool, &request, error);
    if (parker_is_interrupted(waiter))
        status = REASON_INTERRUPTED;

    if (status == REASON_NONE)
        *connection = request.connection;
    else
        pg_release(pool, request.connection);
    return status;
}

void pg_release(pg_pool *pool, pg_connection *connection)
{
    /* Closing also rolls back a transaction that the borrower left open. */
    if (connection && !pg_connection_is_reusable(connection))
        pg_connection_begin_closing(connection);
    if (connection && connection->state == SESSION_NONE) {
        pg_connection_destroy(connection);
        connection = NULL;
    }

    pthread_mutex_lock(&pool->lock);
    pool->active--;
    if (connection) {
        if (connection->state == SESSION_OPEN)
            TAILQ_INSERT_HEAD(&pool->spares, connection, spare_link);
        else
            TAILQ_INSERT_TAIL(&pool->spares, connection, spare_link);
        pool->spare_count++;
    }
    rebalance(pool);
    pthread_mutex_unlock(&pool->lock);
}
