/* The real clock, waits and threads. */
#include "system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { KERNEL_NAME_MAX = SPW_KERNEL_NAME_SIZE - 1, BACKOFF_NAPS = 4 };

_Thread_local void *spw_thread_local_pointer;

int64_t spw_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SPW_SECOND + now.tv_nsec;
}

static struct timespec to_timespec(int64_t time)
{
    if (time < 0) /* The kernel would call it invalid rather than past. */
        time = 0;
    return (struct timespec){.tv_sec = time / SPW_SECOND, .tv_nsec = time % SPW_SECOND};
}

bool spw_futex_wait(uint32_t *word, uint32_t expected, int64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    long status = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                          deadline == SPW_FOREVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    return status == 0 || errno != ETIMEDOUT;
}

void spw_futex_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool spw_cond_wait(spw_cond *cond, spw_mutex *mutex, int64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}

bool spw_address_space_is_below(unsigned parts)
{
    struct rlimit cap;
    if (getrlimit(RLIMIT_AS, &cap) != 0 || cap.rlim_cur == RLIM_INFINITY)
        return false;
    char pages[32] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool was_read = read(fd, pages, sizeof pages - 1) > 0;
    close(fd);
    rlim_t used = strtoull(pages, NULL, 10) * (rlim_t)getpagesize();
    return was_read && used + cap.rlim_cur / parts > cap.rlim_cur;
}

int spw_thread_start(spw_thread *thread, size_t stack_size, void *(*main)(void *), void *argument)
{
    /* Stacks must not take the last of the address space, or malloc would fail everywhere. */
    if (spw_address_space_is_below(16))
        return EAGAIN;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size != 0)
        pthread_attr_setstacksize(&attributes, stack_size);

    /* Signals are the application's business. Faults stay open so that crash handlers run. */
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int error = pthread_create(thread, &attributes, main, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);

    pthread_attr_destroy(&attributes);
    return error;
}

void spw_thread_join(spw_thread thread)
{
    pthread_join(thread, NULL);
}

spw_thread spw_thread_self(void)
{
    return pthread_self();
}

int spw_thread_id(void)
{
    return gettid();
}

void spw_thread_get_kernel_name(char name[SPW_KERNEL_NAME_SIZE])
{
    prctl(PR_GET_NAME, name);
}

void spw_thread_set_kernel_name(const char *name, const char *suffix)
{
    char shortened[SPW_KERNEL_NAME_SIZE];
    int room = KERNEL_NAME_MAX - (int)strnlen(suffix, KERNEL_NAME_MAX);
    snprintf(shortened, sizeof shortened, "%.*s%s", room, name, suffix);
    prctl(PR_SET_NAME, shortened);
}

/* The kernel's timer slack makes this about 50 microseconds. */
void spw_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
}

/*
 * A thread that sleeps on a mutex makes its holder
 * pay a system call at each unlock, and one that spins drags the cache lines from core to core.
 * A short nap does neither, and is about as long as a wake-up takes.
 */
void spw_mutex_lock_with_backoff(spw_mutex *mutex)
{
    for (int naps = 0; naps < BACKOFF_NAPS; naps++) {
        if (pthread_mutex_trylock(mutex) == 0)
            return;
        spw_nap();
    }
    pthread_mutex_lock(mutex);
}
