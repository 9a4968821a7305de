/* From a method and a path to a handler: built-in endpoints first, then configured routes. */
#include "runtime/node.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

static const endpoint *find_endpoint(const node *self, const char *path)
{
    for (const endpoint *const *table = self->endpoints; *table; table++) {
        for (const endpoint *candidate = *table; candidate->path; candidate++) {
            if (text_path_matches(candidate->path, path))
                return candidate;
        }
    }
    return NULL;
}

void node_route(void *self, http_exchange *exchange)
{
    node *server = self;
    const char *path = http_path(exchange);
    const endpoint *matched = find_endpoint(server, path);
    if (!matched) {
        if (!server->serve_configured_route(server, exchange))
            http_reply_problem(exchange, REASON_NOT_FOUND, "nothing is at %s; GET / lists what is",
                               text_quote(path).text);
        return;
    }

    const char *method = http_method(exchange);
    bool is_get = matched->method && strcmp(matched->method, "GET") == 0;
    if (!matched->method || strcmp(method, matched->method) == 0 ||
        (is_get && strcmp(method, "HEAD") == 0)) {
        matched->handle(server, exchange, matched);
        return;
    }
    const http_field allow[] = {{"Allow", is_get ? "GET, HEAD" : matched->method}, {0}};
    char detail[128];
    snprintf(detail, sizeof detail, "%s takes %s", matched->path, allow->value);
    http_reply_problem_with(exchange, REASON_METHOD_NOT_ALLOWED, detail, allow);
}

const char *endpoint_parameter(const http_exchange *exchange)
{
    return strrchr(http_path(exchange), '/') + 1;
}
