/* GET /: what this server offers. */
#include "admin/admin.h"

#include <string.h>

void admin_serve_index(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    const char *accepted = http_header(exchange, "Accept");
    if (accepted && strcasestr(accepted, "text/html")) {
        admin_reply_with_dashboard(exchange);
        return;
    }

    json_t *endpoints = json_array();
    for (const endpoint *const *table = server->endpoints; *table; table++) {
        for (const endpoint *next = *table; next->path; next++)
            json_array_append_new(endpoints,
                                  json_pack("{ssssss}", "method", next->method ? next->method : "*",
                                            "path", next->path, "summary", next->summary));
    }
    const config *settings = node_config(server);
    json_t *routes = json_array();
    for (size_t i = 0; i < settings->route_count; i++) {
        const route_config *route = &settings->routes[i];
        json_array_append_new(
            routes, json_pack("{ssss}", "path", route->path, "dispatcher", route->dispatcher_name));
    }
    http_reply_json_with(exchange, 200,
                         json_pack("{ss ss ss so so}", "service", "spillway", "version",
                                   SPILLWAY_VERSION, "node", server->name, "endpoints", endpoints,
                                   "routes", routes),
                         (const http_field[]){{"Vary", "Accept"}, {0}});
}
