/* A dependency as a resource: its settings and its figures. client/dependency.h makes the calls. */
#ifndef RESOURCES_DEPENDENCY_H
#define RESOURCES_DEPENDENCY_H

#include "client/dependency.h"
#include "resources/resource.h"

extern const resource_kind dependency_kind;

typedef struct {
    dependency_settings settings;
    const char *url; /* NULL for a stand-in */
} dependency_config;

/* Any thread. */
dependency *as_dependency(resource *self);

#endif
