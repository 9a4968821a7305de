#include "routes/routes.h"

#include "base/duration.h"
#include "base/random.h"
#include "base/text.h"

enum { NOT_GIVEN = -1 };

typedef struct {
    route_config route;
    int64_t times[STEP_PG_SLEEP + 1]; /* by step_kind */
    bool hold;
} dispatch_query;

#define QUERY(member) offsetof(dispatch_query, member)
static const field dispatch_schema[] = {
    {"cpu", FIELD_DURATION, QUERY(times[STEP_CPU]), .max = DURATION_MAX},
    {"sleep", FIELD_DURATION, QUERY(times[STEP_SLEEP]), .max = DURATION_MAX},
    {"pgSleep", FIELD_DURATION, QUERY(times[STEP_PG_SLEEP]), .max = DURATION_MAX},
    {"hold", FIELD_FLAG, .offset = QUERY(hold)},
    {"deadline", FIELD_DURATION, QUERY(route.deadline), .min = SPW_MILLISECOND,
     .max = DURATION_MAX},
    {"onDisconnect", FIELD_CHOICE, QUERY(route.on_disconnect), .choice = abandonment_name},
    {"idempotent", FIELD_FLAG, .offset = QUERY(route.idempotent)},
    {0},
};

bool routes_read_dispatch_query(const config *settings, json_t *parameters, route_config *route,
                                step steps[REQUEST_OWN_STEPS_MAX], input_error *error)
{
    dispatch_query query = {
        .route.deadline = DEFAULT_DEADLINE,
        .times = {NOT_GIVEN, NOT_GIVEN, NOT_GIVEN},
    };
    if (!schema_read(dispatch_schema, parameters, &query, NULL, error))
        return false;
    size_t pool =
        query.times[STEP_PG_SLEEP] == NOT_GIVEN ? 0 : config_find_pool(settings, MAIN_POOL);
    if (pool == NOT_FOUND)
        return input_fail(error, AT_KEY(NULL, "pgSleep"),
                          "needs the pool " MAIN_POOL ", which the config has removed");

    size_t count = 0;
    for (step_kind kind = 0; kind < COUNT_OF(query.times); kind++) {
        if (query.times[kind] != NOT_GIVEN)
            steps[count++] = (step){kind, .time.scale = query.times[kind], .target = pool};
    }
    if (query.hold)
        steps[count++] = (step){.kind = STEP_HOLD};
    *route = query.route;
    route->work = (step_list){steps, count};
    return true;
}

static void serve_dispatch(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    const config *settings = node_config(server);
    input_error error;
    size_t dispatcher;
    if (!config_refer_to_dispatcher(settings, endpoint_parameter(exchange), &dispatcher, NULL,
                                    &error)) {
        http_reply_problem(exchange, REASON_NOT_FOUND, "%s", error.text);
        return;
    }
    json_t *parameters = http_query(exchange);
    if (!parameters)
        return;

    route_config route;
    step steps[REQUEST_OWN_STEPS_MAX];
    if (routes_read_dispatch_query(settings, parameters, &route, steps, &error)) {
        route.dispatcher = dispatcher;
        request_serve(server, exchange, &route, 0);
    } else {
        http_reply_input_error(exchange, &error);
    }
    json_decref(parameters);
}

static void serve_health(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    route_config route = {
        .dispatcher = node_config(server)->default_dispatcher,
        .deadline = DEFAULT_DEADLINE,
    };
    request_serve(server, exchange, &route, 0);
}

const endpoint route_endpoints[] = {
    {NULL, "/dispatch/{dispatcher}", serve_dispatch,
     .summary = "Run work on a dispatcher: ?cpu=, sleep=, pgSleep=, hold=true, deadline="},
    {"GET", "/health", serve_health,
     .summary = "A light task on default-dispatcher; it starves when that does"},
    {0},
};

bool routes_serve_configured(node *server, http_exchange *exchange)
{
    topology *current = server->topologies.current;
    const config *settings = current->config;
    for (size_t i = 0; i < settings->route_count; i++) {
        const route_config *route = &settings->routes[i];
        if (text_path_matches(route->path, http_path(exchange))) {
            request_serve(server, exchange, route,
                          random_state(random_stream(settings->server.seed, route->path),
                                       current->arrivals[i]++));
            return true;
        }
    }
    return false;
}
