/*
 * What every probe drives: a dispatcher, and tasks that hold its workers until they are released.
 *
 * A task waits for its release only when it runs on one of the dispatcher's own workers, and never
 * on its submitter or a fallback. The probe's lock guards the members marked as guarded, and each
 * change to them wakes the coordinator, the thread that runs the probe. Only the coordinator may
 * call these functions, unless their comment says otherwise.
 */
#ifndef PROBES_HARNESS_H
#define PROBES_HARNESS_H

#include "probes/probe.h"

typedef struct harness harness;
typedef struct harness_task harness_task;
typedef bool harness_work(harness_task *task);

struct harness_task {
    spw_task task;
    harness *harness;
    harness_work *work;
    parker parker;   /* for the task's own waits; a stop interrupts it */
    uint32_t number; /* from 1, in order of submission */
    bool fails;      /* set it before the release */
    bool blocked_its_submitter;
    atomic_bool started, ended;
    bool holding, released; /* guarded */
};

typedef struct {
    uint32_t submitted, started, ended;
    uint32_t holding;                   /* in harness_hold, and not yet released */
    uint32_t in_flight, peak_in_flight; /* in harness_hold */
} harness_counts;

struct harness {
    /* Set these, and zero the rest, before opening it. */
    probe *probe;
    uint32_t capacity; /* the most tasks that exist at once; past it, ended ones are reused */
    void *context;
    void (*on_end)(const harness_task *task); /* optional; on the thread that ended it */
    bool release_when_blocked;                /* release every task if a submitter blocks */

    spw_dispatcher *dispatcher, *fallback;
    bool borrowed;
    harness_task *tasks;
    /* Guarded: */
    harness_counts counts;
    uint32_t next_slot;
    bool all_released;
};

static inline size_t harness_memory(size_t tasks)
{
    return tasks * sizeof(harness_task);
}

/* Call harness_close whether or not these succeed. */
bool harness_open(harness *self, const char *name, spw_settings settings);
bool harness_borrow(harness *self, spw_dispatcher *live);
/* Optional, before harness_open: a private dispatcher for SPW_FALLBACK to divert to. */
bool harness_open_fallback(harness *self, const char *name, spw_settings settings);

/* Cancels what is left, waits for it, and frees the tasks and the threads. */
void harness_close(harness *self);

/* Any thread. harness_submit is harness_prepare, then harness_send. */
harness_task *harness_submit(harness *self, harness_work *work);
harness_task *harness_prepare(harness *self, harness_work *work);
void harness_send(harness_task *task);

/* The usual work, which other work may call: count as in flight, and wait for the release. */
harness_work harness_hold;

void harness_reconfigure(harness *self, const spw_settings *settings);

void harness_release(harness_task *task);
/* Tasks that are submitted later are released too. */
void harness_release_all(harness *self);

harness_counts harness_count(harness *self);

/*
 * Waits until nothing more will happen by itself: every task that the dispatcher calls running is
 * holding, and every task that has ended has had its on_done. Only for a private dispatcher.
 */
spw_snapshot harness_settle(harness *self);

/* These return false if the probe stopped first. */
bool harness_await_end(harness_task *task);
bool harness_await_all(harness *self);

/* Releases every task, lets them all end, and shuts the private dispatcher down. */
spw_snapshot harness_finish(harness *self);

/* New JSON: how and where an ended task ran; a ledger, with `inFlight` and `terminated`. */
json_t *harness_describe_task(const harness_task *task);
json_t *harness_describe_final(const spw_snapshot *last);

/* New JSON: the numbers of the tasks that have ended with this outcome, or ran on their caller. */
json_t *harness_list_ended(const harness *self, spw_outcome outcome);
json_t *harness_list_caller_ran(const harness *self);

#endif
