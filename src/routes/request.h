#ifndef ROUTES_REQUEST_H
#define ROUTES_REQUEST_H

#include "runtime/node.h"

/* Where a request's route comes from. */
typedef enum {
    ROUTE_CONFIGURED, /* it is in the current config */
    ROUTE_FROM_QUERY, /* it was made for this request; its steps are plain `step`s, and are copied
                       */
    ROUTE_HEALTH,     /* it was made for a health check, which is not counted or journalled */
} route_origin;

/* Answers the request, now or later. `random` is the state for its seeded draws. */
void request_serve(node *server, http_exchange *exchange, const route_config *route,
                   route_origin origin, uint64_t random);

#endif
