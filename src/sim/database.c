/*
 * A query takes the time that it is given, however many others run. What is modelled is what a pool
 * can notice: the limit on sessions, the time to open one, statement_timeout, the delay before
 * the server sees that a query's client has gone, and outages.
 */
#include "sim/database.h"

#include "base/macros.h"
#include "pg/connection.h"
#include "player/output.h"
#include "sim/fiber.h"
#include "sim/network.h"

#include <stdlib.h>
#include <sys/param.h>

/* About what a server on the same machine takes to start a backend. */
#define CONNECT_TIME (3 * SPW_MILLISECOND)
/* The client_connection_check_interval that a real session sets. */
#define CHECK_INTERVAL (50 * SPW_MILLISECOND)

typedef struct session {
    pg_connection slot;
    LIST_ENTRY(session) link; /* among the live sessions, while it is open and not ended */
    bool is_ended;            /* by an outage, of which its client may not know yet */
    parker *waiter;           /* while a query runs */
    int64_t query_began_at, query_ends_at;
    int64_t closed_at; /* when the server closes its side, once the session is CLOSING */
} session;

static struct {
    event_loop *loop;
    uint32_t max_connections;
    bool is_down;
    LIST_HEAD(, session) live;
    uint32_t open_sessions;
    uint32_t ended_sessions;    /* the part of open_sessions that an outage has ended */
    uint32_t abandoned_queries; /* each still has its place among max_connections */
} server;

void database_start(event_loop *loop, uint32_t max_connections)
{
    server.loop = loop;
    server.max_connections = max_connections;
}

void database_run(bool runs)
{
    server.is_down = !runs;
    for (session *each; server.is_down && (each = LIST_FIRST(&server.live));) {
        LIST_REMOVE(each, link);
        server.ended_sessions++;
        each->is_ended = true;
        each->query_ends_at = MIN(each->query_ends_at, spw_now());
        if (each->waiter)
            parker_notify(each->waiter);
    }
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
    return connection->state == SESSION_OPEN && !session_of((pg_connection *)connection)->is_ended;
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
    if (self->is_ended)
        server.ended_sessions--;
    else
        LIST_REMOVE(self, link);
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

/* As a real session does, an interrupted wait goes on for as long as a new session would take.
 * An outage brings `answers_at` forward, and notifies the waiter. */
static bool await_server(parker *waiter, const int64_t *answers_at)
{
    park_result result;
    while ((result = parker_wait(waiter, *answers_at)) == PARK_READY) {
    }
    if (result == PARK_TIMED_OUT)
        return true;
    int64_t gives_up_at = spw_now() + CONNECT_TIME;
    fiber_suspend(MIN(*answers_at, gives_up_at));
    return *answers_at <= gives_up_at;
}

reason pg_connection_reopen(pg_connection *connection, parker *waiter, const pg_settings *settings,
                            const char *application_name, int64_t limit, pg_message *error)
{
    (void)application_name;
    int64_t deadline = MIN(spw_now() + settings->connect_timeout, limit);
    pg_connection_begin_closing(connection);
    session *self = session_of(connection);
    int64_t opens_at = MAX(spw_now(), self->closed_at) + (server.is_down ? 0 : CONNECT_TIME);
    if (!await_server(waiter, &(int64_t){MIN(opens_at, deadline)}))
        return REASON_INTERRUPTED;
    if (opens_at > deadline)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE, "it did not answer in time");

    connection->state = SESSION_NONE;
    if (server.is_down)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE, "it refused the connection");
    uint32_t taken = server.open_sessions - server.ended_sessions + server.abandoned_queries;
    if (taken >= server.max_connections)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE, "it has no free connection slots");
    connection->state = SESSION_OPEN;
    self->query_ends_at = 0;
    self->is_ended = false;
    LIST_INSERT_HEAD(&server.live, self, link);
    server.open_sessions++;
    return REASON_NONE;
}

static reason run_query(pg_connection *connection, parker *waiter, int64_t duration,
                        pg_message *result)
{
    session *self = session_of(connection);
    result->text[0] = '\0';
    if (self->is_ended)
        duration = 0;
    self->query_began_at = spw_now();
    self->query_ends_at = spw_now() + MIN(duration, connection->statement_timeout);
    self->waiter = waiter;
    bool answered = await_server(waiter, &self->query_ends_at);
    self->waiter = NULL;
    if (!answered || self->is_ended) {
        pg_connection_begin_closing(connection);
        return answered ? pg_fail(result, REASON_CONNECTION_LOST, "the database has shut down")
                        : REASON_INTERRUPTED;
    }
    if (duration > connection->statement_timeout)
        return pg_fail(result, REASON_SQL_ERROR, "the statement ran past statementTimeout");
    return REASON_NONE;
}

/* PostgreSQL sleeps for whole milliseconds. A pool of short queries loses much of its capacity to
 * that. */
reason pg_sleep(pg_connection *connection, parker *waiter, int64_t duration, pg_message *result)
{
    int64_t takes = roundup(duration, SPW_MILLISECOND) + NETWORK_ROUND_TRIP;
    return run_query(connection, waiter, takes, result);
}

reason pg_query(pg_connection *connection, parker *waiter, const char *sql, int64_t takes,
                pg_message *result)
{
    (void)sql;
    return run_query(connection, waiter, takes, result);
}
