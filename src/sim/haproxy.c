/* HAProxy: `balance roundrobin`, `option redispatch`, and active health checks. */
#include "sim/balancer.h"

#include <sys/param.h>

static void end_check(backend *node, bool passed)
{
    balancer *owner = node->owner;
    node->check = NULL;
    node->streak = passed == node->up ? 0 : node->streak + 1;
    if (passed != node->up && node->streak >= (passed ? owner->check.rise : owner->check.fall)) {
        node->up = passed;
        node->streak = 0;
        owner->up_count = passed ? owner->up_count + 1 : owner->up_count - 1;
    }
    loop_timer_start(owner->loop, &node->check_timer, spw_now() + owner->check.interval);
}

static void on_check_reply(void *context, const network_response *response)
{
    end_check(context, response->result == NETWORK_ANSWERED && response->status < 400);
}

/* The timer is the interval between checks, and the timeout during one. */
static void on_check_timer(loop_timer *timer)
{
    backend *node = CONTAINER_OF(timer, backend, check_timer);
    const balancer *owner = node->owner;
    if (node->check) {
        network_hang_up(node->check);
        end_check(node, false);
        return;
    }
    network_request request = {.method = "GET", .target = owner->check.path};
    node->check = network_send(node->port, &request, on_check_reply, node);
    int64_t timeout = network_is_connected(node->check)
                          ? owner->check.timeout
                          : MIN(owner->connect_timeout, owner->check.interval);
    loop_timer_start(owner->loop, timer, spw_now() + timeout);
}

/* Nodes start in use, but one failed check from being taken out. The first checks are spread over
 * one interval. */
static void start(balancer *self)
{
    self->up_count = self->backend_count;
    for (size_t i = 0; i < self->backend_count; i++) {
        backend *node = &self->backends[i];
        node->up = true;
        node->streak = self->check.fall - 1;
        node->check_timer.on_due = on_check_timer;
        if (self->check.path)
            loop_timer_start(self->loop, &node->check_timer,
                             spw_now() +
                                 self->check.interval / (int64_t)self->backend_count * (int64_t)i);
    }
}

/* A retry takes a turn like any request, and goes to the same node only if no other is up. */
static backend *choose(balancer *self, backend *previous)
{
    while (self->up_count > 0) {
        backend *node = &self->backends[self->next_turn];
        if (++self->next_turn == self->backend_count)
            self->next_turn = 0;
        if (node->up && (node != previous || self->up_count == 1))
            return node;
    }
    return NULL;
}

/* The "turn-around" time, which applies when there is no other node to try. */
static int64_t pause_before_reconnecting(const balancer *self)
{
    return self->up_count > 1 ? 0 : MIN(self->connect_timeout, SPW_SECOND);
}

const balancer_kind haproxy_kind = {
    .name = "haproxy",
    .status = {[TRY_REFUSED] = 503,
               [TRY_CONNECT_TIMEOUT] = 503,
               [TRY_RESET] = 502,
               [TRY_REPLY_TIMEOUT] = 504,
               [TRY_NO_NODE] = 503},
    .passes_on_resets = true,
    .start = start,
    .choose = choose,
    .pause_before_reconnecting = pause_before_reconnecting,
};
