#include "runtime/node.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK (50 * SPW_MILLISECOND)
/* For cancelled work to return, and for the last replies to be written. */
#define CANCEL_GRACE (2 * SPW_SECOND)

enum { UNATTENDED_WORK_MAX = 100000, SPARE_DESCRIPTORS = 96, DESCRIPTORS_A_POOL_SLOT = 2 };

/* Connections get the descriptors that are left when the pools and the probes have theirs. */
static uint32_t connections_that_fit(const config *settings)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t reserved = SPARE_DESCRIPTORS;
    for (size_t i = 0; i < settings->pool_count; i++)
        reserved += (rlim_t)settings->pools[i].settings.size * DESCRIPTORS_A_POOL_SLOT;
    rlim_t left = limit.rlim_cur - MIN(reserved, limit.rlim_cur / 2);
    return (uint32_t)MIN(left, settings->server.max_connections);
}

static void set_limits(node *self)
{
    const server_config *server = &node_config(self)->server;
    uint32_t connections = connections_that_fit(node_config(self));
    /* Waiting requests never get the last tenth, or nothing could get in to release them. */
    uint32_t waiting = MIN(server->max_waiting, connections - MAX(1, connections / 10));
    if (waiting < server->max_waiting && waiting != self->max_waiting)
        log_line(LOG_WARNING, NULL,
                 "maxWaiting is cut to %u, to stay below the %u connections that maxConnections "
                 "and the descriptor limit (ulimit -n) allow",
                 waiting, connections);
    self->max_connections = connections;
    self->max_waiting = waiting;
}

static http_settings http_settings_of(const node *self)
{
    const server_config *server = &node_config(self)->server;
    return (http_settings){
        .node = self->name,
        .max_connections = self->max_connections,
        .client_timeout = server->client_timeout,
        .retry_after = server->retry_after,
        .indent_json = self->dev,
        .access_log = self->dev || server->access_log,
        .keep_alive = self->phase == NODE_SERVING,
    };
}

static void reconfigure_http(node *self)
{
    http_settings settings = http_settings_of(self);
    http_reconfigure(self->http, &settings);
}

int node_apply(node *self, config *next)
{
    int error = topology_apply(&self->topologies, next);
    if (!error)
        set_limits(self);
    if (!error && self->http)
        reconfigure_http(self);
    return error;
}

static bool take_name(node *self)
{
    char host[sizeof self->name] = "";
    gethostname(host, sizeof host - 1);
    const char *name = getenv("SPILLWAY_NODE");
    json_t *string =
        json_string(text_escape(self->name, sizeof self->name, name && *name ? name : host));
    self->json_name = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return self->json_name != NULL;
}

/* No header can carry the spaces or the line break around a token, which a .env file often adds. */
static bool take_token(node *self)
{
    const char *token = getenv("SPILLWAY_ADMIN_TOKEN");
    token = token ? token + strspn(token, " \t\r\n") : "";
    size_t length = strlen(token);
    while (length > 0 && strchr(" \t\r\n", token[length - 1]))
        length--;
    return length == 0 || (self->admin_token = strndup(token, length));
}

bool node_start(node *self, config *initial, const address *where, input_error *error)
{
    self->holds = (gate)GATE_INITIALIZER;
    int cause = node_apply(self, initial);
    if (!cause && !(take_name(self) && take_token(self) && (self->loop = loop_create())))
        cause = errno;
    if (cause)
        return input_fail(error, NULL, "cannot start: %s", strerror(cause));

    http_settings settings = http_settings_of(self);
    self->http = http_start(self->loop, where, &settings, node_route, self, error);
    return self->http != NULL;
}

spw_reason node_admission(const node *self)
{
    if (self->phase != NODE_SERVING)
        return SPW_REASON_SHUTDOWN;
    bool busy = http_count(self->http)->waiting >= self->max_waiting ||
                http_count(self->http)->short_of_memory ||
                node_has_too_much_work(self, self->topologies.current);
    return busy ? SPW_REASON_SERVER_BUSY : SPW_REASON_NONE;
}

bool node_has_too_much_work(const node *self, const topology *held)
{
    return self->work_in_progress >= held->config->server.max_waiting + UNATTENDED_WORK_MAX;
}

void node_begin_work(node *self, topology *held)
{
    self->work_in_progress++;
    held->holders++;
}

void node_end_work(node *self, topology *held)
{
    held->holders--;
    self->work_in_progress--;
}

/* A pool under overload has a free place for an instant after each task, so any overflow since
 * the last look counts as saturation too. */
static void watch_saturation(live_dispatcher *live, bool enabled, int64_t now)
{
    spw_snapshot state = spw_observe(live->dispatcher);
    uint64_t overflow = state.ledger.caller_ran + state.ledger.diverted;
    for (size_t why = 0; why < COUNT_OF(live->refusals); why++)
        overflow += live->refusals[why];
    bool saturated = enabled && (state.full || overflow != live->overflow_seen);
    live->overflow_seen = overflow;
    if (!saturated)
        live->saturated_since = 0;
    else if (live->saturated_since == 0)
        live->saturated_since = now;
}

const char *node_long_saturated(const node *self)
{
    const config *settings = node_config(self);
    int64_t now = spw_now();
    for (size_t i = 0; i < settings->dispatcher_count && settings->server.unready_after; i++) {
        int64_t since = self->topologies.current->dispatchers[i]->saturated_since;
        if (since != 0 && now - since >= settings->server.unready_after)
            return settings->dispatchers[i].name;
    }
    return NULL;
}

static void enter_phase(node *self, node_phase phase, int64_t duration)
{
    self->phase = phase;
    self->phase_ends_at = spw_now() + duration;
}

static void advance_drain(node *self, int64_t now)
{
    bool finished = self->work_in_progress == 0 && http_count(self->http)->sending == 0;
    if (now < self->phase_ends_at && (self->phase == NODE_ANNOUNCING || !finished))
        return;
    if (self->phase == NODE_ANNOUNCING) {
        http_stop_listening(self->http);
        enter_phase(self, NODE_FINISHING, node_config(self)->server.drain_timeout);
    } else if (self->phase == NODE_FINISHING && !finished) {
        log_line(LOG_WARNING, NULL, "done waiting: cancelling the %u requests and tasks left",
                 self->work_in_progress);
        topology_stop_all(&self->topologies);
        enter_phase(self, NODE_CANCELLING, CANCEL_GRACE);
    } else {
        self->phase = NODE_STOPPED;
    }
}

void node_drain(node *self)
{
    if (self->phase == NODE_SERVING) {
        log_line(LOG_INFO, NULL, "draining: %u requests are waiting",
                 http_count(self->http)->waiting);
        enter_phase(self, NODE_ANNOUNCING, node_config(self)->server.drain_delay);
        reconfigure_http(self);
    } else if (self->phase < NODE_CANCELLING) {
        http_stop_listening(self->http);
        enter_phase(self, NODE_FINISHING, 0);
    }
}

bool node_turn(node *self)
{
    http_turn(self->http, MAX(0, self->next_tick - spw_now()));
    int64_t now = spw_now();
    if (now < self->next_tick)
        return true;
    self->next_tick = now + TICK;

    topology_collect(&self->topologies);
    const config *settings = node_config(self);
    for (size_t i = 0; i < settings->dispatcher_count; i++)
        watch_saturation(self->topologies.current->dispatchers[i],
                         settings->server.unready_after != 0, now);
    if (self->phase != NODE_SERVING)
        advance_drain(self, now);
    return self->phase != NODE_STOPPED;
}

bool node_stop(node *self)
{
    http_stop(self->http);
    if (self->work_in_progress > 0)
        return false;
    topology_destroy_all(&self->topologies);
    loop_destroy(self->loop);
    free(self->json_name);
    free(self->admin_token);
    return true;
}
