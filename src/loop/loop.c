#include "loop/loop.h"

#include "base/macros.h"
#include "system/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/time_types.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EVENTS_PER_TURN = 256 };

struct event_loop {
    _Atomic(pthread_t) owner;
    int epoll_fd, wake_fd;
    _Atomic(loop_message *) inbox; /* newest first */
    atomic_bool asleep;            /* posting needs a system call only while this is set */
    atomic_uint posters;           /* threads inside loop_post */
    timer_heap timers;
    bool waits_in_milliseconds; /* the kernel has no epoll_pwait2 */

    struct epoll_event events[EVENTS_PER_TURN];
    int next_event, event_count; /* of the current turn */

    pthread_t own_thread;
    loop_message stop_request;
    bool stopping;
};

event_loop *loop_create(void)
{
    event_loop *loop = calloc(1, sizeof *loop);
    if (!loop)
        return NULL;
    loop->owner = pthread_self();
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* Edge-triggered, so that the counter never needs reading. */
    if (loop_watch_start(loop, loop->wake_fd, EPOLLIN | EPOLLET, NULL))
        return loop;
    loop_destroy(loop);
    return NULL;
}

void loop_destroy(event_loop *loop)
{
    if (!loop)
        return;
    /* A message can be delivered, and end the last work, before its poster has returned. */
    while (loop->posters > 0)
        sched_yield();
    close(loop->wake_fd);
    close(loop->epoll_fd);
    free(loop);
}

bool loop_is_current(const event_loop *loop)
{
    return pthread_equal(loop->owner, pthread_self());
}

bool loop_watch_start(event_loop *loop, int fd, uint32_t events, loop_watch *watch)
{
    if (watch)
        watch->fd = fd;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

bool loop_watch_change(event_loop *loop, loop_watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_MOD, watch->fd, &event) == 0;
}

void loop_watch_stop(event_loop *loop, loop_watch *watch)
{
    epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    for (int i = loop->next_event; i < loop->event_count; i++) {
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
    }
}

static void call_ready_watches(event_loop *loop)
{
    for (loop->next_event = 0; loop->next_event < loop->event_count;) {
        const struct epoll_event *event = &loop->events[loop->next_event++];
        loop_watch *watch = event->data.ptr;
        if (watch) {
            watch->fired = event->events;
            watch->on_ready(watch);
        }
    }
}

void loop_timer_start(event_loop *loop, loop_timer *timer, int64_t due)
{
    timer_heap_add(&loop->timers, timer, due);
}

void loop_timer_stop(event_loop *loop, loop_timer *timer)
{
    timer_heap_remove(&loop->timers, timer);
}

/* A timer that another timer starts waits for the next turn, so timers cannot starve the rest. */
static void fire_due_timers(event_loop *loop)
{
    int64_t now = spw_now();
    uint64_t last_sequence = loop->timers.last_sequence;
    loop_timer *timer;
    while ((timer = loop->timers.first) && timer->due <= now && timer->sequence <= last_sequence) {
        timer_heap_remove(&loop->timers, timer);
        timer->on_due(timer);
    }
}

void loop_post(event_loop *loop, loop_message *message)
{
    loop->posters++;
    message->next = loop->inbox;
    while (!atomic_compare_exchange_weak(&loop->inbox, &message->next, message)) {
    }
    if (loop->asleep && atomic_exchange(&loop->asleep, false))
        eventfd_write(loop->wake_fd, 1);
    loop->posters--;
}

static void deliver_messages(event_loop *loop)
{
    loop_message *oldest = NULL;
    for (loop_message *newest = atomic_exchange(&loop->inbox, NULL), *next; newest; newest = next) {
        next = newest->next;
        newest->next = oldest;
        oldest = newest;
    }
    for (loop_message *next; oldest; oldest = next) {
        next = oldest->next;
        oldest->on_delivery(oldest);
    }
}

/* epoll_pwait2 came with Linux 5.11. Without it a wait is rounded up to whole milliseconds. */
static int wait_for_events(event_loop *loop, int64_t timeout)
{
    timeout = MIN(timeout, INT_MAX * SPW_MILLISECOND);
#ifdef SYS_epoll_pwait2
    if (!loop->waits_in_milliseconds) {
        struct __kernel_timespec limit = {timeout / SPW_SECOND, timeout % SPW_SECOND};
        long count = syscall(SYS_epoll_pwait2, loop->epoll_fd, loop->events, EVENTS_PER_TURN,
                             &limit, NULL, 0);
        if (count >= 0 || errno == EINTR)
            return (int)count;
        loop->waits_in_milliseconds = true;
    }
#endif
    return epoll_wait(loop->epoll_fd, loop->events, EVENTS_PER_TURN,
                      (int)howmany(timeout, SPW_MILLISECOND));
}

void loop_turn(event_loop *loop, int64_t timeout)
{
    if (timeout > 0 && loop->timers.first) {
        int64_t until_due = loop->timers.first->due - spw_now();
        timeout = MIN(timeout, until_due);
    }
    loop->asleep = timeout > 0;
    loop->event_count = wait_for_events(loop, loop->inbox ? 0 : MAX(0, timeout));
    loop->asleep = false;

    call_ready_watches(loop);
    deliver_messages(loop);
    fire_due_timers(loop);
}

static void *turn_until_stopped(void *argument)
{
    event_loop *loop = argument;
    loop->owner = pthread_self();
    while (!loop->stopping)
        loop_turn(loop, SPW_FOREVER);
    return NULL;
}

int loop_start_thread(event_loop *loop, const char *name)
{
    loop->stopping = false;
    int error = pthread_create(&loop->own_thread, NULL, turn_until_stopped, loop);
    if (!error) {
        loop->owner = loop->own_thread;
        pthread_setname_np(loop->own_thread, name);
    }
    return error;
}

static void on_stop_request(loop_message *message)
{
    CONTAINER_OF(message, event_loop, stop_request)->stopping = true;
}

void loop_stop_thread(event_loop *loop)
{
    loop->stop_request.on_delivery = on_stop_request;
    loop_post(loop, &loop->stop_request);
    pthread_join(loop->own_thread, NULL);
    loop->owner = pthread_self();
}
