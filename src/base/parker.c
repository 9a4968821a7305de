#include "base/parker.h"

#include <sys/param.h>

void parker_init(parker *self, int64_t limit)
{
    *self =
        (parker){.lock = SPW_MUTEX_INITIALIZER, .changed = SPW_COND_INITIALIZER, .limit = limit};
}

void parker_destroy(parker *self)
{
    spw_cond_destroy(&self->changed);
    spw_mutex_destroy(&self->lock);
}

void parker_notify(parker *self)
{
    spw_mutex_lock(&self->lock);
    self->notified = true;
    spw_cond_signal(&self->changed);
    spw_mutex_unlock(&self->lock);
}

void parker_interrupt(parker *self)
{
    spw_mutex_lock(&self->lock);
    __atomic_store_n(&self->interrupted, 1, __ATOMIC_RELEASE);
    spw_cond_signal(&self->changed);
    spw_cpu_interrupt(&self->interrupted);
    if (self->waker)
        self->waker(self->waker_context);
    spw_mutex_unlock(&self->lock);
}

bool parker_is_interrupted(parker *self)
{
    return __atomic_load_n(&self->interrupted, __ATOMIC_ACQUIRE) || spw_now() >= self->limit;
}

park_result parker_wait(parker *self, int64_t deadline)
{
    spw_mutex_lock(&self->lock);
    while (!self->notified && !self->interrupted &&
           spw_cond_wait(&self->changed, &self->lock, MIN(deadline, self->limit))) {
    }
    bool notified = self->notified;
    self->notified = false;
    spw_mutex_unlock(&self->lock);

    if (parker_is_interrupted(self))
        return PARK_INTERRUPTED;
    return notified ? PARK_READY : PARK_TIMED_OUT;
}

bool parker_sleep(parker *self, int64_t duration)
{
    int64_t deadline = spw_deadline(spw_now(), duration);
    park_result result;
    while ((result = parker_wait(self, deadline)) == PARK_READY) {
    }
    return result == PARK_TIMED_OUT;
}

bool parker_use_cpu(parker *self, int64_t duration)
{
    return spw_cpu_work(duration, &self->interrupted, self->limit);
}

void parker_set_waker(parker *self, void (*waker)(void *context), void *context)
{
    spw_mutex_lock(&self->lock);
    self->waker = waker;
    self->waker_context = context;
    spw_mutex_unlock(&self->lock);
}
