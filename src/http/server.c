/*
 * Drives libmicrohttpd from our loop. Its own epoll thread is not used, because that stalls when
 * exactly 128 or 256 sockets are ready.
 */
#include "http/internal.h"

#include "system/clock.h"

#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

enum { IDLE_POLLS_MAX = 16, CROWD = 500 };

static bool crowd_has_left(const http_server *server)
{
    return server->most_connections >= CROWD &&
           server->counters.connections < server->most_connections / 10;
}

/* glibc would keep a crowd's memory for good, because a few later blocks pin the heap's top. */
static void trim_memory(loop_timer *timer)
{
    http_server *server = CONTAINER_OF(timer, http_server, trim);
    if (crowd_has_left(server)) {
        malloc_trim(0);
        server->most_connections = 0;
    }
}

void server_note_closing(http_server *server)
{
    server->most_connections = MAX(server->most_connections, server->counters.connections);
    if (crowd_has_left(server) && !loop_timer_is_running(&server->trim))
        loop_timer_start(server->loop, &server->trim, spw_now() + SPW_SECOND);
}

static bool start_daemon(http_server *server)
{
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        exchange_on_request, server,
        MHD_OPTION_NOTIFY_CONNECTION, exchange_on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_on_target, server,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_completed, server,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX, /* the listener enforces ours */
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_END);
    /* clang-format on */
    server->hangup_set = epoll_create1(EPOLL_CLOEXEC);
    server->hangups.on_ready = exchange_on_hangups;
    return server->daemon &&
           loop_watch_start(server->loop, server->hangup_set, EPOLLIN, &server->hangups) &&
           loop_watch_start(server->loop,
                            MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                            EPOLLIN, NULL);
}

http_server *http_start(event_loop *loop, const address *where, const http_settings *settings,
                        http_handler *handler, void *context, input_error *error)
{
    http_server *server = malloc(sizeof *server);
    if (!server) {
        input_out_of_memory(error);
        return NULL;
    }
    *server = (http_server){
        .loop = loop, .handler = handler, .context = context, .listener = -1, .hangup_set = -1};
    server->trim.on_due = trim_memory;
    http_reconfigure(server, settings);
    if (listener_open(server, where, error) &&
        (start_daemon(server) || input_fail(error, NULL, "libmicrohttpd would not start")))
        return server;
    http_stop(server);
    return NULL;
}

void http_reconfigure(http_server *server, const http_settings *settings)
{
    server->settings = *settings;
    snprintf(server->retry_after, sizeof server->retry_after, "%" PRId64,
             howmany(settings->retry_after, SPW_SECOND));
}

const char *http_url(const http_server *server)
{
    return server->url;
}

http_counters *http_count(http_server *server)
{
    return &server->counters;
}

/* We give the daemon no timeouts, so it reports one only when it has work left over. Version 0.9.75
 * reports one for ever after a chunk header overflows its buffer, and that must not spin the loop.
 */
static int64_t time_until_needed(http_server *server)
{
    MHD_UNSIGNED_LONG_LONG ignored;
    if (MHD_get_timeout(server->daemon, &ignored) != MHD_YES) {
        server->idle_polls = 0;
        return SPW_FOREVER;
    }
    return server->idle_polls++ < IDLE_POLLS_MAX ? 0 : 10 * SPW_MILLISECOND;
}

void http_turn(http_server *server, int64_t timeout)
{
    int64_t needed_in = time_until_needed(server);
    loop_turn(server->loop, MIN(timeout, needed_in));
    MHD_run(server->daemon);
    server->pending_connections = 0;
}

void http_stop(http_server *server)
{
    if (!server)
        return;
    http_stop_listening(server);
    if (server->daemon) {
        /* Stopping the daemon with a connection suspended would abort the process. */
        http_exchange *exchange;
        LIST_FOREACH (exchange, &server->exchanges, link)
            exchange_abandon(exchange);
        MHD_run(server->daemon);
        MHD_run(server->daemon);
        MHD_stop_daemon(server->daemon);
    }
    loop_timer_stop(server->loop, &server->trim);
    turn_away_stop(server);
    if (server->hangup_set >= 0)
        close(server->hangup_set);
    free(server);
}
