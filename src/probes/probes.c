/* A probe's way from the loop to a coordinator thread and back. */
#include "probes/probes.h"

#include "base/duration.h"
#include "probes/probe.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    probe probe;
    experiment *run;
    node *node;
    spw_task task;
    loop_message ended;
    loop_timer time_limit;   /* it also covers the time in the coordinator's queue */
    http_exchange *exchange; /* for the loop only; NULL once answered */

    /* Set by the coordinator, unless it was stopped or ran out of memory. */
    unsigned status;
    char *text;
    size_t length;
} probe_call;

/* A report that has a status is a problem too: see probe_report_refusal. */
static unsigned status_of(const json_t *body)
{
    const json_t *status = json_object_get(body, "status");
    return status ? (unsigned)json_integer_value(status) : 200;
}

/* On the coordinator. It formats the reply as well, because a script's can be megabytes. */
static bool coordinate(spw_task *task)
{
    probe_call *self = task->data;
    unsigned failures = json_allocation_failures();
    json_t *found = self->run(&self->probe);
    bool finished = !probe_has_stopped(&self->probe);
    if (!finished) {
        json_decref(found);
        found = json_incref(self->probe.problem);
        if (!self->probe.failure)
            spw_expire(task); /* no failure and no cancel means the time limit */
    }

    json_t *body =
        json_pack("{ss ss}", "node", self->node->name, "coordinator", task->result.thread);
    if (json_object_update_new(body, found) == 0 && json_allocation_failures() == failures) {
        self->status = status_of(body);
        self->text = http_json_text(body, self->node->dev, &self->length);
    } else {
        json_decref(body);
    }
    probe_release_all_but(&self->probe, self->text ? self->length : 0);
    return finished;
}

static void interrupt(spw_task *task)
{
    probe_call *self = task->data;
    parker_interrupt(&self->probe.parker);
}

static void on_done(spw_task *task)
{
    probe_call *self = task->data;
    dispatcher_record_timing(task);
    loop_post(self->node->loop, &self->ended);
}

static void refuse(const node *server, http_exchange *exchange, const spw_task *task)
{
    reason why = node_explain(server, reason_from_dispatcher(task->result.reason));
    if (why == REASON_DEADLINE)
        http_reply_problem(exchange, REASON_DEADLINE, "the probe passed its time limit of %s",
                           duration_format(PROBE_TIME_LIMIT).text);
    else if (why == REASON_SHUTDOWN)
        http_reply_problem(exchange, REASON_SHUTDOWN, "the server is shutting down");
    else if (why == REASON_RESET)
        http_reply_problem(exchange, why, "%s", reason_help(why));
    else if (why == REASON_SERVER_BUSY || why == REASON_NO_THREAD)
        http_reply_problem(exchange, why, "the server has no room for another probe");
    else
        http_reply_problem(exchange, REASON_COORDINATOR_BUSY,
                           COORDINATOR " is running as many probes as it accepts");
}

static void free_call(void *context)
{
    probe_call *self = context;
    probe_release_all_but(&self->probe, 0);
    free(self->text);
    free(self);
}

/* Takes the call. A report counts against the probes' memory until its client has read it. */
static void answer(probe_call *self)
{
    if (self->text) {
        http_reply(self->exchange,
                   &(http_response){self->status, self->status == 200 ? HTTP_JSON : HTTP_PROBLEM,
                                    self->text, self->length, .reason = self->probe.failure,
                                    .formatted = true, .release = free_call,
                                    .release_context = self});
        return;
    }
    if (self->task.result.reason != SPW_REASON_NONE)
        refuse(self->node, self->exchange, &self->task);
    else
        http_reply_out_of_memory(self->exchange);
    free_call(self);
}

static void on_ended(loop_message *message)
{
    probe_call *self = CONTAINER_OF(message, probe_call, ended);
    loop_timer_stop(self->node->loop, &self->time_limit);
    json_decref(self->probe.input);
    json_decref(self->probe.problem);
    parker_destroy(&self->probe.parker);
    pthread_mutex_destroy(&self->probe.lock);
    environment_release(&self->probe.topology->environment);
    if (self->exchange)
        answer(self);
    else
        free_call(self);
}

static void on_time_limit(loop_timer *timer)
{
    spw_expire(&CONTAINER_OF(timer, probe_call, time_limit)->task);
}

static void on_abandoned(void *context)
{
    probe_call *self = context;
    spw_cancel(&self->task);
    if (self->node->phase == NODE_STOPPED)
        refuse(self->node, self->exchange, &(spw_task){.result.reason = SPW_REASON_SHUTDOWN});
    else
        http_reply_problem(self->exchange, REASON_DISCONNECT,
                           "the client closed its side of the connection");
    self->exchange = NULL;
}

/* Returns a new reference, or answers the request and returns NULL. */
static json_t *read_input(http_exchange *exchange, const endpoint *matched)
{
    json_t *query = http_query(exchange);
    if (!query || strcmp(matched->method, "GET") == 0)
        return query;
    input_error error;
    bool query_is_empty = schema_read(&(field){0}, query, NULL, NULL, &error);
    json_decref(query);
    if (query_is_empty)
        return http_json_body(exchange);
    http_reply_input_error(exchange, &error);
    return NULL;
}

static void serve_probe(node *server, http_exchange *exchange, const endpoint *matched)
{
    topology *current = server->topologies.current;
    size_t index = declarations_find(&current->config->resources, &dispatcher_kind, COORDINATOR);
    spw_dispatcher *coordinator = topology_dispatcher(current, index)->dispatcher;
    json_t *input = read_input(exchange, matched);
    if (!input)
        return;
    spw_reason refusal = node_admit(server);
    probe_call *self = refusal ? NULL : malloc(sizeof *self);
    if (!self) {
        spw_task refused = {0};
        spw_reject(coordinator, &refused, refusal ? refusal : SPW_REASON_SERVER_BUSY);
        refuse(server, exchange, &refused);
        json_decref(input);
        return;
    }

    *self = (probe_call){
        .probe = {input, current, .lock = PTHREAD_MUTEX_INITIALIZER},
        .run = *(experiment *const *)matched->data,
        .node = server,
        .task = {.detached = true,
                 .run = coordinate,
                 .on_done = on_done,
                 .on_stop = interrupt,
                 .data = self},
        .ended.on_delivery = on_ended,
        .time_limit.on_due = on_time_limit,
        .exchange = exchange,
    };
    parker_init(&self->probe.parker, http_arrival(exchange) + PROBE_TIME_LIMIT);
    loop_timer_start(server->loop, &self->time_limit, self->probe.parker.limit);
    environment_hold(&current->environment);
    http_defer(exchange, on_abandoned, self);
    spw_submit(coordinator, &self->task); /* the config allows no policy there but abort */
}

/* clang-format off */
#define PROBE(method, path, run, query, summary) \
    {method, path, serve_probe, summary, &(experiment *const){run}, query}
/* clang-format on */

const endpoint probe_endpoints[] = {
    PROBE("GET", "/async/placement", probe_placement, NULL,
          "Which thread runs a task on the default dispatcher, and on a dedicated one"),
    PROBE("GET", "/async/cpu", probe_cpu, cpu_parameters,
          "The same sum of squares on both dispatchers: ?n="),
    PROBE("GET", "/async/pekko", probe_pekko, overflow_parameters,
          "Overflow a copy of lab-blocking-dispatcher: ?threads=, queue=, policy=, permits="),
    PROBE("GET", "/async/abort", probe_abort, overflow_parameters,
          "Overflow a copy of lab-abort: ?threads=, queue=, policy=, permits="),
    PROBE("GET", "/async/contention", probe_contention, contention_parameters,
          "Light tasks beside pg_sleep, on a shared dispatcher and a dedicated one: ?sleep="),
    PROBE("GET", "/async/connection-pool", probe_connection_pool, connection_pool_parameters,
          "Where queries wait: ?threads=, connections=, tasks=, sleep="),
    PROBE("GET", "/async/policies", probe_policies, policies_parameters,
          "The same burst under each of the JDK's four policies: ?tasks="),
    PROBE("GET", "/async/batch", probe_batch, batch_parameters,
          "Reconcile a burst's records with the ledger: ?tasks=, policy="),
    PROBE("GET", "/async/limit", probe_limit, limit_parameters,
          "Five ways to limit concurrency: ?variant=, limit=, tasks="),
    PROBE("GET", "/async/permits", probe_permits, permits_parameters,
          "Permits come back on every path: ?limit="),
    PROBE("POST", "/async/script", probe_script, NULL,
          "Drive a private dispatcher step by step, and see each state"),
    {0},
};
