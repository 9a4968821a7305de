/* A config as a whole: from a merged tree to checked settings. */
#include "config/sections.h"

#include <stdlib.h>

static bool read_resources(config *self, const resource_kind *kind, input_error *error)
{
    const char *name;
    json_t *object;
    json_object_foreach (json_object_get(self->tree, kind->section), name, object) {
        if (!declarations_read(&self->resources, kind, name, object, error))
            return false;
    }
    return !kind->check_together || kind->check_together(&self->resources, error);
}

static bool read_sections(config *self, input_error *error)
{
    if (!config_read_server(self, error))
        return false;
    for (const resource_kind *const *kind = resource_kinds; *kind; kind++) {
        if (!read_resources(self, *kind, error))
            return false;
    }
    self->default_dispatcher =
        declarations_find(&self->resources, &dispatcher_kind, DEFAULT_DISPATCHER);
    return config_read_routes(self, error);
}

config *config_from_tree(json_t *tree, json_t *unpatched_tree, input_error *error)
{
    config *self = calloc(1, sizeof *self);
    if (!self) {
        input_out_of_memory(error);
        return NULL;
    }
    self->tree = json_incref(tree);
    self->unpatched_tree = json_incref(unpatched_tree);
    if (read_sections(self, error))
        return self;
    config_free(self);
    return NULL;
}

config *config_without_patches(const config *base, input_error *error)
{
    return config_from_tree(base->unpatched_tree, base->unpatched_tree, error);
}

void config_free(config *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->route_count; i++) {
        work_free(self->routes[i].work);
        work_free(self->routes[i].fallback_work);
    }
    free(self->routes);
    declarations_free(&self->resources);
    json_decref(self->tree);
    json_decref(self->unpatched_tree);
    free(self);
}
