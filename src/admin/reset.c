/*
 * POST /admin/reset. The node gets new resources, so every counter, cache, breaker and leak starts
 * from nothing without any of them having to know about resets. The old ones are cancelled, and the
 * reply waits until they are gone, so that the next test meets none of the last one's work.
 */
#include "admin/admin.h"

#include "base/log.h"
#include "client/loader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_INTERVAL (2 * SPW_MILLISECOND)
/* Cancelled work returns within moments, unless it is stuck in the resolver. */
#define PATIENCE (3 * SPW_SECOND)

typedef struct {
    node *server;
    http_exchange *exchange;
    loop_timer look;
} pending_reset;

static void finish(pending_reset *self, bool settled)
{
    node *server = self->server;
    server->requests = 0;
    journal_clear(&server->journal);
    memset(http_count(server->http)->replies, 0, sizeof http_count(server->http)->replies);
    http_reply_json(
        self->exchange, 200,
        json_pack("{ss sb sb}", "node", server->name, "reset", true, "settled", settled));
    loop_timer_stop(server->loop, &self->look);
    free(self);
}

static void on_look(loop_timer *timer)
{
    pending_reset *self = CONTAINER_OF(timer, pending_reset, look);
    bool settled = topology_collect(&self->server->topologies);
    int64_t now = spw_now();
    if (settled || now >= http_arrival(self->exchange) + PATIENCE)
        finish(self, settled);
    else
        loop_timer_start(self->server->loop, timer, now + LOOK_INTERVAL);
}

static void on_abandoned(void *context)
{
    finish(context, false);
}

void admin_serve_reset(node *server, http_exchange *exchange, const endpoint *matched)
{
    (void)matched;
    if (!admin_authorize(server, exchange))
        return;
    if (server->phase != NODE_SERVING) {
        http_reply_problem(exchange, REASON_SHUTDOWN, "the server is draining");
        return;
    }
    input_error error;
    pending_reset *self = malloc(sizeof *self);
    config *unpatched = self ? config_without_patches(node_config(server), &error) : NULL;
    int cause = unpatched ? node_apply(server, unpatched, true) : ENOMEM;
    if (cause) {
        free(self);
        http_reply_problem(exchange, REASON_SERVER_BUSY, "nothing was changed: %s",
                           strerror(cause));
        return;
    }
    loader_destroy(server->loads);
    server->loads = NULL;
    log_line(LOG_INFO, NULL, "reset");
    *self = (pending_reset){server, exchange, .look.on_due = on_look};
    loop_timer_start(server->loop, &self->look, spw_now());
    http_defer(exchange, on_abandoned, self);
}
