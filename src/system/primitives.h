/* The inline part of the real side. Include system/system.h rather than this. */
#ifndef SYSTEM_PRIMITIVES_H
#define SYSTEM_PRIMITIVES_H

#include <pthread.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef pthread_mutex_t spw_mutex;
typedef pthread_cond_t spw_cond;
typedef pthread_t spw_thread;

#define SPW_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define SPW_COND_INITIALIZER PTHREAD_COND_INITIALIZER

static inline void spw_mutex_lock(spw_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

/* For a mutex that is taken very often and held very briefly: naps a few times before it sleeps. */
void spw_mutex_lock_with_backoff(spw_mutex *mutex);

static inline void spw_mutex_unlock(spw_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

static inline void spw_mutex_destroy(spw_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

static inline void spw_cond_signal(spw_cond *cond)
{
    pthread_cond_signal(cond);
}

static inline void spw_cond_broadcast(spw_cond *cond)
{
    pthread_cond_broadcast(cond);
}

static inline void spw_cond_destroy(spw_cond *cond)
{
    pthread_cond_destroy(cond);
}

/* The shortest sleep there is. Callers use it only for speed, so it may also do nothing. */
void spw_nap(void);

/* One pointer for each thread, NULL at first. It belongs to the dispatcher's workers. */
extern _Thread_local void *spw_thread_local_pointer;

static inline void *spw_thread_local(void)
{
    return spw_thread_local_pointer;
}

static inline void spw_thread_set_local(void *pointer)
{
    spw_thread_local_pointer = pointer;
}

/* Call after setting the word that spw_cpu_work watches. Real work polls it and needs no call. */
static inline void spw_cpu_interrupt(const uint32_t *stop)
{
    (void)stop;
}

#pragma GCC visibility pop

#endif
