/* Reads the config files again off the loop, and applies them on it. A bad one changes nothing. */
#ifndef RUNTIME_RELOADER_H
#define RUNTIME_RELOADER_H

#include "runtime/node.h"

typedef struct reloader reloader;

/*
 * Borrows the file names. Create it before the files are first read, so that no change is missed.
 * Returns NULL when out of memory.
 */
reloader *reloader_create(node *target, const config_source *source);

/* Reloads whenever a file has changed and then stayed the same for a moment. */
void reloader_watch(reloader *self);

void reloader_request(reloader *self);

/* Call after node_stop has returned true. */
void reloader_destroy(reloader *self);

void reloader_log_warnings(const config *loaded);

#endif
