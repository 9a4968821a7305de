/* The routes section: paths, their order, and each route's settings. */
#include "config/sections.h"

#include "base/duration.h"
#include "base/path_pattern.h"
#include "base/random.h"
#include "base/text.h"
#include "resources/pool.h"

#include <stdlib.h>
#include <string.h>

enum { ROUTE_PATH_MAX = 256 };

const char *abandonment_name(int value)
{
    static const char *const names[] = {
        [CANCEL_WORK] = "cancel", [CONTINUE_WORK] = "continue", NULL};
    return names[value];
}

#define ROUTE(member) offsetof(route_config, member)
const field route_schema[] = {
    {"dispatcher", FIELD_TEXT, ROUTE(dispatcher_name), .max = SPW_NAME_MAX,
     .by_default = DEFAULT_DISPATCHER, .help = "Where the work runs"},
    DEADLINE_FIELD(ROUTE(deadline)),
    {"onDeadline", FIELD_CHOICE, ROUTE(on_deadline), .choice = abandonment_name,
     .by_default = "cancel", .help = "What becomes of the work at the deadline"},
    ON_DISCONNECT_FIELD(ROUTE(on_disconnect)),
    IDEMPOTENT_FIELD(ROUTE(idempotent)),
    PRIORITY_FIELD(ROUTE(priority)),
    {"work", FIELD_JSON, ROUTE(written_work), .definition = "work", .help = "The steps, in order"},
    {"fallbackWork", FIELD_JSON, ROUTE(written_fallback_work), .definition = "work",
     .help = "Steps to run on " DEFAULT_DISPATCHER " in place of a 503"},
    {0},
};

bool config_check_route_path(const char *path, const key_path *at, input_error *error)
{
    bool valid = path[0] == '/' && strlen(path) <= ROUTE_PATH_MAX && !strpbrk(path, "?#% ");
    for (const char *letter = path; valid && *letter; letter++)
        valid = (unsigned char)*letter > ' ' && *letter != '\x7f';
    return valid || input_fail(error, at,
                               "%s is not a valid path; allowed: up to %d bytes that start with /, "
                               "without spaces, ?, # or %%",
                               text_quote(path).text, ROUTE_PATH_MAX);
}

static bool check_parameters(const char *path, const key_path *at, input_error *error)
{
    for (const char *brace = path; (brace = strpbrk(brace, "{}")); brace++) {
        const char *end = brace + 1 + strcspn(brace + 1, "{}/");
        if (*brace != '{' || brace[-1] != '/' || *end != '}' || end == brace + 1 ||
            (end[1] != '/' && end[1] != '\0'))
            return input_fail(error, at, "a parameter must be a whole segment, as in /orders/{id}");
        brace = end;
    }
    return true;
}

static bool read_route(config *self, json_t *object, route_config *route, const key_path *at,
                       input_error *error)
{
    work_reader reader = {.resources = &self->resources, .pool = MAIN_POOL, .error = error};
    route->random_stream = random_stream(self->server.seed, route->path);
    return check_parameters(route->path, at, error) &&
           schema_read(route_schema, object, route, at, error) &&
           declarations_refer(&self->resources, &dispatcher_kind, route->dispatcher_name,
                              &route->dispatcher, AT_KEY(at, "dispatcher"), error) &&
           work_read(reader, route->written_work, &route->work, AT_KEY(at, "work")) &&
           work_read(reader, route->written_fallback_work, &route->fallback_work,
                     AT_KEY(at, "fallbackWork"));
}

_Static_assert(offsetof(route_config, path) == 0, "path_pattern.h expects the path first");

bool config_read_routes(config *self, input_error *error)
{
    const key_path *at = AT_KEY(NULL, "routes");
    json_t *section = json_object_get(self->tree, "routes");
    if (!(self->routes = calloc(json_object_size(section) + 1, sizeof *self->routes)))
        return input_out_of_memory(error);
    const char *path;
    json_t *object;
    json_object_foreach (section, path, object) {
        route_config *route = &self->routes[self->route_count++];
        route->path = path;
        if (!read_route(self, object, route, AT_KEY(at, path), error))
            return false;
    }

    qsort(self->routes, self->route_count, sizeof *self->routes, path_pattern_compare);
    for (size_t i = 1; i < self->route_count; i++) {
        if (path_pattern_compare(&self->routes[i - 1], &self->routes[i]) == 0)
            return input_fail(error, AT_KEY(at, self->routes[i].path),
                              "matches the same requests as %s; keep one",
                              self->routes[i - 1].path);
    }
    return true;
}

size_t config_find_route(const config *self, const char *path)
{
    const route_config *found =
        bsearch(&(route_config){.path = path}, self->routes, self->route_count,
                sizeof *self->routes, path_pattern_compare);
    return found && strcmp(found->path, path) == 0 ? (size_t)(found - self->routes) : NOT_FOUND;
}

size_t config_match_route(const config *self, const char *path)
{
    const route_config *found =
        path_pattern_find(path, self->routes, self->route_count, sizeof *self->routes);
    return found ? (size_t)(found - self->routes) : NOT_FOUND;
}
