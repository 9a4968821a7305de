/*
 * A process's cores, shared equally among its threads that have CPU work (processor sharing). With
 * n such threads on c cores, each advances at min(1, c / n) of full speed.
 *
 * All of them advance alike, so one number, `progress`, says how much work a thread that had been
 * there from the start would have done. A job ends when that has grown by the job's duration. The
 * order in which jobs end therefore never changes, and a heap keeps it.
 */
#ifndef SIM_CORES_H
#define SIM_CORES_H

#include "loop/timer_heap.h"

typedef struct {
    double count; /* 0 for as many as there are jobs */
    uint32_t job_count;
    int64_t progress;
    int64_t progress_at; /* the process's running time when `progress` was worked out */
    timer_heap jobs;     /* by the progress at which each ends */
    loop_timer next_end;
} core_set;

void cores_init(core_set *self, double count);

#endif
