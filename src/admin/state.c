/* GET /admin/state. */
#include "admin/admin.h"

#include "admin/figures.h"

#include <string.h>

static json_t *state_of(json_t *settings, const figure *table, const void *figures)
{
    json_t *state = json_pack("{so}", "settings", settings);
    for (; table->metric; table++) {
        uint64_t value = figure_value(table, figures);
        if (table->key)
            json_object_set_new(state, table->key,
                                value == NO_FIGURE ? json_null() : json_integer((json_int_t)value));
    }
    return state;
}

/* Totals, from which a client works out the means over any interval. */
static void add_totals(json_t *state, const char *key, const histogram *times)
{
    json_object_set_new(state, key,
                        json_pack("{sIsf}", "count", (json_int_t)histogram_count(times), "seconds",
                                  histogram_seconds(times)));
}

json_t *admin_dispatcher_state(const node *server, size_t index)
{
    const topology *current = server->topologies.current;
    dispatcher_figures figures = figures_of_dispatcher(current, index);
    json_t *state = state_of(schema_write(dispatcher_schema, &current->config->dispatchers[index]),
                             dispatcher_figure_table, &figures);
    json_object_set_new(state, "full", json_boolean(figures.full));
    add_totals(state, "queueWait", &current->dispatchers[index]->queue_wait);
    add_totals(state, "runTime", &current->dispatchers[index]->run_time);
    return state;
}

json_t *admin_pool_state(const node *server, size_t index)
{
    const topology *current = server->topologies.current;
    pool_figures figures = figures_of_pool(current, index);
    json_t *state = state_of(schema_write(pool_schema, &current->config->pools[index]),
                             pool_figure_table, &figures);
    uint64_t refused = figures.failures[REASON_POOL_TIMEOUT] + figures.failures[REASON_POOL_FULL] +
                       figures.failures[REASON_DATABASE_UNAVAILABLE];
    json_object_set_new(state, "refused", json_integer((json_int_t)refused));
    add_totals(state, "wait", &current->pools[index]->wait);
    return state;
}

/* Dispatchers that a reload removed, but that still have work. */
static json_t *retiring_dispatchers(const node *server)
{
    json_t *names = json_array();
    const live_dispatcher *live;
    LIST_FOREACH (live, &server->topologies.dispatchers, link) {
        if (live->last_generation < server->topologies.current->generation)
            json_array_append_new(names, json_string(spw_name(live->dispatcher)));
    }
    return names;
}

void admin_serve_state(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    const config *settings = node_config(server);
    json_t *dispatchers = json_object();
    for (size_t i = 0; i < settings->dispatcher_count; i++)
        json_object_set_new(dispatchers, settings->dispatchers[i].name,
                            admin_dispatcher_state(server, i));
    json_t *pools = json_object();
    for (size_t i = 0; i < settings->pool_count; i++)
        json_object_set_new(pools, settings->pools[i].name, admin_pool_state(server, i));

    server_config effective = settings->server;
    effective.listen = http_url(server->http) + strlen("http://");
    effective.max_connections = server->max_connections;
    effective.max_waiting = server->max_waiting;
    const http_counters *http = http_count(server->http);
    static const char *const writes[] = {[WRITES_ALLOWED] = "allowed",
                                         [WRITES_NEED_TOKEN] = "need-token",
                                         [WRITES_DISABLED] = "disabled"};
    /* Only the loop takes and returns tickets, so counting them here needs no lock. */
    uint32_t held = server->holds.tickets;
    http_reply_json(exchange, 200,
                    json_pack("{ss ss sb ss sI si si si so so so so}", "node", server->name, "mode",
                              server->dev ? "dev" : "prod", "draining",
                              server->phase != NODE_SERVING, "adminWrites",
                              writes[admin_writes_for(server, exchange)], "generation",
                              (json_int_t)server->topologies.current->generation, "connections",
                              http->connections, "waiting", http->waiting, "held", held, "server",
                              schema_write(server_schema, &effective), "dispatchers", dispatchers,
                              "pools", pools, "retiring", retiring_dispatchers(server)));
}
