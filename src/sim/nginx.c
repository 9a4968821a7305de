/* nginx: smooth weighted round robin with every weight 1, and max_fails in place of checks. */
#include "sim/balancer.h"

#include <sys/param.h>

/* nginx times failures with a clock of whole seconds, so an ejection lasts up to a second longer
 * than fail_timeout. */
static int64_t now_in_seconds(void)
{
    return spw_now() / SPW_SECOND;
}

static bool fail_timeout_has_passed(const backend *node, int64_t now)
{
    return now - node->checked > node->owner->fail_timeout / SPW_SECOND;
}

/* It never tries a node twice for one request. */
static void start(balancer *self)
{
    self->tries = MIN(self->tries, self->backend_count);
    for (size_t i = 0; i < self->backend_count; i++) {
        self->backends[i].effective_weight = 1;
        timer_heap_add(&self->richest_first, &self->backends[i].place, (int64_t)i);
    }
}

/* The heap's key is what a node has paid, and then its index. */
static void pay(balancer *self, backend *node, size_t amount)
{
    timer_heap_add(&self->richest_first, &node->place,
                   node->place.due + (int64_t)(amount * self->backend_count));
}

/* What `choose` comes to when no node can be ejected, without a pass over a large fleet. Only
 * differences matter, so the node that is left out pays in place of all the others earning. */
static backend *choose_among_equals(balancer *self, backend *previous)
{
    if (previous)
        timer_heap_remove(&self->richest_first, &previous->place);
    backend *chosen = CONTAINER_OF(self->richest_first.first, backend, place);
    pay(self, chosen, self->backend_count - (previous != NULL));
    if (previous)
        pay(self, previous, 1);
    return chosen;
}

/* Each candidate earns its weight, and the richest is chosen and pays what all of them earned. */
static backend *choose(balancer *self, backend *previous)
{
    if (self->max_fails == 0)
        return choose_among_equals(self, previous);
    int64_t now = now_in_seconds();
    backend *chosen = NULL;
    int earned = 0;
    for (backend *node = self->backends; node < self->backends + self->backend_count; node++) {
        bool ejected = node->fails >= self->max_fails && !fail_timeout_has_passed(node, now);
        if (node == previous || ejected)
            continue;
        node->current_weight += node->effective_weight;
        earned += node->effective_weight;
        node->effective_weight = 1;
        if (!chosen || node->current_weight > chosen->current_weight)
            chosen = node;
    }
    if (!chosen)
        return NULL;
    chosen->current_weight -= earned;
    if (fail_timeout_has_passed(chosen, now))
        chosen->checked = now;
    return chosen;
}

static void on_try_ended(backend *tried, bool failed)
{
    if (tried->owner->backend_count == 1) /* a lone node is never ejected */
        return;
    if (failed) {
        tried->fails++;
        tried->accessed = tried->checked = now_in_seconds();
        if (tried->owner->max_fails == 1) /* it loses weight / max_fails, in whole numbers */
            tried->effective_weight = 0;
    } else if (tried->accessed < tried->checked) {
        tried->fails = 0;
    }
}

const balancer_kind nginx_kind = {
    .name = "nginx",
    .status = {[TRY_REFUSED] = 502,
               [TRY_CONNECT_TIMEOUT] = 504,
               [TRY_RESET] = 502,
               [TRY_REPLY_TIMEOUT] = 504,
               [TRY_NO_NODE] = 502},
    .start = start,
    .choose = choose,
    .on_try_ended = on_try_ended,
};
