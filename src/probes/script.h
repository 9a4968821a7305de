/* The body of POST /async/script, checked as far as it can be without running it. */
#ifndef PROBES_SCRIPT_H
#define PROBES_SCRIPT_H

#include "config/config.h"

enum { SCRIPT_STEPS_MAX = 2000 };

typedef enum {
    OP_SUBMIT,
    OP_RELEASE,
    OP_FAIL,
    OP_CANCEL,
    OP_RESIZE,
    OP_SHUTDOWN,
    OP_SHUTDOWN_NOW
} script_op;

typedef struct {
    script_op op;
    uint32_t priority;     /* of the task that this step submits */
    uint32_t task;         /* one that an earlier step submits */
    spw_settings settings; /* in force after this step */
} script_step;

typedef struct {
    spw_settings settings;
    script_step *steps;
    uint32_t step_count, submits, most_threads;
} script;

/* Free `steps` whether or not it succeeds. */
bool script_read(json_t *body, script *read, input_error *error);

const char *script_op_name(int value);

#endif
