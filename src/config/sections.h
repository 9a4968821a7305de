/* The readers of a merged tree's parts. Routes come last, because they refer to the rest. */
#ifndef CONFIG_SECTIONS_H
#define CONFIG_SECTIONS_H

#include "config/config.h"

bool config_read_server(config *self, input_error *error);
bool config_read_routes(config *self, input_error *error);

/* Checks a route's key as a layer gives it. */
bool config_check_route_path(const char *path, const key_path *at, input_error *error);

/* The config keeps a reference to each tree, so neither may change afterwards. */
config *config_from_tree(json_t *tree, json_t *unpatched_tree, input_error *error);

#endif
