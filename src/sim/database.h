/* The model of PostgreSQL: one server that every pool of every node shares. */
#ifndef SIM_DATABASE_H
#define SIM_DATABASE_H

#include "loop/loop.h"

/* Its timers run on `loop`, which must never be paused. */
void database_start(event_loop *loop, uint32_t max_connections);

/* Stopping it ends every session at once, and it refuses new ones until it runs again. */
void database_run(bool runs);

/* The sessions that clients have open. */
uint32_t database_open_sessions(void);

#endif
