/*
 * The model of a load balancer. balancer.c forwards, retries and times out. haproxy.c and nginx.c
 * hold what differs between the two: how a node is chosen, and how one is taken out of use.
 */
#ifndef SIM_BALANCER_H
#define SIM_BALANCER_H

#include "sim/network.h"

typedef struct balancer balancer;

/* The ways in which a try can fail. */
typedef enum {
    TRY_REFUSED,
    TRY_CONNECT_TIMEOUT,
    TRY_RESET,
    TRY_REPLY_TIMEOUT,
    TRY_503,
    TRY_NO_NODE,
    TRY_FAILURE_COUNT
} try_failure;

/* A node, as the balancer sees it. */
typedef struct {
    balancer *owner;
    port *port;

    /* HAProxy's: */
    bool up;
    uint32_t streak; /* checks in a row that have disagreed with `up` */
    http_exchange *check;
    loop_timer check_timer;

    /* nginx's, under its own names. The times are whole seconds. */
    int current_weight, effective_weight;
    uint32_t fails;
    int64_t accessed, checked;
    loop_timer place; /* in `richest_first`; it never fires */
} backend;

typedef struct {
    const char *name;
    /* The status of the reply that the balancer makes up when a request's last try fails so. */
    unsigned status[TRY_FAILURE_COUNT];
    /* After a reset that no retry mends, it closes a kept-alive client's connection silently. */
    bool passes_on_resets;
    void (*start)(balancer *self);
    /* `previous` is the node of the last try, or NULL. Returns NULL if no node is in use. */
    backend *(*choose)(balancer *self, backend *previous);
    /* The rest are optional. */
    void (*on_try_ended)(backend *tried, bool failed);
    int64_t (*pause_before_reconnecting)(const balancer *self);
} balancer_kind;

extern const balancer_kind haproxy_kind, nginx_kind;

struct balancer {
    const balancer_kind *kind;
    process *loop;
    backend *backends;
    size_t backend_count;
    size_t up_count, next_turn; /* HAProxy's */
    timer_heap richest_first;   /* nginx's */
    struct forward *spares;

    /* From the plan: see README.md. */
    uint32_t tries;
    bool retry_on[TRY_FAILURE_COUNT];
    int64_t retry_within, connect_timeout, reply_timeout;
    json_t *never_resent;
    struct {
        const char *path;
        int64_t interval, timeout;
        uint32_t fall, rise;
    } check;
    uint32_t max_fails;
    int64_t fail_timeout;
};

/* Listens at `front`, in the current process. `settings` must outlive it. */
balancer *balancer_start(json_t *settings, port *front, port *const *nodes, size_t node_count);

/* Ends the health checks. Requests that are open still get their replies. */
void balancer_stop(balancer *self);
/* No request may be open. */
void balancer_destroy(balancer *self);

#endif
