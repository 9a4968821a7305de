/* POST /async/script: drives a private dispatcher a step at a time, and notes each state. */
#include "probes/script.h"

#include "base/duration.h"
#include "probes/harness.h"

#include <inttypes.h>
#include <stdlib.h>

/* Nothing can interrupt a blocked coordinator, so this also bounds how long a stop takes. */
#define BLOCK_MAX SPW_SECOND

/* Each state lists every task so far, so a report grows with the square of the steps. */
enum { BYTES_PER_LISTED_TASK = 60 };

static void append_number(spw_task *queued, void *numbers)
{
    json_array_append_new(numbers, json_integer(((harness_task *)queued->data)->number));
}

static json_t *describe_state(harness *driven, const spw_snapshot *rest)
{
    json_t *running = json_array();
    for (uint32_t i = 0; i < driven->counts.submitted; i++) {
        if (driven->tasks[i].started && !driven->tasks[i].ended)
            append_number(&driven->tasks[i].task, running);
    }
    json_t *queued = json_array();
    spw_visit_queue(driven->dispatcher, append_number, queued);
    json_t *state =
        json_pack("{si so so so}", "threads", rest->saturation.threads, "running", running,
                  "queued", queued, "callerRan", harness_list_caller_ran(driven));

    if (rest->settings.adaptive.algorithm != SPW_NOT_ADAPTIVE)
        json_object_set_new(state, "limit", json_integer(rest->limit));

    for (spw_outcome outcome = SPW_COMPLETED; outcome <= SPW_CANCELLED; outcome++) {
        json_t *ended = harness_list_ended(driven, outcome);
        /* Left out while empty, so that a state can be compared whole with the JDK's. */
        if (json_array_size(ended) > 0 || (outcome != SPW_FAILED && outcome != SPW_EXPIRED))
            json_object_set(state, spw_outcome_name(outcome), ended);
        json_decref(ended);
    }
    return state;
}

static json_t *observe_at_rest(harness *driven)
{
    for (;;) {
        uint64_t expired = spw_observe(driven->dispatcher).ledger.expired;
        spw_snapshot rest = harness_settle(driven);
        json_t *state = describe_state(driven, &rest);
        /* Expiry in the queue is the one thing that can move a task while the lists are drawn up.
         */
        if (spw_observe(driven->dispatcher).ledger.expired == expired)
            return state;
        json_decref(state);
    }
}

static void note_lowest_priority(spw_task *queued, void *lowest)
{
    if (queued->priority < *(uint32_t *)lowest)
        *(uint32_t *)lowest = queued->priority;
}

/* A blocked script cannot go on to release a task, so only a timeout would end the wait. */
static bool would_block_forever(harness *driven, uint32_t priority)
{
    uint32_t lowest = priority;
    spw_visit_queue(driven->dispatcher, note_lowest_priority, &lowest);
    if (lowest < priority)
        return false; /* It will displace that task. */

    spw_snapshot now = spw_observe(driven->dispatcher);
    const spw_settings *settings = &now.settings;
    bool admitted = !now.shut_down && (now.limit == 0 || now.permits_free > 0);
    bool queue_empties = now.ledger.queued > 0 && settings->queue > 0 &&
                         dispatcher_longest_wait(settings) <= BLOCK_MAX;
    return settings->policy == SPW_BLOCK && admitted && now.full && !queue_empties &&
           settings->block_timeout > BLOCK_MAX;
}

static void submit(harness *driven, uint32_t priority, uint32_t number)
{
    if (would_block_forever(driven, priority)) {
        probe_fail(driven->probe, REASON_BAD_REQUEST,
                   "step %" PRIu32 ": this submit would block, and no later step could free it; "
                   "release a task first, or set a blockTimeout of at most %s",
                   number, duration_format(BLOCK_MAX).text);
        return;
    }
    harness_task *next = harness_prepare(driven, harness_hold);
    next->task.priority = (uint8_t)priority;
    harness_send(next);
}

static void release(harness *driven, const script_step *current, uint32_t number)
{
    harness_task *task = &driven->tasks[current->task - 1];
    if (task->ended || !task->started) {
        probe_fail(driven->probe, REASON_BAD_REQUEST,
                   "step %" PRIu32 ": cannot %s task %" PRIu32 ", which is %s, not running", number,
                   script_op_name((int)current->op), current->task,
                   task->ended ? spw_outcome_name(task->task.result.outcome) : "queued");
        return;
    }
    task->fails = current->op == OP_FAIL;
    harness_release(task);
}

static void take_step(harness *driven, const script_step *current, uint32_t number)
{
    switch (current->op) {
    case OP_SUBMIT:
        submit(driven, current->priority, number);
        break;
    case OP_RELEASE:
    case OP_FAIL:
        release(driven, current, number);
        break;
    case OP_CANCEL:
        spw_cancel(&driven->tasks[current->task - 1].task);
        break;
    case OP_RESIZE:
        harness_reconfigure(driven, &current->settings);
        break;
    case OP_SHUTDOWN:
        spw_shutdown(driven->dispatcher);
        break;
    case OP_SHUTDOWN_NOW:
        spw_shutdown_now(driven->dispatcher);
        break;
    }
}

static json_t *play(harness *driven, const script *given)
{
    json_t *states = json_array();
    for (uint32_t i = 0; i < given->step_count && !probe_has_stopped(driven->probe); i++) {
        take_step(driven, &given->steps[i], i + 1);
        json_array_append_new(states, observe_at_rest(driven));
    }
    spw_shutdown_now(driven->dispatcher);
    spw_snapshot last = harness_finish(driven);

    json_t *tasks = json_array();
    for (uint32_t i = 0; i < driven->counts.submitted; i++) {
        json_t *task = json_pack("{si}", "id", driven->tasks[i].number);
        json_object_update_new(task, harness_describe_task(&driven->tasks[i]));
        json_array_append_new(tasks, task);
    }
    return json_pack("{so so so}", "states", states, "tasks", tasks, "final",
                     harness_describe_final(&last));
}

json_t *probe_script(probe *self)
{
    script given;
    input_error error;
    json_t *report = NULL;
    if (script_read(self->input, &given, &error) || probe_fail_on_input(self, &error)) {
        size_t lists = (size_t)given.step_count * given.submits * BYTES_PER_LISTED_TASK;
        probe_needs needs = {{[PROBE_THREADS] = given.most_threads + 1, /* and a queue timer */
                              [PROBE_MEMORY] = harness_memory(given.submits) + lists}};
        harness driven = {self, .capacity = given.submits};
        if (probe_reserve(self, needs) && harness_open(&driven, "lab-script", given.settings))
            report = play(&driven, &given);
        harness_close(&driven);
    }
    free(given.steps);
    return report;
}
