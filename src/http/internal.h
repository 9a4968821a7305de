/*
 * An exchange is the state of one connection, reused from request to request:
 *
 *     IDLE -> READING_HEAD -> READING_BODY -> HANDLING [-> DEFERRED] -> SENDING -> IDLE
 *
 * Outside DEFERRED the connection is waiting on its client, and has until `expires_at`; then it
 * is CUT_OFF. libmicrohttpd frees connections only inside MHD_run, so the loop's callbacks never
 * meet a freed exchange.
 */
#ifndef HTTP_INTERNAL_H
#define HTTP_INTERNAL_H

#include "http/http.h"

#include <microhttpd.h>
#include <sys/queue.h>

/* Room for the largest request head, its index, and the reply's head. */
enum { CONNECTION_MEMORY = 2 * HTTP_HEAD_MAX };

typedef struct {
    struct MHD_Response *object;
    char *reusable_body; /* the object's own; NULL if the object is not to be kept */
    size_t length;
} connection_response;

struct http_exchange {
    http_server *server;
    struct MHD_Connection *connection;
    LIST_ENTRY(http_exchange) link;
    loop_timer client_timer; /* may be due before `expires_at`, and is then started again */
    int fd;
    enum { IDLE, READING_HEAD, READING_BODY, HANDLING, DEFERRED, SENDING, CUT_OFF } state;
    bool suspended, client_left;
    const char *target_fault; /* NULL if there is none */
    int64_t expires_at, arrived_at;
    unsigned json_failures_at_arrival;

    const char *method, *path;
    char *body; /* freed when the handler returns */
    size_t body_length, body_capacity;

    void (*on_abandoned)(void *context);
    void *context;
    unsigned turns_deferred;
    unsigned status;
    connection_response response;
};

/* A socket that has been sent its last reply. Closing it with input unread would reset the
 * connection and could destroy the reply, so its input is thrown away for a moment first. */
typedef struct {
    loop_watch readable;
    http_server *server; /* NULL if the slot is free */
    loop_timer expiry;
} lingering_socket;

enum { LINGERING_MAX = 16 };

struct http_server {
    event_loop *loop;
    struct MHD_Daemon *daemon;
    http_settings settings;
    char retry_after[24];
    http_handler *handler;
    void *context;
    http_counters counters;
    LIST_HEAD(, http_exchange) exchanges;
    size_t body_bytes; /* allocated by all exchanges together */

    /* An epoll set of its own, so that a crowd that leaves does not come before a new client. */
    int hangup_set;
    loop_watch hangups;

    unsigned idle_polls; /* turns since libmicrohttpd last called us */

    uint32_t most_connections; /* since free memory was last given back */
    loop_timer trim;

    int listener; /* -1 once closed */
    loop_watch acceptable;
    loop_timer accept_retry;
    bool accepting;
    uint32_t pending_connections; /* accepted, but not yet announced by libmicrohttpd */
    char url[320];
    lingering_socket lingering[LINGERING_MAX];
};

/* server.c. Call just before a connection is taken off the count. */
void server_note_closing(http_server *server);

/* listener.c */
bool listener_open(http_server *server, const address *where, input_error *error);
/* Brings counters.short_of_memory up to date. */
void listener_check_memory(http_server *server);
/* Logs that a client had to be dropped without a reply. */
void listener_log_drop(void);

/* Why a connection cannot go on. */
typedef struct {
    unsigned status;
    reason reason;
    const char *detail;
} http_error;

/* head.c. Returns NULL if there is nothing wrong. */
const http_error *head_check(struct MHD_Connection *connection, const char *method,
                             const char *version);
extern const http_error body_too_large;

/* response.c. `object` is NULL afterwards if memory ran out. A header with no value is left out. */
void response_prepare(connection_response *self, const http_response *reply,
                      const http_field *common);
/* Call when the request is over. */
void response_finish(connection_response *self);
void response_discard(connection_response *self);

/* reply.c. Returns `escaped`, or NULL if the request has no X-Request-Id. */
enum { REQUEST_ID_SIZE = 256 };
const char *reply_request_id(const http_exchange *exchange, char escaped[REQUEST_ID_SIZE]);

/* turn_away.c. `request` is NULL unless its head has been read. */
void turn_away_reply(http_server *server, int fd, const http_error *why,
                     const http_exchange *request);
/* Takes the socket, and lets it linger. */
void turn_away_close(http_server *server, int fd);
/* Closes every lingering socket. */
void turn_away_stop(http_server *server);

/* exchange.c: callbacks of libmicrohttpd and the loop */
void exchange_on_connection(void *server, struct MHD_Connection *connection, void **exchange,
                            enum MHD_ConnectionNotificationCode event);
void *exchange_on_target(void *server, const char *target, struct MHD_Connection *connection);
enum MHD_Result exchange_on_request(void *server, struct MHD_Connection *connection,
                                    const char *target, const char *method, const char *version,
                                    const char *upload, size_t *upload_length, void **state);
void exchange_on_completed(void *server, struct MHD_Connection *connection, void **exchange,
                           enum MHD_RequestTerminationCode how);
void exchange_on_hangups(loop_watch *hangups);
/* Answers the request, whatever state it is in, because the server is about to stop. */
void exchange_abandon(http_exchange *exchange);
/* Sends the prepared response, or closes the connection if there is none. */
void exchange_send(http_exchange *exchange, unsigned status);

#endif
