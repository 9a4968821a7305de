/*
 * The running resources of one node. Each config that is applied has a generation, which counts up
 * from 1. A resource that the newest config leaves out stays while work from an older generation
 * can still reach it. If a later reload adds it again meanwhile, it keeps its running tasks.
 *
 * All of this is for the loop's thread.
 */
#ifndef RESOURCES_REGISTRY_H
#define RESOURCES_REGISTRY_H

#include "resources/resource.h"

typedef LIST_HEAD(registry, resource) registry;

/*
 * Finds or starts a resource for each declaration, puts it in `resources` at the same index, and
 * gives it its settings. Returns 0, or an errno value having changed no resource's behaviour.
 * With `afresh` it finds none, and the caller must then cancel those of earlier generations.
 */
int registry_apply(registry *self, const declaration_list *declared, resource **resources,
                   uint64_t generation, bool afresh);

/* Frees the resources that no generation from `oldest` on has, waiting up to `patience` for each.
 * Returns whether all of those are gone. */
bool registry_collect(registry *self, uint64_t oldest, int64_t patience);

/* Cancels the work of the resources that no generation from this one on has, and retires them. */
void registry_cancel_before(registry *self, uint64_t generation);

#endif
