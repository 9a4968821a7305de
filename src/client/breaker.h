/*
 * A count-based circuit breaker that decides as Resilience4j 2.2 does. It has no lock and no clock.
 *
 *     closed --a rate reaches its threshold--> open --a call asks after open_for--> half-open
 *        ^                                      ^                                     |  |
 *        |                                      +--a rate reaches its threshold-------+  |
 *        +--enough calls have ended, and both rates are below their thresholds-----------+
 *
 * A call counts in the state in which it ends, whichever state admitted it.
 */
#ifndef CLIENT_BREAKER_H
#define CLIENT_BREAKER_H

#include "base/schema.h"

enum { BREAKER_WINDOW_MAX = 10000 };

/* Zeroed settings mean that there is no breaker. */
typedef struct {
    double failure_rate, slow_call_rate;
    uint32_t window, minimum_calls, half_open_calls;
    int64_t open_for, slow_call;
} breaker_settings;

extern const field breaker_schema[];

bool breaker_settings_equal(const breaker_settings *a, const breaker_settings *b);

typedef enum { BREAKER_CLOSED, BREAKER_OPEN, BREAKER_HALF_OPEN } breaker_state;

/* NULL past the last state. */
const char *breaker_state_name(int state);

typedef struct {
    breaker_settings settings;
    breaker_state state;
    int64_t open_until;
    uint32_t trials_left; /* while half-open */

    /* The latest calls to end in this state, in a ring, and how many of them there are. */
    uint32_t next, calls, failures, slow_calls;
    struct breaker_call {
        bool failed : 1, slow : 1;
    } ring[BREAKER_WINDOW_MAX];
} breaker;

/* Makes it closed, with no calls remembered. */
void breaker_init(breaker *self, const breaker_settings *settings);

/* Each call that is admitted must later be either recorded or abandoned. */
bool breaker_admit(breaker *self, int64_t now);
void breaker_record(breaker *self, bool failed, int64_t duration, int64_t now);
/* For a call that was cancelled, and so says nothing of the dependency. */
void breaker_abandon(breaker *self);

#endif
