#include "probes/sessions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* PostgreSQL does not announce that a session is in pg_sleep, so the observer polls. */
#define POLL_INTERVAL (2 * SPW_MILLISECOND)

static bool succeeded(probe *self, reason status, const pg_message *message)
{
    if (status == REASON_NONE || status == REASON_INTERRUPTED)
        return status == REASON_NONE;
    return probe_fail(self, status, "the probe could not use the database: %s", message->text);
}

/* Opens every session first, so that no handshake is timed and the queries start together. */
static bool connect_all(probe *self, pg_pool *pool, uint32_t size)
{
    pg_connection *opened[SESSIONS_MAX];
    pg_message message;
    uint32_t count = 0;
    while (count < size &&
           succeeded(self, pg_acquire(pool, &self->parker, &opened[count], &message), &message))
        count++;
    for (uint32_t i = 0; i < count; i++)
        pg_release(pool, opened[i]);
    return count == size;
}

static bool open_pool(probe *self, pg_pool **pool, const char *name, pg_settings settings,
                      uint32_t size)
{
    settings.size = size;
    settings.max_waiters = SPW_UNBOUNDED;
    settings.acquire_timeout = settings.statement_timeout = PROBE_TIME_LIMIT;
    *pool = pg_pool_create(name, &settings);
    return *pool ? connect_all(self, *pool, size) : probe_fail_for_memory(self);
}

bool sessions_open(sessions *self, uint32_t size, probe_needs needs)
{
    const declaration_list *declared = &self->probe->topology->config->resources;
    size_t index = declarations_find(declared, &pool_kind, MAIN_POOL);
    const pg_settings *main_pool = index == NOT_FOUND ? NULL : declared->items[index].settings;
    if (!main_pool || !main_pool->url)
        return probe_fail(self->probe, REASON_DATABASE_UNAVAILABLE, "no database is set");

    /* Other nodes may be probing the same database. A pid would not tell containers apart. */
    char name[32];
    snprintf(name, sizeof name, "probe-%" PRId64, spw_now());
    snprintf(self->count_sleepers, sizeof self->count_sleepers,
             "select count(*) from pg_stat_activity "
             "where application_name = 'spillway-%s' and wait_event = 'PgSleep'",
             name);

    needs.of[LIVE_DATABASE] = 1;
    pg_settings database = *main_pool;
    return probe_reserve(self->probe, needs) &&
           open_pool(self->probe, &self->observer, "probe-witness", database, 1) &&
           open_pool(self->probe, &self->pool, name, database, size);
}

void sessions_close(sessions *self)
{
    pg_pool_destroy(self->pool);
    pg_pool_destroy(self->observer);
    if (self->probe->failure == REASON_DATABASE_UNAVAILABLE)
        json_object_set_new(self->probe->problem, "hint",
                            json_string("set DATABASE_URL or pools.main.url to a PostgreSQL that "
                                        "is up; `make run` and `spillway-lab up` start one"));
}

bool sessions_sleep(harness_task *task)
{
    sessions *self = task->harness->context;
    pg_connection *connection;
    pg_message message;
    reason status = pg_acquire(self->pool, &task->parker, &connection, &message);
    if (status == REASON_NONE) {
        status = pg_sleep(connection, &task->parker, self->sleep, &message);
        pg_release(self->pool, connection);
    }
    return succeeded(self->probe, status, &message);
}

static uint32_t count_sleepers(sessions *self)
{
    parker *waiter = &self->probe->parker;
    pg_connection *connection;
    pg_message count;
    reason status = pg_acquire(self->observer, waiter, &connection, &count);
    if (status == REASON_NONE) {
        status = pg_query(connection, waiter, self->count_sleepers, 0, &count);
        pg_release(self->observer, connection);
    }
    return succeeded(self->probe, status, &count) ? (uint32_t)strtoul(count.text, NULL, 10) : 0;
}

sessions_observation sessions_watch(sessions *self, harness *queries)
{
    sessions_observation last = {0};
    do {
        sessions_observation now = {.asleep = count_sleepers(self)};
        now.pool = pg_pool_observe(self->pool);
        spw_snapshot seen = spw_observe(queries->dispatcher);
        now.dispatcher = seen.saturation;
        if (seen.ledger.running + seen.ledger.queued < seen.ledger.submitted)
            break;
        last = now;
    } while (last.asleep + last.pool.waiters < last.dispatcher.running &&
             parker_sleep(&self->probe->parker, POLL_INTERVAL));
    return last;
}
