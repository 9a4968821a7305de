/* A first-come lock, or a semaphore, that `withLock` steps share. */
#ifndef RESOURCES_LOCK_H
#define RESOURCES_LOCK_H

#include "base/parker.h"
#include "resources/resource.h"

extern const resource_kind lock_kind;

/* What a `withLock` step says. Only `permits` belongs to the lock; the rest is the step's. */
typedef struct {
    const char *name;
    json_t *work;
    int64_t timeout; /* 0 for none */
    uint32_t permits;
} lock_settings;

extern const field with_lock_schema[];

/* Any thread may call these two. Release only after REASON_NONE. */
reason lock_acquire(resource *lock, parker *waiter, int64_t timeout);
void lock_release(resource *lock);

#endif
