/*
 * Decides what runs next, and keeps the clock. Code takes no virtual time: the clock moves only
 * when nothing is left to do at this instant.
 *
 * The order is fibers that are ready, then messages, then timers, each first come, first served.
 * Nothing in it depends on an address or on the real time, so a run can be repeated exactly.
 */
#ifndef SIM_SCHEDULER_H
#define SIM_SCHEDULER_H

#include "sim/process.h"

/* The process whose code is running. New loops and threads belong to it. */
extern process *current_process;

void scheduler_init(process *first);

/* A step delivers one message or fires one timer, and runs the fibers that this wakes. Returns
 * false, perhaps after fewer steps, if nothing will ever happen again. */
bool scheduler_run(unsigned steps);

/* Queues a fiber's resumption, ahead of all other messages. */
void scheduler_make_ready(process *owner, loop_message *resumption);

/* Runs fibers until all of them wait. */
void scheduler_run_fibers(void);

#endif
