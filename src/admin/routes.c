/* GET /admin/routes: which routes have had requests, and where the time of one of them goes. */
#include "admin/admin.h"

#include <math.h>
#include <string.h>

#define DISPATCH_PREFIX "/dispatch/"

/* This many neighbouring buckets are reported as one, which is at most 3.2% wide. */
enum { BUCKETS_MERGED = 4 };

const field admin_routes_query[] = {
    {"route", FIELD_TEXT, 0, .max = 2048,
     .help = "A route as the config spells it, /dispatch/NAME or /health, to be given in full"},
    {0},
};

static json_t *path_of(const config *settings, size_t index)
{
    if (index < settings->route_count)
        return json_string(settings->routes[index].path);
    if (index == health_meter_index(settings))
        return json_string("/health");
    return json_sprintf(DISPATCH_PREFIX "%s",
                        settings->resources.items[index - dispatch_meter_index(settings, 0)].name);
}

static json_t *count_requests(const topology *current)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < meter_count(current->config); i++) {
        if (!current->meters[i])
            continue;
        json_t *path = path_of(current->config, i);
        json_object_set_new(counts, json_string_value(path),
                            json_integer((json_int_t)current->meters[i]->requests));
        json_decref(path);
    }
    return counts;
}

/* Sets the route, which for a built-in one has only a dispatcher. Returns its meter's index. */
static size_t find_route(const config *settings, const char *path, route_config *route)
{
    *route = (route_config){.dispatcher = settings->default_dispatcher};
    if (strcmp(path, "/health") == 0)
        return health_meter_index(settings);
    if (strncmp(path, DISPATCH_PREFIX, strlen(DISPATCH_PREFIX)) == 0) {
        route->dispatcher = declarations_find(&settings->resources, &dispatcher_kind,
                                              path + strlen(DISPATCH_PREFIX));
        return route->dispatcher == NOT_FOUND ? NOT_FOUND
                                              : dispatch_meter_index(settings, route->dispatcher);
    }
    size_t index = config_find_route(settings, path);
    if (index != NOT_FOUND)
        *route = settings->routes[index];
    return index;
}

typedef struct {
    const topology *current;
    const route_meter *meter;
    const resource *listed[METERED_RESOURCES_MAX];
    json_t *stops;
} way;

static void add_stop(way *self, const resource *at)
{
    size_t count = json_array_size(self->stops);
    for (size_t i = 0; i < count; i++) {
        if (self->listed[i] == at)
            return;
    }
    if (count == METERED_RESOURCES_MAX)
        return;
    self->listed[count] = at;
    const resource_cost *found = route_meter_cost(self->meter, at);
    resource_cost cost = found ? *found : (resource_cost){0};
    json_array_append_new(self->stops, json_pack("{ss ss sf sI ss?}", "section", at->kind->section,
                                                 "name", at->name, "seconds", cost.seconds,
                                                 "failures", (json_int_t)cost.failures,
                                                 "lastFailure", reason_name(cost.last_failure)));
}

static bool add_stop_of_step(const step *each, void *context)
{
    way *self = context;
    if (each->resource != NOT_FOUND)
        add_stop(self, self->current->environment.resources[each->resource]);
    return true;
}

/* The steps of /dispatch/NAME come with each request, so only the meter knows where they led. */
static json_t *describe_way(const topology *current, const route_config *route,
                            const route_meter *meter)
{
    way found = {current, meter, .stops = json_array()};
    add_stop(&found, current->environment.resources[route->dispatcher]);
    work_visit(route->work, add_stop_of_step, &found);
    for (size_t i = 0; i < METERED_RESOURCES_MAX && meter->costs[i].at; i++)
        add_stop(&found, meter->costs[i].at);
    return found.stops;
}

static json_t *describe_latency(const latencies *times)
{
    json_t *buckets = json_array();
    for (int octave = 0; octave < LATENCY_OCTAVES; octave++) {
        for (int end = BUCKETS_MERGED; times->octaves[octave] && end <= LATENCY_BUCKETS;
             end += BUCKETS_MERGED) {
            uint64_t count = 0;
            for (int i = end - BUCKETS_MERGED; i < end; i++)
                count += times->octaves[octave][i].count;
            double bound = octave < LATENCY_BUCKET_BITS
                               ? end
                               : ldexp(LATENCY_BUCKETS + end, octave - LATENCY_BUCKET_BITS);
            if (count > 0)
                json_array_append_new(buckets, json_pack("[fI]", bound / 1e6, (json_int_t)count));
        }
    }
    return buckets;
}

static json_t *describe_route(const topology *current, const char *path)
{
    static const route_meter unused;
    route_config route;
    size_t index = find_route(current->config, path, &route);
    if (index == NOT_FOUND)
        return json_null();
    const route_meter *meter = current->meters[index] ? current->meters[index] : &unused;

    json_t *reasons = json_object();
    uint64_t open = meter->requests - meter->replies[REASON_NONE];
    for (reason why = REASON_NONE + 1; why < REASON_COUNT; why++) {
        open -= meter->replies[why];
        if (meter->replies[why] > 0)
            json_object_set_new(reasons, reason_name(why),
                                json_integer((json_int_t)meter->replies[why]));
    }
    return json_pack(
        "{ss sI sI sI sI so so sI sf so}", "path", path, "requests", (json_int_t)meter->requests,
        "open", (json_int_t)open, "succeeded", (json_int_t)meter->replies[REASON_NONE], "degraded",
        (json_int_t)meter->degraded, "reasons", reasons, "latency",
        describe_latency(&meter->successes), "timed", (json_int_t)meter->timed, "workSeconds",
        meter->work_seconds, "way", describe_way(current, &route, meter));
}

void admin_serve_routes(node *server, http_exchange *exchange, const endpoint *matched)
{
    json_t *query = http_query(exchange);
    if (!query)
        return;
    const topology *current = server->topologies.current;
    const char *path = NULL;
    input_error error;
    if (schema_read(matched->query, query, &path, NULL, &error))
        http_reply_json(exchange, 200,
                        json_pack("{ss so so}", "node", server->name, "requests",
                                  count_requests(current), "route",
                                  path ? describe_route(current, path) : json_null()));
    else
        http_reply_input_error(exchange, &error);
    json_decref(query);
}
