/* Reads a node's figures straight from their tables, which costs far less than /admin/state. */
#ifndef SIM_FIGURES_H
#define SIM_FIGURES_H

#include "player/cluster.h"
#include "runtime/node.h"

struct cluster_figure {
    size_t resource; /* an index into the config's, or NOT_FOUND for a figure of the node itself */
    const figure *row;
    reason why;  /* for FIGURE_BY_REASON */
    bool is_sum; /* for FIGURE_TIMES: its `seconds` rather than its `count` */
    /* A setting has no row. It is found by its keys in the resource's settings, as last written. */
    json_t *setting_keys, *written;
    struct cluster_figure *next;
};

/* Returns false if the path is neither a figure nor a resource's setting. */
bool figure_locate(const config *settings, const char *const *keys, size_t key_count,
                   cluster_figure *found);
void figure_release(cluster_figure *self);

void figures_read(node *server, const cluster_figure *const *figures, size_t count,
                  state_value *values);

#endif
