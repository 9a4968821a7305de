#include "sim/balancer.h"

#include "player/output.h"
#include "sim/scheduler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* One client's request, through all its tries. */
typedef struct forward {
    balancer *owner;
    http_exchange *client;
    http_exchange *upstream; /* NULL between tries */
    backend *tried;
    uint32_t tries;
    bool was_reset;
    loop_timer timer;
    struct forward *next_spare;
} forward;

static void on_upstream_reply(void *context, const network_response *response);

static void finish(forward *self, const network_response *response)
{
    network_reply(self->client, response);
    self->next_spare = self->owner->spares;
    self->owner->spares = self;
}

static void give_up(forward *self, try_failure failure)
{
    const balancer_kind *kind = self->owner->kind;
    bool broke = failure == TRY_RESET || (failure == TRY_REFUSED && self->was_reset);
    if (broke && kind->passes_on_resets && self->client->request.reuses_connection)
        finish(self, &(network_response){.result = NETWORK_RESET});
    else
        finish(self, &(network_response){.status = kind->status[failure]});
}

static void begin_try(forward *self)
{
    balancer *owner = self->owner;
    if (!(self->tried = owner->kind->choose(owner, self->tried))) {
        give_up(self, TRY_NO_NODE);
        return;
    }
    self->tries++;
    self->upstream = network_forward(self->tried->port, self->client, on_upstream_reply, self);
    bool connected = network_is_connected(self->upstream);
    loop_timer_start(owner->loop, &self->timer,
                     spw_now() + (connected ? owner->reply_timeout : owner->connect_timeout));
}

static void end_try(forward *self, bool failed)
{
    self->upstream = NULL;
    loop_timer_stop(self->owner->loop, &self->timer);
    if (self->owner->kind->on_try_ended)
        self->owner->kind->on_try_ended(self->tried, failed);
}

static bool was_sent(try_failure failure)
{
    return failure != TRY_REFUSED && failure != TRY_CONNECT_TIMEOUT;
}

static bool may_resend(const forward *self)
{
    size_t index;
    json_t *method;
    json_array_foreach (self->owner->never_resent, index, method) {
        if (strcmp(json_string_value(method), self->client->request.method) == 0)
            return false;
    }
    return true;
}

static bool may_retry(const forward *self, try_failure failure)
{
    const balancer *owner = self->owner;
    return self->tries < owner->tries && owner->retry_on[failure] &&
           spw_now() - self->client->arrived_at < owner->retry_within &&
           (!was_sent(failure) || may_resend(self));
}

static void fail_try(forward *self, try_failure failure)
{
    const balancer *owner = self->owner;
    end_try(self, true);
    self->was_reset |= failure == TRY_RESET;
    if (!may_retry(self, failure)) {
        give_up(self, failure);
        return;
    }
    /* Other requests can take their turns before this one's retry. If none ever could, a round
     * robin over two full nodes would send every first try to the same one. */
    int64_t pause = NETWORK_ROUND_TRIP;
    if (failure == TRY_REFUSED && owner->kind->pause_before_reconnecting)
        pause = MAX(pause, owner->kind->pause_before_reconnecting(owner));
    loop_timer_start(owner->loop, &self->timer, spw_now() + pause);
}

static void on_upstream_reply(void *context, const network_response *response)
{
    forward *self = context;
    if (response->result != NETWORK_ANSWERED) {
        fail_try(self, response->result == NETWORK_REFUSED ? TRY_REFUSED : TRY_RESET);
    } else if (response->status == 503 && may_retry(self, TRY_503)) {
        fail_try(self, TRY_503);
    } else {
        end_try(self, false);
        finish(self, response);
    }
}

static void on_timer(loop_timer *timer)
{
    forward *self = CONTAINER_OF(timer, forward, timer);
    if (!self->upstream) {
        begin_try(self);
        return;
    }
    bool connected = network_is_connected(self->upstream);
    int64_t reply_due = self->upstream->connected_at + self->owner->reply_timeout;
    if (connected && spw_now() < reply_due) {
        loop_timer_start(self->owner->loop, timer, reply_due);
        return;
    }
    network_hang_up(self->upstream);
    fail_try(self, connected ? TRY_REPLY_TIMEOUT : TRY_CONNECT_TIMEOUT);
}

static void on_client_left(void *context)
{
    forward *self = context;
    if (self->upstream) {
        network_hang_up(self->upstream);
        end_try(self, false);
    }
    loop_timer_stop(self->owner->loop, &self->timer);
    finish(self, &(network_response){.result = NETWORK_RESET});
}

static void on_request(void *context, http_exchange *client)
{
    balancer *owner = context;
    forward *self = owner->spares ? owner->spares : allocate(1, sizeof *self);
    owner->spares = self->next_spare;
    self->owner = owner;
    self->client = client;
    self->tried = NULL;
    self->tries = 0;
    self->was_reset = false;
    self->timer.on_due = on_timer;
    client->on_hang_up = on_client_left;
    client->hang_up_context = self;
    begin_try(self);
}

static int64_t read_time(const json_t *settings, const char *key)
{
    const json_t *seconds = json_object_get(settings, key);
    return json_is_number(seconds) ? llround(json_number_value(seconds) * SPW_SECOND) : SPW_FOREVER;
}

static uint32_t read_count(const json_t *settings, const char *key)
{
    return (uint32_t)json_integer_value(json_object_get(settings, key));
}

static void read_settings(balancer *self, json_t *settings)
{
    static const char *const failure_names[] = {"refused", "connect-timeout", "reset",
                                                "reply-timeout", "503"};
    const char *type = json_string_value(json_object_get(settings, "type"));
    self->kind = type && strcmp(type, nginx_kind.name) == 0 ? &nginx_kind : &haproxy_kind;
    self->tries = read_count(settings, "tries");
    for (size_t i = 0; i < COUNT_OF(failure_names); i++)
        self->retry_on[i] =
            json_is_true(json_object_get(json_object_get(settings, "retryOn"), failure_names[i]));
    self->retry_within = read_time(settings, "retryWithin");
    self->connect_timeout = read_time(settings, "connectTimeout");
    self->reply_timeout = read_time(settings, "replyTimeout");
    self->never_resent = json_object_get(settings, "neverResent");
    self->max_fails = read_count(settings, "maxFails");
    self->fail_timeout = read_time(settings, "failTimeout");

    const json_t *check = json_object_get(settings, "check");
    self->check.path = json_string_value(json_object_get(check, "path"));
    self->check.interval = read_time(check, "interval");
    self->check.timeout = read_time(check, "timeout");
    self->check.fall = read_count(check, "fall");
    self->check.rise = read_count(check, "rise");
    if (!type || self->connect_timeout == SPW_FOREVER || self->reply_timeout == SPW_FOREVER)
        player_fail("bad-plan", "a balancer needs type, connectTimeout and replyTimeout");
}

balancer *balancer_start(json_t *settings, port *front, port *const *nodes, size_t node_count)
{
    balancer *self = allocate(1, sizeof *self);
    read_settings(self, settings);
    self->loop = current_process;
    self->backends = allocate(node_count, sizeof *self->backends);
    self->backend_count = node_count;
    for (size_t i = 0; i < node_count; i++)
        self->backends[i] = (backend){.owner = self, .port = nodes[i]};
    self->kind->start(self);
    network_listen(front, on_request, self);
    return self;
}

void balancer_stop(balancer *self)
{
    for (backend *node = self->backends; node < self->backends + self->backend_count; node++) {
        loop_timer_stop(self->loop, &node->check_timer);
        if (node->check)
            network_hang_up(node->check);
    }
}

void balancer_destroy(balancer *self)
{
    for (forward *spare = self->spares, *next; spare; spare = next) {
        next = spare->next_spare;
        free(spare);
    }
    free(self->backends);
    free(self);
}
