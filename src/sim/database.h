/* The model of PostgreSQL: one server that every pool of every node shares. */
#ifndef SIM_DATABASE_H
#define SIM_DATABASE_H

#include "loop/loop.h"

/* Its timers run on `loop`, which must never be paused. */
void database_start(event_loop *loop, uint32_t max_connections);

/* The sessions that clients have open. */
uint32_t database_open_sessions(void);

#endif
