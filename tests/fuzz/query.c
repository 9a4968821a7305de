/*
 * Any bytes as the target of a GET, sent over loopback to a node in this process. The reply must be
 * JSON with a documented status, and any work that it leaves behind must end with the node.
 */
#include "fuzz.h"

#include "probes/probes.h"
#include "routes/routes.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* After this long the client half-closes, which is what ends `sleep=1h`. */
#define PATIENCE (2 * SPW_MILLISECOND)

enum { TARGET_MAX = 4096, REPLY_MAX = 1024 * 1024 };

static const endpoint *const endpoints[] = {route_endpoints, probe_endpoints, NULL};
static node server;
static struct sockaddr_in listener = {.sin_family = AF_INET};

static void start_node(void)
{
    static const char routes[] = "routes: {'/orders/{id}/lines/{line}': {}, /orders/new: {}}";
    server = (node){.given_name = "fuzz",
                    .endpoints = endpoints,
                    .serve_configured_route = routes_serve_configured};
    input_error error;
    address any_port;
    config *settings = config_parse(routes, strlen(routes), &error);
    REQUIRE(settings && address_parse("127.0.0.1:0", &any_port));
    REQUIRE(node_start(&server, settings, &any_port, &error));
    listener.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener.sin_port = htons(strtol(strrchr(http_url(server.http), ':') + 1, NULL, 10));
}

static void stop_node_now(void)
{
    node_drain(&server);
    node_drain(&server);
    while (server.phase != NODE_STOPPED) {
        loop_timer_start(server.loop, &server.tick, spw_now());
        http_turn(server.http, 0);
    }
    REQUIRE(node_stop(&server));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    json_count_allocation_failures();
    signal(SIGPIPE, SIG_IGN);
    unsetenv("DATABASE_URL");
    start_node();
    return 0;
}

static int send_request(const char *target, size_t length)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    /* Closing with a reset leaves no port in TIME_WAIT. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    REQUIRE(connect(fd, (struct sockaddr *)&listener, sizeof listener) == 0);
    REQUIRE(dprintf(fd, "GET /%.*s HTTP/1.1\r\nHost: fuzz\r\nConnection: close\r\n\r\n",
                    (int)length, target) > 0);
    return fd;
}

static const char *await_reply(int fd)
{
    static char reply[REPLY_MAX + 1];
    size_t length = 0;
    int64_t leave_at = spw_now() + PATIENCE;
    for (;;) {
        ssize_t count = recv(fd, reply + length, REPLY_MAX - length, MSG_DONTWAIT);
        if (count == 0)
            break;
        REQUIRE(count > 0 || errno == EAGAIN);
        if (count > 0) {
            length += (size_t)count;
            continue;
        }
        if (spw_now() > leave_at && http_count(server.http)->waiting > 0)
            shutdown(fd, SHUT_WR);
        http_turn(server.http, SPW_MILLISECOND);
    }
    reply[length] = '\0';
    return reply;
}

static void check_reply(const char *reply)
{
    char status[4] = "";
    REQUIRE(sscanf(reply, "HTTP/1.1 %3[0-9]", status) == 1);
    /* These are libmicrohttpd's own, for more parameters than a connection has memory to index. */
    if (strstr("414 431", status))
        return;
    REQUIRE(strlen(status) == 3 && strstr("200 400 404 405 409 499 500 503 504", status));
    json_t *body = json_loads(strstr(reply, "\r\n\r\n"), JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(json_is_object(body));
    const char *why = json_string_value(json_object_get(body, "reason"));
    REQUIRE((strcmp(status, "200") == 0) == !why);
    if (why && strcmp(status, "500") == 0)
        REQUIRE(strcmp(why, "database-unavailable") == 0);
    json_decref(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The target ends where it would in a request line. */
    size_t length = 0;
    while (length < size && length < TARGET_MAX && data[length] > ' ')
        length++;

    int fd = send_request((const char *)data, length);
    check_reply(await_reply(fd));
    close(fd);
    if (server.topologies.work_in_progress > 0) {
        stop_node_now();
        start_node();
    }
    return 0;
}
