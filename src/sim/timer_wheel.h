/*
 * The simulation's timers, in order of their time, and equal times in the order of adding.
 *
 * Most timers are timeouts that are stopped long before they are due. In a hierarchical wheel those
 * cost two list operations, however many timers there are. Time is written in digits of 12 bits.
 * A timer's level is the highest digit in which its time differs from the wheel's, and its slot is
 * that digit. It moves to a lower level only when the wheel's time reaches its slot.
 *
 * The lowest digit has only 4 bits. That gives the third level slots of 66 microseconds that span
 * 268 milliseconds, so most timers that do fire are alone in their slot and never move.
 */
#ifndef SIM_TIMER_WHEEL_H
#define SIM_TIMER_WHEEL_H

#include "loop/timer_heap.h"

enum { WHEEL_DIGIT_BITS = 12, WHEEL_SLOTS = 1 << WHEEL_DIGIT_BITS, WHEEL_LEVELS = 6 };

/* The head of a circular list. */
typedef struct timer_link timer_list;

typedef struct {
    int64_t now;
    /* A bit for each slot, and one for each word of those. It may stay set once a slot is empty. */
    uint64_t used_words[WHEEL_LEVELS];
    uint64_t used_slots[WHEEL_LEVELS][WHEEL_SLOTS / 64];
    timer_list slots[WHEEL_LEVELS][WHEEL_SLOTS];
} timer_wheel;

void timer_list_init(timer_list *list);
void timer_list_append(timer_list *list, loop_timer *timer);
/* NULL if it is empty. */
loop_timer *timer_list_first(const timer_list *list);
/* Takes a timer out of whichever list or wheel has it, if any does. */
void timer_unlink(loop_timer *timer);

void timer_wheel_init(timer_wheel *wheel, int64_t now);

/* The timer must be in no list. A time in the past counts as the present. */
void timer_wheel_add(timer_wheel *wheel, loop_timer *timer);

/* Removes the soonest timer and moves `now` up to it. Returns NULL if there is none. */
loop_timer *timer_wheel_advance(timer_wheel *wheel);

#endif
