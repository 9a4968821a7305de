/* client/transport.h on the simulated network. */
#include "client/transport.h"

#include "player/output.h"
#include "sim/network.h"

#include <sys/param.h>

/* A transport is only a port, and a transfer only an exchange, so neither struct is defined. */

transport *transport_open(event_loop *loop, const char *url)
{
    (void)loop;
    port *destination = network_find_port(url);
    if (!destination)
        player_fail("bad-plan", "a URL is not the address of a simulated service or node");
    return (transport *)destination;
}

void transport_close(transport *self)
{
    (void)self;
}

static void on_reply(void *context, const network_response *response)
{
    static const char *const errors[] = {[NETWORK_REFUSED] = "the connection was refused",
                                         [NETWORK_RESET] = "the connection was reset"};
    transport_call *call = context;
    transport_reply reply = {
        .result = response->result == NETWORK_ANSWERED ? TRANSPORT_ANSWERED : TRANSPORT_UNREACHABLE,
        .status = response->status,
        .sender = response->sender,
        .reason = reason_name(response->why),
        .why = response->why,
        .retry_after = response->retry_after,
        .body = response->body,
        .body_length = MIN(response->body_length, call->body_limit),
        .error = errors[response->result],
    };
    call->transfer = NULL;
    call->on_end(call, &reply);
}

bool transport_send(transport *self, transport_call *call)
{
    network_request request = {call->method, call->path, call->headers, call->body,
                               .wants_body = call->body_limit > 0};
    call->transfer = (struct transfer *)network_send((port *)self, &request, on_reply, call);
    return true;
}

void transport_cancel(transport *self, transport_call *call)
{
    (void)self;
    if (call->transfer)
        network_hang_up((http_exchange *)call->transfer);
    call->transfer = NULL;
}
