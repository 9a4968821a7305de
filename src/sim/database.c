/*
 * A query takes the time that it is given, however many others run. What is modelled is what a pool
 * can notice: the limit on sessions, the time to open one, statement_timeout, and the delay before
 * the server sees that a query's client has gone.
 */
#include "sim/database.h"

#include "base/macros.h"
#include "pg/connection.h"
#include "player/output.h"
#include "sim/fiber.h"

#include <stdlib.h>
#include <sys/param.h>

/* About what a server on the same machine takes to start a backend. */
#define CONNECT_TIME (3 * SPW_MILLISECOND)
/* The client_connection_check_interval that a real session sets. */
#define CHECK_INTERVAL (50 * SPW_MILLISECOND)

typedef struct {
    pg_connection slot;
    int64_t query_began_at, query_ends_at;
    int64_t closed_at; /* when the server closes its side, once the session is CLOSING */
} session;

static struct {
    event_loop *loop;
    uint32_t max_connections;
    uint32_t open_sessions;
    uint32_t abandoned_queries; /* each still has its place among max_connections */
} server;

void database_start(event_loop *loop, uint32_t max_connections)
{
    server.loop = loop;
    server.max_connections = max_connections;
}

uint32_t database_open_sessions(void)
{
    return server.open_sessions;
}

static session *session_of(pg_connection *connection)
{
    return CONTAINER_OF(connection, session, slot);
}

bool pg_url_is_valid(const char *url)
{
    (void)url;
    return true;
}

pg_connection *pg_connection_create(void)
{
    session *self = allocate(1, sizeof *self);
    return &self->slot;
}

void pg_connection_destroy(pg_connection *connection)
{
    pg_connection_drop(connection);
    free(session_of(connection));
}

bool pg_connection_is_reusable(const pg_connection *connection)
{
    return connection->state == SESSION_OPEN;
}

static void on_abandoned_query_ended(loop_timer *timer)
{
    server.abandoned_queries--;
    free(timer);
}

void pg_connection_begin_closing(pg_connection *connection)
{
    if (connection->state != SESSION_OPEN)
        return;
    session *self = session_of(connection);
    int64_t now = spw_now();
    int64_t next_check = now + CHECK_INTERVAL - (now - self->query_began_at) % CHECK_INTERVAL;
    connection->state = SESSION_CLOSING;
    self->closed_at = MIN(self->query_ends_at, next_check);
    server.open_sessions--;
    if (self->closed_at > now) {
        loop_timer *end = allocate(1, sizeof *end);
        end->on_due = on_abandoned_query_ended;
        loop_timer_start(server.loop, end, self->closed_at);
        server.abandoned_queries++;
    }
}

void pg_connection_drop(pg_connection *connection)
{
    pg_connection_begin_closing(connection);
    connection->state = SESSION_NONE;
}

/* As a real session does, an interrupted wait goes on for as long as a new session would take. */
static bool await_server(parker *waiter, int64_t answers_at)
{
    if (parker_sleep(waiter, answers_at - spw_now()))
        return true;
    int64_t gives_up_at = spw_now() + CONNECT_TIME;
    fiber_suspend(MIN(answers_at, gives_up_at));
    return answers_at <= gives_up_at;
}

reason pg_connection_reopen(pg_connection *connection, parker *waiter, const pg_settings *settings,
                            const char *application_name, int64_t limit, pg_message *error)
{
    (void)application_name;
    int64_t deadline = MIN(spw_now() + settings->connect_timeout, limit);
    pg_connection_begin_closing(connection);
    int64_t opens_at = MAX(spw_now(), session_of(connection)->closed_at) + CONNECT_TIME;
    if (!await_server(waiter, MIN(opens_at, deadline)))
        return REASON_INTERRUPTED;
    if (opens_at > deadline)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE, "it did not answer in time");

    connection->state = SESSION_NONE;
    if (server.open_sessions + server.abandoned_queries >= server.max_connections)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE, "it has no free connection slots");
    connection->state = SESSION_OPEN;
    session_of(connection)->query_ends_at = 0;
    server.open_sessions++;
    return REASON_NONE;
}

reason pg_sleep(pg_connection *connection, parker *waiter, int64_t duration, pg_message *result)
{
    session *self = session_of(connection);
    result->text[0] = '\0';
    self->query_began_at = spw_now();
    self->query_ends_at = spw_now() + MIN(duration, connection->statement_timeout);
    if (!await_server(waiter, self->query_ends_at)) {
        pg_connection_begin_closing(connection);
        return REASON_INTERRUPTED;
    }
    if (duration > connection->statement_timeout)
        return pg_fail(result, REASON_SQL_ERROR, "the statement ran past statementTimeout");
    return REASON_NONE;
}

reason pg_query(pg_connection *connection, parker *waiter, const char *sql, int64_t takes,
                pg_message *result)
{
    (void)sql;
    return pg_sleep(connection, waiter, takes, result);
}
