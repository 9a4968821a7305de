/* Checks a request's target before it is sent, by reading it as the server then will. */
#include "routes/routes.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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
    char name[ROUTE_TARGET_MAX + 1], value[ROUTE_TARGET_MAX + 1];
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

bool routes_check_target(const node *server, const char *target, const key_path *at,
                         input_error *error)
{
    char path[ROUTE_TARGET_MAX + 1];
    if (!decode_path(target, path) || !leads_to_work(server, path))
        return input_fail(error, at,
                          "%s is not a configured route, /dispatch/NAME for one of this node's "
                          "dispatchers, or /health",
                          text_quote(target).text);
    if (!text_path_matches(DISPATCH_PATH, path))
        return true;
    json_t *parameters = json_object();
    bool is_valid = decode_query(target, parameters, at, error) &&
                    routes_check_dispatch_query(node_config(server), parameters, at, error);
    json_decref(parameters);
    return is_valid;
}
