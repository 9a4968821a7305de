#include "loop/timer_heap.h"

#include <stddef.h>

static bool is_sooner(const loop_timer *a, const loop_timer *b)
{
    return a->due != b->due ? a->due < b->due : a->sequence < b->sequence;
}

/* Joins two trees, either of which may be empty. A root's own sibling links mean nothing. */
static loop_timer *meld(loop_timer *a, loop_timer *b)
{
    if (!a || !b)
        return a ? a : b;
    loop_timer *parent = is_sooner(a, b) ? a : b;
    loop_timer *child = parent == a ? b : a;
    child->previous = parent;
    child->next_sibling = parent->first_child;
    if (child->next_sibling)
        child->next_sibling->previous = child;
    parent->first_child = child;
    return parent;
}

/* Joins the siblings in pairs, and then the pairs from last to first, which keeps trees shallow. */
static loop_timer *meld_siblings(loop_timer *sibling)
{
    loop_timer *pairs = NULL;
    while (sibling) {
        loop_timer *partner = sibling->next_sibling;
        loop_timer *rest = partner ? partner->next_sibling : NULL;
        loop_timer *pair = meld(sibling, partner);
        pair->next_sibling = pairs;
        pairs = pair;
        sibling = rest;
    }
    loop_timer *root = NULL;
    while (pairs) {
        loop_timer *rest = pairs->next_sibling;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void timer_heap_add(timer_heap *heap, loop_timer *timer, int64_t due)
{
    timer_heap_remove(heap, timer);
    timer->due = due;
    timer->sequence = ++heap->last_sequence;
    timer->first_child = NULL;
    heap->first = meld(heap->first, timer);
}

void timer_heap_remove(timer_heap *heap, loop_timer *timer)
{
    if (!loop_timer_is_running(timer))
        return;
    timer->sequence = 0;
    loop_timer *children = meld_siblings(timer->first_child);
    if (timer == heap->first) {
        heap->first = children;
        return;
    }
    if (timer->previous->first_child == timer)
        timer->previous->first_child = timer->next_sibling;
    else
        timer->previous->next_sibling = timer->next_sibling;
    if (timer->next_sibling)
        timer->next_sibling->previous = timer->previous;
    heap->first = meld(heap->first, children);
}
