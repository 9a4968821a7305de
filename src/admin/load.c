/* /admin/load: the node sends load to its own routes, over real connections. */
#include "admin/admin.h"

#include "base/log.h"
#include "base/text.h"
#include "client/loader.h"
#include "client/method.h"
#include "resources/pool.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RATE_MAX = 5000, OPEN_MAX = 5000, ROUTE_MAX = 2048 };
#define LOAD_TIME_MAX (600 * SPW_SECOND)
#define DISPATCH_PATH "/dispatch/{dispatcher}"

typedef struct {
    load_order order;
    int method, arrivals;
} load_request;

static const char *arrivals_name(int choice)
{
    static const char *const names[] = {"even", "poisson", NULL};
    return names[choice];
}

#define AT(member) offsetof(load_request, member)
const field admin_load_schema[] = {
    {"route", FIELD_TEXT, AT(order.path), .max = ROUTE_MAX, .required = true,
     .help = "A configured route, /dispatch/NAME or /health, with any query"},
    {"method", FIELD_CHOICE, AT(method), .choice = method_name, .by_default = "GET",
     .help = "The method of each request"},
    {"burst", FIELD_COUNT, AT(order.burst), 1, OPEN_MAX, .may_be_none = true,
     .help = "How many requests to send at once, at the start"},
    {"rate", FIELD_RATE, AT(order.rate), .max = RATE_MAX, .may_be_none = true,
     .help = "How often to send a request, whether or not earlier ones have been answered"},
    {"duration", FIELD_DURATION, AT(order.duration), SPW_MILLISECOND, LOAD_TIME_MAX,
     .may_be_none = true, .help = "How long the rate lasts"},
    {"arrivals", FIELD_CHOICE, AT(arrivals), .choice = arrivals_name, .by_default = "even",
     .help = "Evenly spaced, or at random as independent users arrive"},
    {"timeout", FIELD_DURATION, AT(order.timeout), SPW_MILLISECOND, LOAD_TIME_MAX,
     .by_default = "60s", .help = "How long a request waits before it closes its connection"},
    {0},
};

/* ---- Reporting ---- */

static json_t *milliseconds(int64_t duration)
{
    return duration < 0 ? json_null() : json_real(round((double)duration / 1e3) / 1e3);
}

static void add_count(json_t *counts, const char *key, uint64_t count)
{
    json_int_t so_far = json_integer_value(json_object_get(counts, key));
    json_object_set_new(counts, key, json_integer(so_far + (json_int_t)count));
}

static void describe_replies(json_t *described, const load_tally *tally)
{
    json_t *replies = json_array(), *statuses = json_object(), *reasons = json_object();
    for (size_t i = 0; i < tally->reply_kinds; i++) {
        const reply_count *kind = &tally->replies[i];
        char status[sizeof "4294967295"];
        snprintf(status, sizeof status, "%u", kind->status);
        add_count(statuses, status, kind->count);
        if (kind->why)
            add_count(reasons, reason_name(kind->why), kind->count);
        json_array_append_new(
            replies,
            json_pack("{si ss? ss* ss* ss* sI}", "status", (int)kind->status, "reason",
                      reason_name(kind->why), "degradedBy", reason_name(kind->degraded_by),
                      "placement",
                      kind->placement == SPW_NOT_RUN ? NULL : spw_placement_name(kind->placement),
                      "refusedBy", *kind->refused_by ? kind->refused_by : NULL, "count",
                      (json_int_t)kind->count));
    }
    json_object_set_new(described, "statuses", statuses);
    json_object_set_new(described, "reasons", reasons);
    json_object_set_new(described, "replies", replies);
}

static json_t *mean_times(const load_tally *tally)
{
    if (tally->ran == 0)
        return json_null();
    json_t *means = json_object();
    for (size_t i = 0; i < LOAD_TIME_PARTS; i++)
        json_object_set_new(
            means, load_time_parts[i],
            milliseconds((int64_t)(tally->milliseconds[i] * 1e6 / (double)tally->ran)));
    return means;
}

static json_t *describe(loader *loads, size_t index)
{
    static const char *const states[] = {
        [LOAD_RUNNING] = "running", [LOAD_FINISHED] = "finished", [LOAD_STOPPED] = "stopped"};
    load_tally tally = loader_tally(loads, index);
    json_t *outcomes = json_object();
    for (outcome how = 0; how < OUTCOME_COUNT; how++)
        add_count(outcomes, outcome_name(how), tally.outcomes[how]);

    json_t *described = json_pack("{sI}", "id", (json_int_t)tally.id);
    load_request asked = {tally.order, .arrivals = !tally.order.even};
    json_object_update_new(described, schema_write(admin_load_schema, &asked));
    json_object_update_new(
        described,
        json_pack("{ss ss sb so sI sI sI so so so}", "method", tally.order.method, "state",
                  states[tally.state], "running", tally.state == LOAD_RUNNING, "elapsedMs",
                  milliseconds(tally.elapsed), "requests", (json_int_t)tally.requests, "open",
                  (json_int_t)tally.open, "cancelled", (json_int_t)tally.cancelled, "outcomes",
                  outcomes, "p50Ms", milliseconds(tally.p50), "p99Ms", milliseconds(tally.p99)));
    json_object_set_new(described, "mean", mean_times(&tally));
    describe_replies(described, &tally);
    return described;
}

static json_t *describe_all(const node *server)
{
    json_t *loads = json_array();
    for (size_t i = 0; i < loader_count(server->loads); i++)
        json_array_append_new(loads, describe(server->loads, i));
    return loads;
}

void admin_serve_loads(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    if (admin_authorize(server, exchange))
        http_reply_json(exchange, 200,
                        json_pack("{ssso}", "node", server->name, "loads", describe_all(server)));
}

/* ---- Starting ---- */

/* Returns the byte that the text starts with, which may be escaped, and moves past it. */
static char take_byte(const char **text)
{
    const char *at = (*text)++;
    if (at[0] != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
        return *at;
    *text += 2;
    return (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
}

/* Gives the path that the router will see. Returns false if the server would refuse the target. */
static bool decode_path(const char *target, char *path)
{
    if (*target != '/' || strchr(target, '#') || strstr(target, "%00"))
        return false;
    for (; *target && *target != '?'; path++) {
        bool is_escaped = *target == '%';
        *path = take_byte(&target);
        if (is_escaped && *path == '/')
            return false;
    }
    *path = '\0';
    return true;
}

/* Decodes a name or a value of a query, which ends at one of `ends`. Returns where it ended. */
static const char *decode_word(const char *query, const char *ends, char *word)
{
    for (; !strchr(ends, *query); word++) {
        bool is_space = *query == '+';
        *word = take_byte(&query);
        if (is_space)
            *word = ' ';
    }
    *word = '\0';
    return query;
}

/* Adds to `parameters` what http_query will make of the target. */
static bool decode_query(const char *target, json_t *parameters, const key_path *at,
                         input_error *error)
{
    char name[ROUTE_MAX + 1], value[ROUTE_MAX + 1];
    for (const char *rest = target + strcspn(target, "?"); *rest;) {
        rest = decode_word(rest + 1, "=&", name);
        bool has_value = *rest == '=';
        rest = decode_word(rest + has_value, "&", value);
        if (!*name && !has_value)
            continue;
        if (json_object_get(parameters, name))
            return input_fail(error, at, "parameter %s is given twice", text_quote(name).text);
        if (json_object_set_new_nocheck(parameters, name, json_string_nocheck(value)) != 0)
            return input_out_of_memory(error);
    }
    return true;
}

static const field *dispatch_query_schema(const node *server)
{
    for (const endpoint *const *table = server->endpoints; *table; table++) {
        for (const endpoint *each = *table; each->path; each++) {
            if (strcmp(each->path, DISPATCH_PATH) == 0)
                return each->query;
        }
    }
    abort();
}

static bool has_parameter(json_t *parameters, const char *name)
{
    for (void *each = json_object_iter(parameters); each;
         each = json_object_iter_next(parameters, each)) {
        if (text_same_word(json_object_iter_key(each), name))
            return true;
    }
    return false;
}

/* A tally only counts the 400s that a mistake would bring, so the mistake is named beforehand. */
static bool check_dispatch_query(const node *server, const char *target, input_error *error)
{
    /* Each parameter is a scalar whose value is not needed, so all are read into one place. */
    field schema[SCHEMA_FIELDS_MAX + 1] = {0};
    const field *declared = dispatch_query_schema(server);
    for (size_t i = 0; declared[i].key; i++) {
        schema[i] = declared[i];
        schema[i].offset = schema[i].given = 0;
    }
    max_align_t unused;

    const key_path *at = AT_KEY(NULL, "route");
    json_t *parameters = json_object();
    bool is_valid = decode_query(target, parameters, at, error) &&
                    schema_read_given(schema, parameters, &unused, at, error);
    if (is_valid && has_parameter(parameters, "pgSleep") &&
        declarations_find(&node_config(server)->resources, &pool_kind, MAIN_POOL) == NOT_FOUND)
        is_valid = input_fail(error, AT_KEY(at, "pgSleep"),
                              "needs the pool " MAIN_POOL ", which the config has removed");
    json_decref(parameters);
    return is_valid;
}

static bool leads_to_work(const node *server, const char *path)
{
    const config *settings = node_config(server);
    if (text_path_matches(DISPATCH_PATH, path))
        return declarations_find(&settings->resources, &dispatcher_kind, strrchr(path, '/') + 1) !=
               NOT_FOUND;
    if (endpoints_reserve(server->endpoints, path))
        return strcmp(path, "/health") == 0;
    return config_match_route(settings, path) != NOT_FOUND;
}

static bool read_order(const node *server, json_t *body, load_order *order, input_error *error)
{
    load_request asked = {0};
    if (!schema_read(admin_load_schema, body, &asked, NULL, error))
        return false;
    *order = asked.order;
    order->method = method_name(asked.method);
    order->even = asked.arrivals == 0;
    order->seed = node_config(server)->server.seed;
    /* Half of the connections are left for other clients, and for the request that stops it. */
    order->max_open = MIN(OPEN_MAX, server->max_connections / 2);

    char path[ROUTE_MAX + 1];
    if (!decode_path(order->path, path) || !leads_to_work(server, path))
        return input_fail(error, AT_KEY(NULL, "route"),
                          "%s is not a configured route, /dispatch/NAME for one of this node's "
                          "dispatchers, or /health",
                          text_quote(order->path).text);
    if (text_path_matches(DISPATCH_PATH, path) && !check_dispatch_query(server, order->path, error))
        return false;
    if ((order->rate > 0) != (order->duration > 0) || (order->rate == 0 && order->burst == 0))
        return input_fail(error, NULL, "give a rate with a duration, a burst, or both");
    return true;
}

/* A node that listens on every address is reached through loopback. */
static loader *create_loader(const node *server)
{
    const char *url = http_url(server->http), *port = strrchr(url, ':');
    char own_url[128];
    if (strncmp(url, "http://0.0.0.0:", strlen("http://0.0.0.0:")) == 0)
        snprintf(own_url, sizeof own_url, "http://127.0.0.1%s", port);
    else if (strncmp(url, "http://[::]:", strlen("http://[::]:")) == 0)
        snprintf(own_url, sizeof own_url, "http://[::1]%s", port);
    else
        snprintf(own_url, sizeof own_url, "%s", url);
    return loader_create(own_url);
}

static void start(node *server, http_exchange *exchange, const load_order *order)
{
    if (server->phase != NODE_SERVING) {
        http_reply_problem(exchange, REASON_SHUTDOWN, "the server is draining");
        return;
    }
    if (!server->loads)
        server->loads = create_loader(server);
    int cause = server->loads ? loader_start(server->loads, order) : errno;
    if (cause == EBUSY) {
        http_reply_problem(exchange, REASON_SERVER_BUSY,
                           "%d loads are running; DELETE /admin/load stops them",
                           LOADS_RUNNING_MAX);
    } else if (cause) {
        http_reply_problem(exchange, REASON_SERVER_BUSY, "no load began: %s", strerror(cause));
    } else {
        log_line(LOG_INFO, NULL, "began a load on %s", text_quote(order->path).text);
        http_reply_json(exchange, 200, describe(server->loads, loader_count(server->loads) - 1));
    }
}

void admin_start_load(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    json_t *body = admin_authorize(server, exchange) ? http_json_body(exchange) : NULL;
    if (!body)
        return;
    load_order order;
    input_error error;
    if (read_order(server, body, &order, &error))
        start(server, exchange, &order);
    else
        http_reply_input_error(exchange, &error);
    json_decref(body);
}

/* ---- Stopping ---- */

const field admin_stop_load_query[] = {
    {"id", FIELD_COUNT, 0, 1, INT32_MAX, .help = "The load to stop. Without it, all are stopped"},
    {0},
};

static void stop(node *server, http_exchange *exchange, uint32_t id)
{
    int found = 0, stopped = 0;
    for (size_t i = 0; i < loader_count(server->loads); i++) {
        if (id == 0 || id == loader_tally(server->loads, i).id) {
            found++;
            stopped += loader_stop(server->loads, i);
        }
    }
    if (id != 0 && !found)
        http_reply_problem(exchange, REASON_NOT_FOUND, "there is no load %u", id);
    else
        http_reply_json(exchange, 200,
                        json_pack("{sssiso}", "node", server->name, "stopped", stopped, "loads",
                                  describe_all(server)));
}

void admin_stop_loads(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    json_t *query = admin_authorize(server, exchange) ? http_query(exchange) : NULL;
    if (!query)
        return;
    uint32_t id = 0;
    input_error error;
    if (schema_read(admin_stop_load_query, query, &id, NULL, &error))
        stop(server, exchange, id);
    else
        http_reply_input_error(exchange, &error);
    json_decref(query);
}
