/* The table of operations, and the short ones: liveness, readiness, release and retuning. */
#include "admin/admin.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

static void serve_liveness(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    http_reply_json(exchange, 200, json_pack("{sssb}", "node", server->name, "live", true));
}

static void serve_readiness(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    const char *saturated = node_long_saturated(server);
    if (server->phase != NODE_SERVING)
        http_reply_problem(exchange, REASON_SHUTDOWN, "the server is draining");
    else if (saturated)
        http_reply_problem(exchange, REASON_SATURATED,
                           "%s has been saturated for longer than unreadyAfter", saturated);
    else
        http_reply_json(exchange, 200, json_pack("{sssb}", "node", server->name, "ready", true));
}

static void serve_release(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    if (admin_authorize(server, exchange))
        http_reply_json(exchange, 200, json_pack("{si}", "released", gate_release(&server->holds)));
}

typedef struct {
    const char *section;
    bool (*find)(const config *self, const char *name, size_t *index, const key_path *at,
                 input_error *error);
    json_t *(*state)(const node *server, size_t index);
} tunable;

static void log_retuned(const tunable *kind, const char *name, json_t *state)
{
    char *settings = json_dumps(json_object_get(state, "settings"), JSON_COMPACT);
    log_line(LOG_INFO, NULL, "retuned %s.%s: %s", kind->section, name, settings ? settings : "");
    free(settings);
}

static void serve_patch(node *server, http_exchange *exchange, const endpoint *matched)
{
    const tunable *kind = matched->data;
    const char *name = endpoint_parameter(exchange);
    input_error error;
    size_t index;
    if (!admin_authorize(server, exchange))
        return;
    if (!kind->find(node_config(server), name, &index, NULL, &error)) {
        http_reply_problem(exchange, REASON_NOT_FOUND, "%s", error.text);
        return;
    }
    json_t *changes = http_json_body(exchange);
    if (!changes)
        return;
    config *patched = config_patch(node_config(server), kind->section, name, changes, &error);
    json_decref(changes);
    if (!patched) {
        http_reply_input_error(exchange, &error);
        return;
    }
    int cause = node_apply(server, patched);
    if (cause) {
        http_reply_problem(exchange, REASON_SERVER_BUSY, "nothing was changed: %s",
                           strerror(cause));
        return;
    }
    /* A patch keeps the order of the entries, so the index still holds. */
    json_t *state = kind->state(server, index);
    log_retuned(kind, name, state);
    http_reply_json(exchange, 200, state);
}

static const tunable dispatchers = {"dispatchers", config_refer_to_dispatcher,
                                    admin_dispatcher_state};
static const tunable pools = {"pools", config_refer_to_pool, admin_pool_state};

const endpoint admin_endpoints[] = {
    {"GET", "/livez", serve_liveness, .summary = "200 while the event loop runs"},
    {"GET", "/readyz", serve_readiness, .summary = "503 while draining, or after unreadyAfter"},
    {"GET", "/admin/state", admin_serve_state, .summary = "Every setting, ledger and pool"},
    {"PATCH", "/admin/dispatchers/{name}", serve_patch, "Retune a dispatcher", &dispatchers},
    {"PATCH", "/admin/pools/{name}", serve_patch, "Retune a connection pool", &pools},
    {"POST", "/admin/release", serve_release, .summary = "Let held requests go"},
    {"GET", "/metrics", admin_serve_metrics, .summary = "Prometheus metrics"},
    {"GET", "/openapi.json", admin_serve_openapi, .summary = "Every route, in OpenAPI 3.1"},
    {"GET", "/admin/dashboard/{file}", admin_serve_dashboard_file,
     .summary = "The dashboard's scripts and styles"},
    {"GET", "/", admin_serve_index, .summary = "The dashboard in a browser, otherwise this index"},
    {0},
};
