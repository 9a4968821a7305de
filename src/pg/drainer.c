#include "pg/drainer.h"

#include "system/clock.h"

#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 10000, STACK_SIZE = 256 * 1024 };

/* The lock, a leaf, guards these two and each socket's `listed` and `link`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, draining_socket) sockets;
static bool thread_is_running;

drain_result drain_once(const draining_socket *socket)
{
    char unwanted[32768];
    ssize_t count = recv(socket->fd, unwanted, sizeof unwanted, 0);
    if (count == 0 || (count < 0 && errno != EAGAIN) || spw_now() >= socket->give_up_at)
        return DRAIN_FINISHED;
    return count > 0 ? DRAIN_GOT_DATA : DRAIN_EMPTY;
}

static void unlist(draining_socket *socket)
{
    if (socket->listed)
        LIST_REMOVE(socket, link);
    socket->listed = false;
}

/* Returns whether any socket had data. */
static bool drain_each(void)
{
    bool got_data = false;
    for (draining_socket *socket = LIST_FIRST(&sockets), *next; socket; socket = next) {
        next = LIST_NEXT(socket, link);
        drain_result result = drain_once(socket);
        got_data |= result == DRAIN_GOT_DATA;
        if (result == DRAIN_FINISHED)
            unlist(socket);
    }
    return got_data;
}

static void *drain_until_none_is_left(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "pg-drainer");
    pthread_mutex_lock(&lock);
    while (!LIST_EMPTY(&sockets)) {
        bool got_data = drain_each();
        pthread_mutex_unlock(&lock);
        usleep(got_data ? 1 : PAUSE_MICROSECONDS); /* even a busy drainer lets others lock */
        pthread_mutex_lock(&lock);
    }
    thread_is_running = false;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool start_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, drain_until_none_is_left, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

/* If no thread will start, the socket waits for the next call or for its slot's next borrower. */
void drainer_add(draining_socket *socket)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&sockets, socket, link);
    socket->listed = true;
    thread_is_running = thread_is_running || start_thread();
    pthread_mutex_unlock(&lock);
}

void drainer_remove(draining_socket *socket)
{
    pthread_mutex_lock(&lock);
    unlist(socket);
    pthread_mutex_unlock(&lock);
}
