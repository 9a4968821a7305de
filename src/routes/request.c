/*
 * A request on a route, from arrival to reply. The reply goes out at the first of: the end of its
 * task, its deadline, its client leaving. The request itself lives on until its tasks have ended.
 * Only functions that say so run off the loop.
 */
#include "routes/request.h"

#include "routes/report.h"
#include "routes/run.h"

#include <stdlib.h>

/* A task on the default dispatcher that is the caller when a policy needs one. */
typedef struct {
    spw_task task;
    struct request *request;
    atomic_bool started;
    loop_message ended;
} hop;

typedef struct request {
    run run;
    route_config route;
    step own_steps[REQUEST_OWN_STEPS_MAX];
    http_exchange *exchange; /* NULL once answered */
    int64_t arrived_at;
    loop_timer deadline;
    loop_message run_ended;
    hop *hop;
    int tasks_pending;
    bool holds, offering, overdue, degraded;
    report refusal; /* what made it degraded */
} request;

static live_dispatcher *target_of(const request *self)
{
    return self->run.topology->dispatchers[self->route.dispatcher];
}

static spw_dispatcher *default_dispatcher(const request *self)
{
    const topology *held = self->run.topology;
    return held->dispatchers[held->config->default_dispatcher]->dispatcher;
}

static void answer(request *self, const report *verdict)
{
    report_send(verdict, self->run.node, self->exchange);
    self->exchange = NULL;
}

/* For a reply that does not wait for the task, and so may read nothing of the run. */
static report report_early(const request *self, spw_outcome outcome, reason why)
{
    spw_dispatcher *target = target_of(self)->dispatcher;
    return (report){
        .dispatcher = spw_name(target),
        .outcome = outcome,
        .reason = why,
        .retry_is_safe = self->route.idempotent,
        .saturation = spw_observe(target).saturation,
        .queue_wait = spw_now() - self->arrived_at,
    };
}

static report report_on_run(const request *self)
{
    const run *ended = &self->run;
    const spw_result *result = &ended->task.result;
    spw_dispatcher *target = target_of(self)->dispatcher;
    bool ran = result->placement != SPW_NOT_RUN;
    report verdict = {
        .dispatcher = spw_name(target),
        .outcome = result->outcome,
        .reason = reason_from_dispatcher(result->reason),
        .retry_is_safe = self->route.idempotent || !ended->step_began,
        .ran = ran ? result : NULL,
        .queue_wait = (ran ? result->started_at : spw_now()) - self->arrived_at,
        .pool_wait = ended->pool_wait,
        .ran_fallback_work = self->degraded,
        .degraded_by = self->degraded ? self->refusal.reason : REASON_NONE,
    };
    if (result->outcome == SPW_COMPLETED)
        return verdict;

    bool hop_was_refused = self->hop && !self->hop->started && result->outcome == SPW_REJECTED;
    const spw_result *cause = hop_was_refused ? &self->hop->task.result : result;
    const spw_dispatcher *refused_by = cause->saturation.max_threads ? cause->dispatcher : NULL;
    verdict.saturation = cause->saturation;
    if (result->outcome == SPW_FAILED) {
        verdict.reason = ended->failure.reason;
        verdict.resource_kind = "pool";
        verdict.resource = ended->failure.pool;
        verdict.message = ended->failure.message.text;
        verdict.saturation = ended->failure.saturation;
        refused_by = ended->failure.refused_by;
    }
    if (!refused_by)
        verdict.saturation = spw_observe(target).saturation;
    else if (refused_by != target)
        verdict.refused_by = spw_name(refused_by);
    return verdict;
}

static void release_task(request *self)
{
    if (--self->tasks_pending > 0)
        return;
    node *server = self->run.node;
    loop_timer_stop(server->loop, &self->deadline);
    if (self->holds)
        gate_return_ticket(&server->holds, self->run.hold_ticket);
    run_destroy(&self->run);
    free(self->hop);
    free(self);
}

/* Any thread. A refusal inside the offer skips the queue, so that a 503 needs no suspension. */
static void on_run_done(spw_task *task)
{
    request *self = CONTAINER_OF(task, request, run.task);
    event_loop *loop = self->run.node->loop;
    topology_record_timing(task);
    if (loop_is_current(loop) && self->offering)
        self->offering = false;
    else
        loop_post(loop, &self->run_ended);
}

/* On the default dispatcher. It never waits for a worker's result. */
static bool run_hop(spw_task *task)
{
    hop *self = task->data;
    self->started = true;
    spw_insist(&self->request->run.task);
    return true;
}

/* Any thread. */
static void on_hop_done(spw_task *task)
{
    hop *self = task->data;
    request *owner = self->request;
    event_loop *loop = owner->run.node->loop;
    if (!self->started)
        spw_reject(target_of(owner)->dispatcher, &owner->run.task, task->result.reason);
    topology_record_timing(task);
    loop_post(loop, &self->ended);
}

static void on_hop_ended(loop_message *message)
{
    release_task(CONTAINER_OF(message, hop, ended)->request);
}

static void start_hop(request *self)
{
    hop *caller = self->hop = malloc(sizeof *caller);
    if (!caller) {
        spw_reject(target_of(self)->dispatcher, &self->run.task, SPW_REASON_SERVER_BUSY);
        return;
    }
    *caller = (hop){
        .task = {.run = run_hop, .on_done = on_hop_done, .data = caller, .detached = true},
        .request = self,
        .ended.on_delivery = on_hop_ended,
    };
    self->tasks_pending++;
    /* The config allows no policy there that would run or block on this thread. */
    spw_submit(default_dispatcher(self), &caller->task);
}

/* Returns false if the task ended at once, in which case no message will say so. */
static bool offer(request *self, spw_dispatcher *dispatcher)
{
    self->run.task.on_done = on_run_done;
    self->offering = true;
    if (!spw_offer(dispatcher, &self->run.task))
        start_hop(self);
    bool in_progress = self->offering;
    self->offering = false;
    return in_progress;
}

static bool may_degrade(const request *self, const report *verdict)
{
    return self->route.has_fallback_work && !self->degraded && !self->overdue &&
           report_status(verdict) == 503 && self->run.node->phase < NODE_CANCELLING;
}

static bool offer_fallback_work(request *self, const report *refusal)
{
    self->degraded = true;
    self->refusal = *refusal;
    self->refusal.ran = NULL;
    self->refusal.message = NULL;
    run_restart(&self->run, &self->route.fallback_work);
    return offer(self, default_dispatcher(self));
}

/* Returns false if the request goes on, with its fallback work. */
static bool conclude(request *self)
{
    if (self->run.task.result.placement != SPW_NOT_RUN)
        run_count_waste(&self->run);
    if (self->exchange) {
        report verdict = report_on_run(self);
        if (may_degrade(self, &verdict) && offer_fallback_work(self, &verdict))
            return false;
        bool fallback_refused = self->degraded && self->run.task.result.placement == SPW_NOT_RUN;
        answer(self, fallback_refused ? &self->refusal : &verdict);
    }
    release_task(self);
    return true;
}

static void on_run_ended(loop_message *message)
{
    conclude(CONTAINER_OF(message, request, run_ended));
}

/* Returns false if the task has ended by itself. */
static bool abandon(request *self, abandonment choice, bool (*stop_task)(spw_task *task))
{
    if (choice == CONTINUE_WORK) {
        if (self->exchange)
            self->run.waste_account = target_of(self);
        return true;
    }
    if (!run_stop(&self->run, stop_task))
        return false;
    if (self->hop && !self->hop->started)
        stop_task(&self->hop->task);
    return true;
}

static void on_deadline(loop_timer *timer)
{
    request *self = CONTAINER_OF(timer, request, deadline);
    self->overdue = true;
    report verdict = report_early(self, SPW_EXPIRED, REASON_DEADLINE);
    /* If the task has only just ended, its own outcome is on the way, and is the one to give. */
    if (abandon(self, self->route.on_deadline, spw_expire) && self->exchange)
        answer(self, &verdict);
}

static void on_abandoned(void *context)
{
    request *self = context;
    bool server_stopped = self->run.node->phase == NODE_STOPPED;
    reason why = server_stopped ? REASON_SHUTDOWN : REASON_DISCONNECT;
    report verdict = report_early(self, SPW_CANCELLED, why);
    abandon(self, self->route.on_disconnect, spw_cancel);
    answer(self, &verdict);
}

/* It goes through the ledger like any refusal, so that it is counted and logged. */
static void refuse(node *server, http_exchange *exchange, const route_config *route, spw_reason why)
{
    spw_dispatcher *target = server->topologies.current->dispatchers[route->dispatcher]->dispatcher;
    spw_task task = {0};
    spw_reject(target, &task, why);
    report verdict = {
        .dispatcher = spw_name(target),
        .outcome = task.result.outcome,
        .reason = reason_from_dispatcher(why),
        .retry_is_safe = true,
        .saturation = task.result.saturation,
    };
    report_send(&verdict, server, exchange);
}

static request *create_request(node *server, http_exchange *exchange, const route_config *route,
                               uint64_t seed)
{
    request *self = calloc(1, sizeof *self);
    int64_t deadline = http_arrival(exchange) + route->deadline;
    if (!self)
        return NULL;
    loop_timer_start(server->loop, &self->deadline, deadline);
    self->route = *route;
    self->exchange = exchange;
    self->arrived_at = http_arrival(exchange);
    self->deadline.on_due = on_deadline;
    self->run_ended.on_delivery = on_run_ended;
    self->tasks_pending = 1;
    run_init(&self->run, server, server->topologies.current, &self->route.work, seed,
             deadline + node_config(server)->server.max_overrun);

    if (!route->path) {
        self->route.work.steps = self->own_steps;
        for (size_t i = 0; i < route->work.count; i++) {
            self->own_steps[i] = route->work.steps[i];
            self->holds |= self->own_steps[i].kind == STEP_HOLD;
        }
    }
    if (self->holds)
        self->run.hold_ticket = gate_take_ticket(&server->holds);
    return self;
}

void request_serve(node *server, http_exchange *exchange, const route_config *route, uint64_t seed)
{
    spw_reason refusal = node_admission(server);
    request *self = refusal ? NULL : create_request(server, exchange, route, seed);
    if (!self)
        refuse(server, exchange, route, refusal ? refusal : SPW_REASON_SERVER_BUSY);
    else if (offer(self, target_of(self)->dispatcher) || !conclude(self))
        http_defer(exchange, on_abandoned, self);
}
