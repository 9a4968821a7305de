/*
 * Writes a problem straight to a socket and closes it, for a client that libmicrohttpd does not
 * have or cannot answer, as in the middle of a body.
 */
#include "http/internal.h"

#include "base/log.h"
#include "system/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define LINGER_TIME (2 * SPW_SECOND)

enum { DISCARDS_PER_TURN = 16 };

void turn_away_reply(http_server *server, int fd, const http_error *why,
                     const http_exchange *request)
{
    char body[HTTP_PROBLEM_SIZE];
    size_t length = http_problem_text(body, why->status, why->reason, why->detail);
    char retry_after[48] = "";
    if (why->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        snprintf(retry_after, sizeof retry_after, "Retry-After: %s\r\n", server->retry_after);

    char id[REQUEST_ID_SIZE];
    const char *request_id = request ? reply_request_id(request, id) : NULL;
    char echo[REQUEST_ID_SIZE + 16] = "";
    if (request_id)
        snprintf(echo, sizeof echo, "X-Request-Id: %s\r\n", request_id);

    char date[40];
    struct tm utc;
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&(time_t){time(NULL)}, &utc));

    bool is_head = request && strcmp(request->method, MHD_HTTP_METHOD_HEAD) == 0;
    char reply[HTTP_PROBLEM_SIZE + 1024];
    int size =
        snprintf(reply, sizeof reply,
                 "HTTP/1.1 %u %s\r\nDate: %s\r\nConnection: close\r\nContent-Type: " HTTP_PROBLEM
                 "\r\nContent-Length: %zu\r\nSpillway-Node: %s\r\n%s%s\r\n%s",
                 why->status, http_status_title(why->status), date, length, server->settings.node,
                 retry_after, echo, is_head ? "" : body);
    send(fd, reply, (size_t)size, MSG_DONTWAIT);
    server->counters.replies[why->status]++;
    if (log_has_budget())
        log_line(LOG_WARNING,
                 json_pack("{siss}", "status", why->status, "reason", reason_name(why->reason)),
                 "turned a client away with %u: %s", why->status, why->detail);
}

static void stop_lingering(lingering_socket *socket)
{
    if (!socket->server)
        return;
    loop_watch_stop(socket->server->loop, &socket->readable);
    loop_timer_stop(socket->server->loop, &socket->expiry);
    close(socket->readable.fd);
    socket->server = NULL;
}

/* Returns whether more may come. */
static bool discard_input(int fd)
{
    for (int i = 0; i < DISCARDS_PER_TURN; i++) {
        char unwanted[16384];
        ssize_t count = recv(fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
        if (count <= 0)
            return count < 0 && errno == EAGAIN;
    }
    return true;
}

static void on_lingering_input(loop_watch *watch)
{
    lingering_socket *socket = CONTAINER_OF(watch, lingering_socket, readable);
    if (!discard_input(watch->fd))
        stop_lingering(socket);
}

static void on_lingered(loop_timer *timer)
{
    stop_lingering(CONTAINER_OF(timer, lingering_socket, expiry));
}

/* A free slot, or else that of the client which has had the longest to read its reply. */
static lingering_socket *claim_slot(http_server *server)
{
    lingering_socket *slot = server->lingering;
    for (size_t i = 1; i < LINGERING_MAX && slot->server; i++) {
        lingering_socket *other = &server->lingering[i];
        if (!other->server || other->expiry.due < slot->expiry.due)
            slot = other;
    }
    stop_lingering(slot);
    return slot;
}

void turn_away_close(http_server *server, int fd)
{
    shutdown(fd, SHUT_WR);
    lingering_socket *slot = discard_input(fd) ? claim_slot(server) : NULL;
    if (!slot || !loop_watch_start(server->loop, fd, EPOLLIN, &slot->readable)) {
        close(fd);
        return;
    }
    slot->server = server;
    slot->readable.on_ready = on_lingering_input;
    slot->expiry.on_due = on_lingered;
    loop_timer_start(server->loop, &slot->expiry, spw_now() + LINGER_TIME);
}

void turn_away_stop(http_server *server)
{
    for (size_t i = 0; i < LINGERING_MAX; i++)
        stop_lingering(&server->lingering[i]);
}
