/*
 * One node as Kubernetes sees it: a process that is checked, stopped and started again.
 *
 *     UP --exits--> DOWN --start event--+
 *      |                                v
 *      +--exits, under `restart`--> WAITING --back-off, startup--> LAUNCHING --listens--> UP
 *
 * A server that the user named is a pod that is always up.
 */
#ifndef PLAYER_POD_H
#define PLAYER_POD_H

#include "player/call.h"
#include "player/player.h"

typedef enum { POD_UP, POD_DOWN, POD_WAITING, POD_LAUNCHING } pod_phase;

typedef struct pod {
    player *player;
    node_id id;
    const planned_service *service;
    const char *name, *address;
    transport *transport;

    pod_phase phase;
    bool paused;
    bool ending;     /* it is up, but has been sent SIGTERM or SIGKILL */
    bool stays_down; /* a start event will bring it back, so the kubelet does not */
    uint32_t lives;  /* how many times it has listened again */
    loop_timer start_timer, kill_timer, resume_timer;

    /* The kubelet's view. */
    loop_timer check_timer;
    call check;
    bool check_is_overdue, killed_by_check;
    uint32_t failed_checks;
    int64_t backoff, restarted_at, down_since;
    const char *restart_cause; /* NULL if the coming start is an event's */
} pod;

static inline bool pod_answers(const pod *self)
{
    return self->phase == POD_UP && !self->paused;
}

void pod_init(pod *self, player *owner, node_id id);

/* Starts the liveness checks, if its service has `restart`. */
void pod_supervise(pod *self);
/* Once the load is over, this ends the checks, the restarts, and any pause or startup. */
void pod_leave_alone(pod *self);

/* SIGTERM or SIGKILL, in any phase but LAUNCHING. */
void pod_stop(pod *self, int signal_number, bool stays_down);
/* For a pod that is DOWN. */
void pod_start(pod *self);
/* `until` may be SPW_FOREVER. Pauses that overlap end with the last. */
void pod_pause(pod *self, int64_t until);

void pod_listens(pod *self);
void pod_exited(pod *self, int status);

/* Stops its timers and its call. */
void pod_cancel(pod *self);

#endif
