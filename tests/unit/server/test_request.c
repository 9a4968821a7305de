/* Each way through a request's states, on a real node. The test stands in for the connection, and
 * turns the loop by hand, so it decides what the request hears of first. */
#include "testing.h"

#include "routes/request.h"

#include <string.h>

struct http_exchange {
    int64_t arrival;
    int replies;
    unsigned status;
    reason reason;
    void (*on_abandoned)(void *context); /* NULL unless it was deferred */
    void *context;
};

int64_t __wrap_http_arrival(const http_exchange *exchange);
void __wrap_http_defer(http_exchange *exchange, void (*on_abandoned)(void *), void *context);
void __wrap_http_reply(http_exchange *exchange, http_response *response);

int64_t __wrap_http_arrival(const http_exchange *exchange)
{
    return exchange->arrival;
}

void __wrap_http_defer(http_exchange *exchange, void (*on_abandoned)(void *), void *context)
{
    exchange->on_abandoned = on_abandoned;
    exchange->context = context;
}

void __wrap_http_reply(http_exchange *exchange, http_response *response)
{
    exchange->replies++;
    exchange->status = response->status;
    exchange->reason = response->reason;
}

static node server;

static int start_node(void **state)
{
    (void)state;
    static const char text[] = "dispatchers: {one: {threads: 1, queue: 0}}\n"
                               "routes: {/plain: {dispatcher: one},\n"
                               "  /spare: {dispatcher: one, fallbackWork: [{sleep: 0}]}}";
    server = (node){.given_name = "test"};
    input_error error;
    address any_port;
    config *settings = config_parse(text, strlen(text), &error);
    return !(settings && address_parse("127.0.0.1:0", &any_port) &&
             node_start(&server, settings, &any_port, &error));
}

static void turn_until_idle(void)
{
    while (server.topologies.work_in_progress > 0)
        loop_turn(server.loop, SPW_SECOND);
}

static int stop_node(void **state)
{
    (void)state;
    gate_release(&server.topologies.holds);
    turn_until_idle();
    return !node_stop(&server);
}

static const route_config *route_at(const char *path)
{
    return &node_config(&server)->routes[config_find_route(node_config(&server), path)];
}

static live_dispatcher *one(void)
{
    return topology_dispatcher(server.topologies.current, route_at("/plain")->dispatcher);
}

static void request_route(http_exchange *exchange, const char *path)
{
    *exchange = (http_exchange){.arrival = spw_now()};
    request_serve(&server, exchange, route_at(path), ROUTE_CONFIGURED, 0);
}

/* Takes the only thread of `one` until a release. The deadline has passed if `overdue`. */
static void request_hold(http_exchange *exchange, abandonment choice, bool overdue)
{
    route_config route = *route_at("/plain");
    route.work = &(step){.kind = &hold_step};
    route.on_deadline = route.on_disconnect = choice;
    *exchange = (http_exchange){.arrival = spw_now() - (overdue ? route.deadline : 0)};
    request_serve(&server, exchange, &route, ROUTE_FROM_QUERY, 0);
}

static void assert_one_reply(const http_exchange *exchange, unsigned status, reason why)
{
    assert_int_equal(exchange->replies, 1);
    assert_int_equal(exchange->status, status);
    assert_int_equal(exchange->reason, why);
}

TEST(an_accepted_request_is_answered_when_its_task_ends)
{
    http_exchange client;
    request_route(&client, "/plain");
    assert_non_null(client.on_abandoned);
    assert_int_equal(client.replies, 0);
    turn_until_idle();
    assert_one_reply(&client, 200, REASON_NONE);
}

TEST(a_refused_request_is_answered_without_being_deferred)
{
    static http_exchange holder;
    http_exchange client;
    request_hold(&holder, CANCEL_WORK, false);
    request_route(&client, "/plain");
    assert_null(client.on_abandoned);
    assert_one_reply(&client, 503, REASON_QUEUE_FULL);
}

TEST(a_refused_request_waits_for_its_fallback_work)
{
    static http_exchange holder;
    http_exchange client;
    request_hold(&holder, CANCEL_WORK, false);
    request_route(&client, "/spare");
    assert_non_null(client.on_abandoned);
    while (client.replies == 0)
        loop_turn(server.loop, SPW_SECOND);
    assert_one_reply(&client, 200, REASON_NONE);
}

TEST(the_deadline_answers_and_the_task_expires)
{
    http_exchange client;
    request_hold(&client, CANCEL_WORK, true);
    turn_until_idle();
    assert_one_reply(&client, 504, REASON_DEADLINE);
    assert_int_equal(spw_observe(one()->dispatcher).ledger.expired, 1);
}

TEST(work_that_continues_outlives_the_reply_and_is_wasted)
{
    http_exchange client;
    request_hold(&client, CONTINUE_WORK, true);
    loop_turn(server.loop, 0);
    assert_one_reply(&client, 504, REASON_DEADLINE);
    assert_int_equal(server.topologies.work_in_progress, 1);
    gate_release(&server.topologies.holds);
    turn_until_idle();
    assert_one_reply(&client, 504, REASON_DEADLINE);
    assert_int_equal(one()->wasted, 1);
}

TEST(a_client_that_leaves_is_answered_once_and_its_task_is_cancelled)
{
    http_exchange client;
    request_hold(&client, CANCEL_WORK, false);
    client.on_abandoned(client.context);
    turn_until_idle();
    assert_one_reply(&client, 499, REASON_DISCONNECT);
    assert_int_equal(spw_observe(one()->dispatcher).ledger.cancelled, 1);
}

static void end_the_task(loop_timer *timer)
{
    (void)timer;
    gate_release(&server.topologies.holds);
    while (spw_observe(one()->dispatcher).ledger.completed == 0)
        spw_nap();
}

/* Both timers fire in one turn, so the deadline comes before the task's message. */
TEST(a_task_that_ends_just_before_the_deadline_gives_its_own_outcome)
{
    http_exchange client;
    request_hold(&client, CANCEL_WORK, true);
    loop_timer earlier = {.on_due = end_the_task};
    loop_timer_start(server.loop, &earlier, client.arrival);
    loop_turn(server.loop, 0);
    assert_int_equal(client.replies, 0);
    turn_until_idle();
    assert_one_reply(&client, 200, REASON_NONE);
}

#define ON_A_NODE(test) cmocka_unit_test_setup_teardown(test, start_node, stop_node)

int main(void)
{
    json_count_allocation_failures();
    const struct CMUnitTest tests[] = {
        ON_A_NODE(an_accepted_request_is_answered_when_its_task_ends),
        ON_A_NODE(a_refused_request_is_answered_without_being_deferred),
        ON_A_NODE(a_refused_request_waits_for_its_fallback_work),
        ON_A_NODE(the_deadline_answers_and_the_task_expires),
        ON_A_NODE(work_that_continues_outlives_the_reply_and_is_wasted),
        ON_A_NODE(a_client_that_leaves_is_answered_once_and_its_task_is_cancelled),
        ON_A_NODE(a_task_that_ends_just_before_the_deadline_gives_its_own_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
