#include "sim/timer_wheel.h"

#include "base/macros.h"

#include <stddef.h>
#include <sys/param.h>

/* The bits that the lowest digit lacks. */
enum { MISSING_BITS = 8 };

static loop_timer *timer_of(struct timer_link *link)
{
    return CONTAINER_OF(link, loop_timer, link);
}

void timer_list_init(timer_list *list)
{
    list->next = list->previous = list;
}

void timer_list_append(timer_list *list, loop_timer *timer)
{
    timer->sequence = 1; /* all that matters here is that it counts as running */
    timer->link = (struct timer_link){list, list->previous};
    list->previous->next = &timer->link;
    list->previous = &timer->link;
}

loop_timer *timer_list_first(const timer_list *list)
{
    return list->next == list ? NULL : timer_of(list->next);
}

void timer_unlink(loop_timer *timer)
{
    if (!loop_timer_is_running(timer))
        return;
    timer->sequence = 0;
    timer->link.previous->next = timer->link.next;
    timer->link.next->previous = timer->link.previous;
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
    int highest_difference = 63 - __builtin_clzll((due ^ (uint64_t)wheel->now) | 1);
    int level = (highest_difference + MISSING_BITS) / WHEEL_DIGIT_BITS;
    size_t slot = (due >> MAX(level * WHEEL_DIGIT_BITS - MISSING_BITS, 0)) % WHEEL_SLOTS;
    wheel->used_words[level] |= UINT64_C(1) << slot / 64;
    wheel->used_slots[level][slot / 64] |= UINT64_C(1) << slot % 64;
    timer_list_append(&wheel->slots[level][slot], timer);
}

/* The slot that holds the soonest timer is the first of the lowest level that has any. Its bit is
 * cleared, because the caller empties it. */
static timer_list *take_first_slot(timer_wheel *wheel)
{
    for (size_t level = 0; level < WHEEL_LEVELS; level++) {
        for (uint64_t *words = &wheel->used_words[level]; *words;) {
            int word = __builtin_ctzll(*words);
            uint64_t *bits = &wheel->used_slots[level][word];
            timer_list *slot = &wheel->slots[level][word * 64 + __builtin_ctzll(*bits)];
            bool has_more_due_together = level == 0 && slot->next != slot->previous;
            if (has_more_due_together)
                return slot;
            *bits &= *bits - 1;
            *words &= *words - (*bits == 0);
            if (timer_list_first(slot))
                return slot;
        }
    }
    return NULL;
}

loop_timer *timer_wheel_advance(timer_wheel *wheel)
{
    timer_list *slot = take_first_slot(wheel);
    if (!slot)
        return NULL;
    loop_timer *soonest = timer_of(slot->next);
    bool must_spread = slot->next != slot->previous && slot >= wheel->slots[1];
    for (struct timer_link *other = slot->next; must_spread && other != slot; other = other->next)
        soonest = timer_of(other)->due < soonest->due ? timer_of(other) : soonest;
    timer_unlink(soonest);
    wheel->now = MAX(wheel->now, soonest->due);

    for (loop_timer *other; must_spread && (other = timer_list_first(slot));) {
        timer_unlink(other);
        timer_wheel_add(wheel, other);
    }
    return soonest;
}
