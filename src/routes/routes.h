/* Live traffic: configured routes, /dispatch/{dispatcher} and /health. */
#ifndef ROUTES_ROUTES_H
#define ROUTES_ROUTES_H

#include "runtime/node.h"

extern const endpoint route_endpoints[];

/* Returns false if the path is not a configured route's. */
bool routes_serve_configured(node *server, http_exchange *exchange);

#endif
