/*
 * Waiting tasks, kept in one list for each priority, each list in order of arrival. Every
 * operation takes constant time, and the links are in the tasks, so nothing is allocated.
 */
#ifndef SPILLWAY_QUEUE_H
#define SPILLWAY_QUEUE_H

#include "spillway.h"

typedef struct {
    spw_task *first, *last;
} task_list;

typedef struct {
    uint32_t length;
    uint32_t occupied; /* bit N is set while a task of priority N waits */
    uint64_t arrivals; /* numbers the tasks, so that ages compare across lists without a clock */
    task_list by_priority[SPW_PRIORITY_MAX + 1];
} task_queue;

static inline void list_append(task_list *list, spw_task *task)
{
    task->internal.next = NULL;
    task->internal.previous = list->last;
    *(list->last ? &list->last->internal.next : &list->first) = task;
    list->last = task;
}

static inline void list_remove(task_list *list, spw_task *task)
{
    spw_task *next = task->internal.next;
    spw_task *previous = task->internal.previous;
    *(previous ? &previous->internal.next : &list->first) = next;
    *(next ? &next->internal.previous : &list->last) = previous;
}

static inline void queue_add(task_queue *queue, spw_task *task)
{
    task->internal.arrival_number = queue->arrivals++;
    list_append(&queue->by_priority[task->internal.priority], task);
    queue->occupied |= 1U << task->internal.priority;
    queue->length++;
}

static inline void queue_remove(task_queue *queue, spw_task *task)
{
    task_list *list = &queue->by_priority[task->internal.priority];
    list_remove(list, task);
    if (!list->first)
        queue->occupied &= ~(1U << task->internal.priority);
    queue->length--;
}

/* The tasks of the highest priority that is present. The list is empty if the queue is. */
static inline const task_list *queue_highest(const task_queue *queue)
{
    return &queue->by_priority[31 - __builtin_clz(queue->occupied | 1)];
}

/* Likewise for the lowest. */
static inline const task_list *queue_lowest(const task_queue *queue)
{
    return &queue->by_priority[__builtin_ctz(queue->occupied | 1U << SPW_PRIORITY_MAX)];
}

/* The task that has waited longest, whatever its priority, or NULL. */
static inline spw_task *queue_oldest(const task_queue *queue)
{
    spw_task *oldest = NULL;
    for (uint32_t rest = queue->occupied; rest != 0; rest &= rest - 1) {
        spw_task *first = queue->by_priority[__builtin_ctz(rest)].first;
        if (!oldest || first->internal.arrival_number < oldest->internal.arrival_number)
            oldest = first;
    }
    return oldest;
}

/* Visits the tasks oldest first, by consuming a copy of the lists' heads. */
static inline void queue_visit(const task_queue *queue, void (*visit)(spw_task *, void *),
                               void *context)
{
    task_queue rest = *queue;
    for (spw_task *task; (task = queue_oldest(&rest));) {
        rest.by_priority[task->internal.priority].first = task->internal.next;
        if (!task->internal.next)
            rest.occupied &= ~(1U << task->internal.priority);
        visit(task, context);
    }
}

#endif
