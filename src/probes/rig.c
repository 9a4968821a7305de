#include "probes/rig.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* For on_block, which is not told the task. */
static _Thread_local rig_task *being_submitted;

static void lock(rig *self)
{
    pthread_mutex_lock(&self->probe->lock);
}

static void unlock_and_notify(rig *self)
{
    pthread_mutex_unlock(&self->probe->lock);
    parker_notify(&self->probe->parker);
}

rig_counts rig_count(rig *self)
{
    lock(self);
    rig_counts counts = self->counts;
    pthread_mutex_unlock(&self->probe->lock);
    return counts;
}

/* Takes 0, or the errno value of what the system would not give. */
static bool succeeded(rig *self, int error)
{
    if (error == EAGAIN)
        return probe_fail(self->probe, REASON_NO_THREAD,
                          "the system would not start another thread");
    return !error || probe_fail_for_memory(self->probe);
}

/* ---- A task's side ---- */

static bool run_task(spw_task *running)
{
    rig_task *task = running->data;
    lock(task->rig);
    task->started = true;
    task->rig->counts.started++;
    unlock_and_notify(task->rig);
    return task->work(task);
}

bool rig_hold(rig_task *task)
{
    rig *self = task->rig;
    rig_counts *counts = &self->counts;
    lock(self);
    counts->in_flight++;
    counts->peak_in_flight = MAX(counts->peak_in_flight, counts->in_flight);
    task->holding =
        task->task.result.placement == SPW_ON_WORKER && !task->released && !self->all_released;
    counts->holding += task->holding;
    /* The coordinator's waits have a limit, and it ends with rig_close: that bounds this one. */
    while (task->holding) {
        unlock_and_notify(self);
        parker_wait(&task->parker, SPW_FOREVER);
        lock(self);
    }
    counts->in_flight--;
    unlock_and_notify(self);
    return !task->fails;
}

static void release_locked(rig_task *task)
{
    task->released = true;
    if (task->holding) {
        task->holding = false;
        task->rig->counts.holding--;
        parker_notify(&task->parker);
    }
}

static void on_stop(spw_task *stopped)
{
    rig_task *task = stopped->data;
    rig_release(task);
    parker_interrupt(&task->parker);
}

static void on_done(spw_task *ended)
{
    rig_task *task = ended->data;
    rig *self = task->rig;
    if (ended->result.reason == SPW_REASON_NO_THREAD)
        succeeded(self, EAGAIN);
    if (self->borrowed)
        topology_record_timing(ended);
    if (self->on_end)
        self->on_end(task);
    lock(self);
    task->ended = true;
    self->counts.ended++;
    unlock_and_notify(self);
}

static void on_block(void *context)
{
    rig *self = context;
    being_submitted->blocked_its_submitter = true;
    if (self->release_when_blocked) {
        self->release_when_blocked = false;
        rig_settle(self);
        rig_release_all(self);
    }
    parker_notify(&self->probe->parker);
}

/* ---- Opening and closing ---- */

static bool allocate_tasks(rig *self)
{
    self->tasks = calloc(MAX(1, self->capacity), sizeof *self->tasks);
    return self->tasks || probe_fail_for_memory(self->probe);
}

bool rig_open_fallback(rig *self, const char *name, spw_settings settings)
{
    spw_options options = topology_dispatcher_options(name);
    return succeeded(self, spw_create(&self->fallback, &options, &settings));
}

bool rig_open(rig *self, const char *name, spw_settings settings)
{
    spw_options options = topology_dispatcher_options(name);
    options.context = self;
    options.on_block = on_block;
    settings.fallback = self->fallback;
    return allocate_tasks(self) &&
           succeeded(self, spw_create(&self->dispatcher, &options, &settings));
}

bool rig_borrow(rig *self, spw_dispatcher *live)
{
    self->dispatcher = live;
    self->borrowed = true;
    return allocate_tasks(self);
}

static uint32_t slots_in_use(const rig *self)
{
    return MIN(self->counts.submitted, self->capacity);
}

void rig_close(rig *self)
{
    if (!self->borrowed) {
        if (self->dispatcher)
            spw_shutdown_now(self->dispatcher);
        spw_destroy(self->dispatcher);
        spw_destroy(self->fallback);
    }
    for (uint32_t i = 0; i < slots_in_use(self); i++) {
        spw_cancel(&self->tasks[i].task);
        spw_wait(&self->tasks[i].task);
        parker_destroy(&self->tasks[i].parker);
    }
    free(self->tasks);
}

/* ---- Driving it ---- */

/* The capacity is above what the dispatchers can hold, so this finds one within a round. */
static rig_task *take_slot(rig *self)
{
    for (;;) {
        rig_task *slot = &self->tasks[self->next_slot++ % self->capacity];
        if (slot->number == 0)
            return slot;
        if (spw_wait_for(&slot->task, 0) != SPW_PENDING) {
            parker_destroy(&slot->parker);
            return slot;
        }
    }
}

rig_task *rig_prepare(rig *self, rig_work *work)
{
    lock(self);
    rig_task *task = take_slot(self);
    *task = (rig_task){
        .task = {.run = run_task, .on_done = on_done, .on_stop = on_stop, .data = task},
        .rig = self,
        .work = work,
        .number = ++self->counts.submitted,
    };
    parker_init(&task->parker, SPW_FOREVER);
    pthread_mutex_unlock(&self->probe->lock);
    return task;
}

void rig_send(rig_task *task)
{
    if (probe_has_stopped(task->rig->probe))
        spw_cancel(&task->task);
    being_submitted = task;
    spw_submit(task->rig->dispatcher, &task->task);
}

rig_task *rig_submit(rig *self, rig_work *work)
{
    rig_task *task = rig_prepare(self, work);
    rig_send(task);
    return task;
}

void rig_reconfigure(rig *self, const spw_settings *settings)
{
    succeeded(self, spw_reconfigure(self->dispatcher, settings));
}

void rig_release(rig_task *task)
{
    lock(task->rig);
    release_locked(task);
    unlock_and_notify(task->rig);
}

void rig_release_all(rig *self)
{
    lock(self);
    self->all_released = true;
    for (uint32_t i = 0; i < slots_in_use(self); i++)
        release_locked(&self->tasks[i]);
    unlock_and_notify(self);
}

/* The counts come first. A task that was holding then is running still, so if the dispatcher has
 * just as many running, it has no other. */
static bool is_at_rest(void *context)
{
    rig *self = context;
    rig_counts counts = rig_count(self);
    spw_ledger ledger = spw_observe(self->dispatcher).ledger;
    return ledger.running == counts.holding &&
           ledger.blocked + ledger.queued + ledger.running == counts.submitted - counts.ended;
}

spw_snapshot rig_settle(rig *self)
{
    probe_await(self->probe, is_at_rest, self);
    return spw_observe(self->dispatcher);
}

static bool has_ended(void *task)
{
    return ((rig_task *)task)->ended;
}

bool rig_await_end(rig_task *task)
{
    return probe_await(task->rig->probe, has_ended, task);
}

static bool all_have_ended(void *self)
{
    rig_counts counts = rig_count(self);
    return counts.ended == counts.submitted;
}

bool rig_await_all(rig *self)
{
    return probe_await(self->probe, all_have_ended, self);
}

spw_snapshot rig_finish(rig *self)
{
    rig_release_all(self);
    if (rig_await_all(self)) {
        spw_shutdown(self->dispatcher);
        spw_await_termination(self->dispatcher, self->probe->parker.limit - spw_now());
    }
    return spw_observe(self->dispatcher);
}
