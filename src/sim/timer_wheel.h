/*
 * The simulation's timers, in order of their time, and equal times in the order of adding.
 *
 * Most timers are timeouts that are stopped long before they are due. In a hierarchical wheel those
 * cost two list operations, however many timers there are. Time is written in digits of six bits.
 * A timer's level is the highest digit in which its time differs from the wheel's, and its slot is
 * that digit. It moves to a lower level only when the wheel's time reaches its slot.
 */
#ifndef SIM_TIMER_WHEEL_H
#define SIM_TIMER_WHEEL_H

#include "loop/timer_heap.h"

enum { WHEEL_DIGIT_BITS = 6, WHEEL_SLOTS = 1 << WHEEL_DIGIT_BITS, WHEEL_LEVELS = 11 };

/* The head of a circular list, through the timers' `next_sibling` and `previous`. */
typedef loop_timer timer_list;

typedef struct {
    int64_t now;
    uint64_t used_slots[WHEEL_LEVELS]; /* a bit may stay set after its slot has emptied */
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
