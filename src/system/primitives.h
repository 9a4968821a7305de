/* The inline part of the real side. Include system/system.h rather than this. */
#ifndef SYSTEM_PRIMITIVES_H
#define SYSTEM_PRIMITIVES_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* ThreadSanitizer checks the order in which locks are taken only if it is told what is a lock. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define SPW_TELL_TSAN(event, ...) __tsan_mutex_##event(__VA_ARGS__)
#else
#define SPW_TELL_TSAN(event, ...) ((void)0)
#endif

#pragma GCC visibility push(hidden)

/*
 * The usual three-state futex mutex. It replaces pthread_mutex_t because it can be inlined, and a
 * small task spends a fifth of its time entering and leaving glibc's.
 */
typedef struct {
    uint32_t state;
} spw_mutex;

enum { SPW_UNLOCKED, SPW_LOCKED, SPW_LOCKED_WITH_SLEEPERS };

typedef struct {
    uint32_t sequence; /* odd while a thread may be waiting */
} spw_cond;

typedef pthread_t spw_thread;

// clang-format off
#define SPW_MUTEX_INITIALIZER {0}
#define SPW_COND_INITIALIZER {0}
// clang-format on

/* The slow paths of the functions below. */
void spw_mutex_contend(spw_mutex *mutex, int naps);
void spw_mutex_wake_sleeper(spw_mutex *mutex);

static inline bool spw_mutex_try(spw_mutex *mutex)
{
    uint32_t unlocked = SPW_UNLOCKED;
    return __atomic_compare_exchange_n(&mutex->state, &unlocked, SPW_LOCKED, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void spw_mutex_acquire(spw_mutex *mutex, int naps)
{
    SPW_TELL_TSAN(pre_lock, mutex, 0);
    if (!spw_mutex_try(mutex))
        spw_mutex_contend(mutex, naps);
    SPW_TELL_TSAN(post_lock, mutex, 0, 0);
}

static inline void spw_mutex_lock(spw_mutex *mutex)
{
    spw_mutex_acquire(mutex, 0);
}

/*
 * For a mutex that is taken very often and held very briefly. A thread that sleeps on a mutex makes
 * its holder pay a system call at each unlock, and one that spins drags the cache lines from core
 * to core. A few short naps do neither, and each is about as long as a wake-up takes.
 */
static inline void spw_mutex_lock_with_backoff(spw_mutex *mutex)
{
    spw_mutex_acquire(mutex, 4);
}

static inline void spw_mutex_unlock(spw_mutex *mutex)
{
    SPW_TELL_TSAN(pre_unlock, mutex, 0);
    if (__atomic_exchange_n(&mutex->state, SPW_UNLOCKED, __ATOMIC_RELEASE) != SPW_LOCKED)
        spw_mutex_wake_sleeper(mutex);
    SPW_TELL_TSAN(post_unlock, mutex, 0);
}

static inline void spw_mutex_destroy(spw_mutex *mutex)
{
    (void)mutex;
    SPW_TELL_TSAN(destroy, mutex, 0);
}

void spw_cond_broadcast(spw_cond *cond);

/* For a condition with one waiter. If there are more, it may wake them all. */
static inline void spw_cond_signal(spw_cond *cond)
{
    spw_cond_broadcast(cond);
}

static inline void spw_cond_destroy(spw_cond *cond)
{
    (void)cond;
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
