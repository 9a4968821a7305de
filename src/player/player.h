/*
 * Plays a plan on one loop, on either clock, and writes its lines to standard output. README.md
 * describes the plan and the lines.
 *
 * A program loads the plan, brings up its cluster, calls player_start, and runs the loop until
 * player_has_ended. It then exits with player_finish's status. player_fail ends it at any time.
 */
#ifndef PLAYER_PLAYER_H
#define PLAYER_PLAYER_H

#include "loop/loop.h"
#include "player/cluster.h"
#include "player/output.h"

#include <jansson.h>

typedef struct player player;

/* Ends the program with an error line if the file is not JSON. */
json_t *player_load_plan(const char *path);

/* `token` is the nodes' admin token, or NULL. `on_end` may be NULL; it is called once, on the loop,
 * when the result has been written. The plan must outlive the player. */
player *player_start(json_t *document, event_loop *loop, cluster *nodes, const char *token,
                     void (*on_end)(cluster *nodes));

bool player_has_ended(const player *self);

/* Frees the player, and returns the program's exit status. */
int player_finish(player *self);

/* The cluster's news. `status` is as a shell shows it: 137 for SIGKILL. */
void player_node_listens(player *self, node_id which);
void player_node_exited(player *self, node_id which, int status);
/* Optional: the node has drained, and this is the last chance to read its figures. */
void player_node_will_exit(player *self, node_id which);

/* Ends the run now, with a result that has `stoppedEarly` and this warning. The requests still open
 * count as timed out. */
void player_stop_early(player *self, const char *warning);

/* Writes the result of `--survey`, which needs no loop and no nodes. */
void player_survey(json_t *document);

#endif
