#include "sim/timer_wheel.h"

#include <stddef.h>
#include <sys/param.h>

void timer_list_init(timer_list *list)
{
    list->next_sibling = list->previous = list;
}

void timer_list_append(timer_list *list, loop_timer *timer)
{
    timer->sequence = 1; /* all that matters here is that it counts as running */
    timer->next_sibling = list;
    timer->previous = list->previous;
    list->previous->next_sibling = timer;
    list->previous = timer;
}

loop_timer *timer_list_first(const timer_list *list)
{
    return list->next_sibling == list ? NULL : list->next_sibling;
}

void timer_unlink(loop_timer *timer)
{
    if (!loop_timer_is_running(timer))
        return;
    timer->sequence = 0;
    timer->previous->next_sibling = timer->next_sibling;
    timer->next_sibling->previous = timer->previous;
}

void timer_wheel_init(timer_wheel *wheel, int64_t now)
{
    wheel->now = now;
    for (size_t level = 0; level < WHEEL_LEVELS; level++) {
        for (size_t slot = 0; slot < WHEEL_SLOTS; slot++)
            timer_list_init(&wheel->slots[level][slot]);
    }
}

void timer_wheel_add(timer_wheel *wheel, loop_timer *timer)
{
    uint64_t due = (uint64_t)MAX(timer->due, wheel->now);
    unsigned highest_difference = 63 - (unsigned)__builtin_clzll((due ^ (uint64_t)wheel->now) | 1);
    unsigned level = highest_difference / WHEEL_DIGIT_BITS;
    unsigned slot = (due >> (level * WHEEL_DIGIT_BITS)) % WHEEL_SLOTS;
    wheel->used_slots[level] |= UINT64_C(1) << slot;
    timer_list_append(&wheel->slots[level][slot], timer);
}

/* The slot that holds the soonest timer is the first of the lowest level that has any. */
static timer_list *first_slot(timer_wheel *wheel)
{
    for (size_t level = 0; level < WHEEL_LEVELS; level++) {
        for (uint64_t *used = &wheel->used_slots[level]; *used; *used &= *used - 1) {
            timer_list *slot = &wheel->slots[level][__builtin_ctzll(*used)];
            if (timer_list_first(slot))
                return slot;
        }
    }
    return NULL;
}

loop_timer *timer_wheel_advance(timer_wheel *wheel)
{
    timer_list *slot = first_slot(wheel);
    if (!slot)
        return NULL;
    loop_timer *soonest = slot->next_sibling;
    bool all_due_together = slot < wheel->slots[1];
    for (loop_timer *other = soonest->next_sibling; other != slot && !all_due_together;
         other = other->next_sibling) {
        if (other->due < soonest->due)
            soonest = other;
    }
    timer_unlink(soonest);
    wheel->now = MAX(wheel->now, soonest->due);

    for (loop_timer *other; !all_due_together && (other = timer_list_first(slot));) {
        timer_unlink(other);
        timer_wheel_add(wheel, other);
    }
    return soonest;
}
