#include "routes/run.h"

/* Lives on the stack of the thread that waits. */
typedef struct awaited_task {
    spw_task *task;
    run *own_run; /* NULL if the task belongs to the run that waits */
    struct awaited_task *outer;
} awaited_task;

static void interrupt(spw_task *task)
{
    run *self = task->data;
    parker_interrupt(&self->parker);
}

void run_prepare_task(run *self, spw_task *task, bool (*body)(spw_task *task))
{
    spw_task_init(task, body, self);
    task->on_stop = interrupt;
}

void run_count_waste(run *self)
{
    live_dispatcher *account =
        self->waste_account ? atomic_exchange(&self->waste_account, NULL) : NULL;
    if (account)
        account->wasted++;
}

bool run_in_task(run *self, spw_task *task, const step_list *work)
{
    bool succeeded = run_steps(self, work);
    if (succeeded || self->failure.reason)
        return succeeded;

    /* It was interrupted, and must not end as failed. Unless run_stop has seen to that, the cause
     * is the run's limit, or a shutdown that has reached another of the run's tasks first. */
    pthread_mutex_lock(&self->lock);
    if (task == &self->task || spw_now() >= self->parker.limit)
        spw_expire(task);
    else
        spw_cancel(task);
    pthread_mutex_unlock(&self->lock);
    return false;
}

static bool carry_out(spw_task *task)
{
    run *self = task->data;
    bool succeeded = run_in_task(self, task, self->work);
    run_count_waste(self);
    return succeeded;
}

void run_restart(run *self, const step_list *work)
{
    self->work = work;
    self->pool_wait = 0;
    self->failure.reason = REASON_NONE;
    run_prepare_task(self, &self->task, carry_out);
    self->task.detached = true;
}

void run_init(run *self, node *owner, topology *held, const step_list *work, uint64_t seed,
              int64_t limit)
{
    *self = (run){
        .node = owner,
        .topology = held,
        .random = seed,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    parker_init(&self->parker, limit);
    run_restart(self, work);
    node_begin_work(owner, held);
}

void run_destroy(run *self)
{
    parker_destroy(&self->parker);
    pthread_mutex_destroy(&self->lock);
    node_end_work(self->node, self->topology);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the steps, which the config reader bounds

static void stop_child(const awaited_task *child, bool (*stop_task)(spw_task *task))
{
    if (child->own_run)
        run_stop(child->own_run, stop_task);
    else
        stop_task(child->task);
}

/* The lock covers it all, so that a child that is woken first finds out how it must end. */
bool run_stop(run *self, bool (*stop_task)(spw_task *task))
{
    pthread_mutex_lock(&self->lock);
    bool stopped = stop_task(&self->task);
    if (stopped) {
        self->stop_task = stop_task;
        for (const awaited_task *child = self->awaited; child; child = child->outer)
            stop_child(child, stop_task);
    }
    pthread_mutex_unlock(&self->lock);
    return stopped;
}

// NOLINTEND(misc-no-recursion)

static void begin_waiting(run *self, awaited_task *child)
{
    pthread_mutex_lock(&self->lock);
    child->outer = self->awaited;
    self->awaited = child;
    if (self->stop_task)
        stop_child(child, self->stop_task);
    pthread_mutex_unlock(&self->lock);
}

static void end_waiting(run *self, const awaited_task *child)
{
    pthread_mutex_lock(&self->lock);
    self->awaited = child->outer;
    pthread_mutex_unlock(&self->lock);
}

spw_outcome run_call(run *self, spw_dispatcher *dispatcher, spw_task *child)
{
    awaited_task entry = {.task = child};
    begin_waiting(self, &entry);
    spw_submit(dispatcher, child);
    if (spw_wait_for(child, self->parker.limit - spw_now()) == SPW_PENDING)
        spw_expire(child);
    spw_outcome outcome = spw_wait(child); /* prompt by now: every step can be interrupted */
    end_waiting(self, &entry);
    return outcome;
}

spw_outcome run_submit(run *self, spw_dispatcher *dispatcher, run *child)
{
    awaited_task entry = {&child->task, .own_run = child};
    begin_waiting(self, &entry);
    spw_outcome outcome = spw_submit(dispatcher, &child->task);
    end_waiting(self, &entry);
    return outcome;
}
