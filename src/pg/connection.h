/*
 * One slot of a pool, and the session in it. Only its borrower, or the pool while it is spare,
 * touches it.
 *
 * A session is ended by half-closing its socket, which PostgreSQL notices even in mid-query
 * (client_connection_check_interval). PQcancel would block on a frozen server and could hit the
 * next query. The slot then stays CLOSING until the server closes its side, and opens no new
 * session before that: this is why the server never sees more sessions than the pool has slots.
 *
 * An interrupted wait first goes on for a short grace. Without one, a request that was late only
 * because it had to open a session would close it, and make the next request late in turn.
 */
#ifndef PG_CONNECTION_H
#define PG_CONNECTION_H

#include "pg/pool.h"

#include <sys/queue.h>

struct pg_connection {
    TAILQ_ENTRY(pg_connection) spare_link;
    enum { SESSION_NONE, SESSION_OPEN, SESSION_CLOSING } state;
    struct pg_conn *session;
    int wake_fd;
    uint64_t generation; /* of the URL that the session was opened with */
    int64_t statement_timeout;
    int64_t closing_since;
    int64_t grace;
    int64_t grace_ends_at; /* 0 until the current query or opening is interrupted */
    bool was_reset;        /* by the current query, which has undone our settings */
};

/* Returns NULL when out of memory or descriptors. */
pg_connection *pg_connection_create(void);
void pg_connection_destroy(pg_connection *connection);

/* Whether the session is open, outside a transaction, and has not heard from the server. */
bool pg_connection_is_reusable(const pg_connection *connection);

void pg_connection_begin_closing(pg_connection *connection);

/* Ends the session without waiting for the server to close its side. */
void pg_connection_drop(pg_connection *connection);

/* Sees the old session out, if there is one, and opens a new one. */
reason pg_connection_reopen(pg_connection *connection, parker *waiter, const pg_settings *settings,
                            const char *application_name, pg_message *error);

/* Sets the message and returns the status. */
reason pg_fail(pg_message *error, reason status, const char *text);

#endif
