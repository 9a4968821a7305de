#include "pg/connection.h"

#include "base/duration.h"
#include "base/macros.h"

#include <errno.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* After this long the server is taken to have vanished, and the slot is used again. */
#define CLOSING_LIMIT (30 * SPW_SECOND)
/* The server should have given up on a statement by this long after its timeout. */
#define STATEMENT_MARGIN (2 * SPW_SECOND)
#define GRACE_MAX (250 * SPW_MILLISECOND)

reason pg_fail(pg_message *error, reason status, const char *text)
{
    snprintf(error->text, sizeof error->text, "%s", text);
    return status;
}

bool pg_url_is_valid(const char *url)
{
    errno = 0;
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    PQconninfoFree(options);
    return options != NULL && strlen(url) <= PG_URL_MAX;
}

pg_connection *pg_connection_create(void)
{
    pg_connection *connection = calloc(1, sizeof *connection);
    if (connection && (connection->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
        free(connection);
        return NULL;
    }
    return connection;
}

void pg_connection_drop(pg_connection *connection)
{
    PQfinish(connection->session);
    connection->session = NULL;
    connection->state = SESSION_NONE;
}

void pg_connection_destroy(pg_connection *connection)
{
    pg_connection_drop(connection);
    close(connection->wake_fd);
    free(connection);
}

/* libpq calls a dead connection CONNECTION_OK until it is used. The socket knows better. */
bool pg_connection_is_reusable(const pg_connection *connection)
{
    struct pollfd socket = {.fd = PQsocket(connection->session), .events = POLLIN | POLLRDHUP};
    return connection->state == SESSION_OPEN &&
           PQtransactionStatus(connection->session) == PQTRANS_IDLE && poll(&socket, 1, 0) == 0;
}

void pg_connection_begin_closing(pg_connection *connection)
{
    if (connection->state != SESSION_OPEN)
        return;
    connection->state = SESSION_CLOSING;
    connection->closing_since = spw_now();
    if (shutdown(PQsocket(connection->session), SHUT_WR) != 0)
        pg_connection_drop(connection);
}

static park_result await_socket(pg_connection *connection, parker *waiter, short events,
                                int64_t deadline)
{
    struct pollfd socket = {.fd = PQsocket(connection->session), .events = events};
    park_result result = parker_poll(waiter, socket.fd, events, connection->wake_fd, deadline);
    if (result != PARK_INTERRUPTED)
        return result;
    int64_t now = spw_now();
    if (connection->grace_ends_at == 0)
        connection->grace_ends_at = now + connection->grace;
    if (now >= connection->grace_ends_at)
        return PARK_INTERRUPTED;
    struct timespec left = duration_timespec(connection->grace_ends_at - now);
    return ppoll(&socket, 1, &left, NULL) > 0 ? PARK_READY : PARK_INTERRUPTED;
}

static park_result finish_closing(pg_connection *connection, parker *waiter, int64_t deadline)
{
    int64_t give_up_at = connection->closing_since + CLOSING_LIMIT;
    while (connection->state == SESSION_CLOSING) {
        char unwanted[4096];
        ssize_t count = recv(PQsocket(connection->session), unwanted, sizeof unwanted, 0);
        if (count == 0 || (count < 0 && errno != EAGAIN) || spw_now() >= give_up_at) {
            pg_connection_drop(connection);
            break;
        }
        park_result result = await_socket(connection, waiter, POLLIN, MIN(deadline, give_up_at));
        if (result == PARK_INTERRUPTED)
            return result;
        if (spw_now() >= deadline)
            return PARK_TIMED_OUT;
    }
    return PARK_READY;
}

/* Keeps the first value or the first error. Returns false if the session cannot go on. */
static bool take_result(const PGresult *part, reason *status, pg_message *result)
{
    ExecStatusType kind = PQresultStatus(part);
    if (kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH) {
        *status = pg_fail(result, REASON_SQL_ERROR, "COPY to or from the client is not supported");
        return false;
    }
    if (kind == PGRES_FATAL_ERROR) {
        const char *severity = PQresultErrorField(part, PG_DIAG_SEVERITY_NONLOCALIZED);
        const char *message = PQresultErrorField(part, PG_DIAG_MESSAGE_PRIMARY);
        bool survivable = severity && strcmp(severity, "ERROR") == 0;
        *status = pg_fail(result, survivable ? REASON_SQL_ERROR : REASON_CONNECTION_LOST,
                          message ? message : "");
        return survivable;
    }
    if (result->text[0] == '\0' && PQntuples(part) > 0 && PQnfields(part) > 0)
        snprintf(result->text, sizeof result->text, "%s", PQgetvalue(part, 0, 0));
    return true;
}

static bool resets_settings(PGresult *part)
{
    const char *command = PQcmdStatus(part);
    return strcmp(command, "RESET") == 0 || strcmp(command, "DISCARD ALL") == 0;
}

static reason await_result(pg_connection *connection, parker *waiter, int64_t deadline,
                           pg_message *error)
{
    PGconn *session = connection->session;
    while (PQisBusy(session)) {
        int unsent = PQflush(session);
        if (unsent < 0)
            return pg_fail(error, REASON_CONNECTION_LOST, "");
        park_result result =
            await_socket(connection, waiter, unsent ? POLLIN | POLLOUT : POLLIN, deadline);
        if (result == PARK_INTERRUPTED)
            return REASON_INTERRUPTED;
        if (result == PARK_TIMED_OUT)
            return pg_fail(error, REASON_CONNECTION_LOST, "the database stopped answering");
        if (!PQconsumeInput(session))
            return pg_fail(error, REASON_CONNECTION_LOST, "");
    }
    /* After a LISTEN, libpq would keep these without bound. */
    for (PGnotify *notification; (notification = PQnotifies(session));)
        PQfreemem(notification);
    return REASON_NONE;
}

static reason query_until(pg_connection *connection, parker *waiter, const char *sql,
                          int64_t deadline, pg_message *result)
{
    result->text[0] = '\0';
    reason status = REASON_CONNECTION_LOST;
    bool usable = PQsendQuery(connection->session, sql);
    if (usable) {
        status = REASON_NONE;
        PQsetSingleRowMode(connection->session); /* so that a huge result takes no memory */
    }
    while (usable) {
        reason waited = await_result(connection, waiter, deadline, result);
        if (waited != REASON_NONE) {
            status = waited;
            break;
        }
        PGresult *part = PQgetResult(connection->session);
        if (!part)
            return status;
        usable = take_result(part, &status, result);
        connection->was_reset |= resets_settings(part);
        PQclear(part);
    }
    pg_connection_begin_closing(connection);
    return status;
}

static reason apply_settings(pg_connection *connection, parker *waiter, int64_t deadline,
                             pg_message *error)
{
    char sql[128];
    snprintf(sql, sizeof sql,
             "set client_connection_check_interval = 50; set statement_timeout = %" PRId64,
             connection->statement_timeout / SPW_MILLISECOND);
    connection->was_reset = false;
    return query_until(connection, waiter, sql, deadline, error);
}

/* Too many if a string holds a semicolon, which only makes us more patient. */
static int64_t count_statements(const char *sql)
{
    int64_t count = 1;
    while ((sql = strchr(sql, ';'))) {
        sql += strspn(sql, "; \t\r\n");
        count += *sql != '\0';
    }
    return count;
}

reason pg_query(pg_connection *connection, parker *waiter, const char *sql, int64_t takes,
                pg_message *result)
{
    (void)takes;
    int64_t deadline =
        spw_now() + count_statements(sql) * connection->statement_timeout + STATEMENT_MARGIN;
    connection->grace_ends_at = 0;
    reason status = query_until(connection, waiter, sql, deadline, result);
    if (!connection->was_reset)
        return status;
    if (status == REASON_NONE)
        status = apply_settings(connection, waiter, deadline, result);
    if (status != REASON_NONE)
        pg_connection_begin_closing(connection);
    return status;
}

reason pg_sleep(pg_connection *connection, parker *waiter, int64_t duration, pg_message *result)
{
    char sql[64];
    snprintf(sql, sizeof sql, "select pg_sleep(%.6f)", duration_seconds(duration));
    return pg_query(connection, waiter, sql, duration, result);
}

/* libpq's own words quote parts of the URL, and a mistyped URL puts the password in any part. */
static const char *explain_connect_failure(const PGconn *session)
{
    static const struct {
        const char *clue, *explanation;
    } known[] = {
        {"Connection refused", "nothing is listening at the database's address"},
        {"No such file", "nothing is listening at the database's socket"},
        {"translate host name", "the database's host name does not resolve"},
        {"Too many open files", "this server is out of descriptors"},
        {"too many", "the database has no free connection slots"},
        {"connection slots", "the database has no free connection slots"},
        {"the database system is", "the database is starting or stopping"},
        {"password", "the database did not accept the user and password"},
        {"pg_hba.conf", "the database's pg_hba.conf does not admit this client"},
        {"does not exist", "the database or the role does not exist"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strstr(PQerrorMessage(session), known[i].clue))
            return known[i].explanation;
    }
    return "could not connect; try the same URL with psql";
}

/* libpq would write notices to stderr, which can block. */
static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static reason fail_waiting(park_result result, pg_message *error)
{
    if (result == PARK_INTERRUPTED)
        return REASON_INTERRUPTED;
    return pg_fail(error, REASON_DATABASE_UNAVAILABLE,
                   "the database did not answer within connectTimeout");
}

static reason handshake(pg_connection *connection, parker *waiter, int64_t deadline,
                        pg_message *error)
{
    PGconn *session = connection->session;
    PostgresPollingStatusType progress =
        PQstatus(session) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (progress == PGRES_POLLING_READING || progress == PGRES_POLLING_WRITING) {
        short events = progress == PGRES_POLLING_READING ? POLLIN : POLLOUT;
        park_result result = await_socket(connection, waiter, events, deadline);
        if (result != PARK_READY)
            return fail_waiting(result, error);
        progress = PQconnectPoll(session);
    }
    if (progress == PGRES_POLLING_OK && PQsetnonblocking(session, 1) == 0)
        return REASON_NONE;
    return pg_fail(error, REASON_DATABASE_UNAVAILABLE, explain_connect_failure(session));
}

static reason prepare_session(pg_connection *connection, parker *waiter, int64_t deadline,
                              pg_message *error)
{
    reason status = apply_settings(connection, waiter, deadline, error);
    if (status == REASON_SQL_ERROR)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE,
                       "cancelling queries needs PostgreSQL 14 or later");
    if (status == REASON_CONNECTION_LOST)
        return pg_fail(error, REASON_DATABASE_UNAVAILABLE,
                       "the database accepted a connection but ran nothing");
    return status;
}

reason pg_connection_reopen(pg_connection *connection, parker *waiter, const pg_settings *settings,
                            const char *application_name, pg_message *error)
{
    int64_t began_at = spw_now();
    int64_t deadline = began_at + settings->connect_timeout;
    connection->grace = GRACE_MAX;
    connection->grace_ends_at = 0;
    pg_connection_begin_closing(connection);
    park_result closed = finish_closing(connection, waiter, deadline);
    if (closed != PARK_READY)
        return fail_waiting(closed, error);

    const char *const keys[] = {"dbname", "application_name", NULL};
    const char *const values[] = {settings->url, application_name, NULL};
    connection->session = PQconnectStartParams(keys, values, true);
    connection->state = SESSION_OPEN;
    connection->statement_timeout = settings->statement_timeout;
    PQsetNoticeProcessor(connection->session, ignore_notice, NULL);

    reason status = handshake(connection, waiter, deadline, error);
    if (status == REASON_NONE)
        status = prepare_session(connection, waiter, deadline, error);
    if (status != REASON_NONE)
        pg_connection_begin_closing(connection);
    /* Waiting for a query is worth it for as long as replacing its session would take. */
    connection->grace = MIN(spw_now() - began_at, GRACE_MAX);
    return status;
}
