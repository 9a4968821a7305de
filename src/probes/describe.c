/* What a harness saw, as JSON. A task that has not ended may still change, so it is not read. */
#include "probes/harness.h"

json_t *harness_describe_task(const harness_task *task)
{
    if (!task->ended)
        return NULL;
    const spw_result *result = &task->task.result;
    bool ran = result->placement != SPW_NOT_RUN;
    return json_pack("{ss ss? ss? ss? so}", "outcome", spw_outcome_name(result->outcome), "reason",
                     spw_reason_name(result->reason), "placement",
                     spw_placement_name(result->placement), "thread", ran ? result->thread : NULL,
                     "tid", ran ? json_integer(result->tid) : json_null());
}

json_t *harness_describe_final(const spw_snapshot *last)
{
    const spw_ledger *ledger = &last->ledger;
#define COUNT(key, member) key, (json_int_t)ledger->member
    return json_pack(
        "{sI sI sI sI sI sI sI sI sI sI sI sI sb}", COUNT("submitted", submitted),
        COUNT("completed", completed), COUNT("failed", failed), COUNT("rejected", rejected),
        COUNT("discarded", discarded), COUNT("expired", expired), COUNT("cancelled", cancelled),
        COUNT("diverted", diverted), COUNT("callerRan", caller_ran), COUNT("inFlight", running),
        COUNT("queued", queued), COUNT("blocked", blocked), "terminated", last->terminated);
}

static json_t *list_ended(const harness *self, spw_outcome outcome, bool on_caller_only)
{
    json_t *numbers = json_array();
    for (const harness_task *task = self->tasks; task < self->tasks + self->counts.submitted;
         task++) {
        if (task->ended && task->task.result.outcome == outcome &&
            (!on_caller_only || task->task.result.placement == SPW_ON_CALLER))
            json_array_append_new(numbers, json_integer(task->number));
    }
    return numbers;
}

json_t *harness_list_ended(const harness *self, spw_outcome outcome)
{
    return list_ended(self, outcome, false);
}

json_t *harness_list_caller_ran(const harness *self)
{
    return list_ended(self, SPW_COMPLETED, true);
}
