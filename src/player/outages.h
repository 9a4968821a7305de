/* The `outage` events: PostgreSQL is down while any of them lasts. They concern no node. */
#ifndef PLAYER_OUTAGES_H
#define PLAYER_OUTAGES_H

#include "player/player.h"

typedef struct {
    player *player;
    loop_timer timer;
    bool is_down;
} outages;

/* Call it when the load starts. */
void outages_start(outages *self, player *owner);

/* Brings the database back, and begins no further outage. It is safe on a zeroed struct. */
void outages_end(outages *self);

#endif
