#include "player/series.h"

#include "player/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void series_init(series *self, const planned_state *wanted, const char *path, size_t node_count)
{
    *self = (series){.wanted = wanted, .path = path, .is_setting = strstr(path, ".settings.")};
    if (!wanted->counter)
        return;
    self->previous = allocate(node_count, sizeof *self->previous);
    for (size_t i = 0; i < node_count; i++)
        self->previous[i] = NAN;
}

static void forget_answers(series *self)
{
    while (self->different_count > 0)
        json_decref(self->different[--self->different_count].value);
    self->answers = 0;
    self->sum = 0;
}

void series_release(series *self)
{
    forget_answers(self);
    free(self->different);
    free(self->previous);
    json_decref(self->last);
    json_decref(self->values);
}

static bool is_same(const json_t *known, const state_value *value)
{
    if (value->type == STATE_NUMBER)
        return json_is_number(known) && json_number_value(known) == value->number;
    return json_is_string(known) && strcmp(json_string_value(known), value->text) == 0;
}

static void note_answer(series *self, size_t node, const state_value *value)
{
    if (!self->different)
        self->different = allocate(MOST_DIFFERENT_ANSWERS, sizeof *self->different);
    for (size_t i = 0; i < self->different_count; i++) {
        if (is_same(self->different[i].value, value)) {
            if (node < self->different[i].node)
                self->different[i].node = node;
            return;
        }
    }
    if (self->different_count < MOST_DIFFERENT_ANSWERS)
        self->different[self->different_count++] = (struct different_answer){
            node, value->type == STATE_NUMBER ? json_plain_number(value->number)
                                              : json_string(value->text)};
}

/* A counter that falls was restarted or reset without our knowing, and counts from zero. */
static void add_growth(series *self, size_t node, double count)
{
    double before = isnan(self->previous[node]) ? count : self->previous[node];
    self->growth += count >= before ? count - before : count;
    self->previous[node] = count;
}

void series_add_answer(series *self, size_t node, const state_value *value)
{
    if (value->type == STATE_ABSENT)
        return;
    bool is_number = value->type == STATE_NUMBER;
    if (self->wanted->counter) {
        if (is_number) {
            self->answers++;
            add_growth(self, node, value->number);
        }
    } else if (self->wanted->count_of) {
        self->answers++;
        self->sum += !is_number && strcmp(value->text, self->wanted->count_of) == 0;
    } else if (is_number && !self->is_setting) {
        self->answers++;
        self->sum += value->number;
    } else {
        note_answer(self, node, value);
    }
}

void series_node_restarted(series *self, size_t node)
{
    if (self->previous)
        self->previous[node] = 0;
}

static int compare_nodes(const void *left, const void *right)
{
    const struct different_answer *a = left, *b = right;
    return (a->node > b->node) - (a->node < b->node);
}

/* Such as "open, closed", or "null, 12" where only some nodes have a number. */
static json_t *list_answers(series *self)
{
    if (self->answers)
        note_answer(self, SIZE_MAX, &(state_value){STATE_NUMBER, .number = self->sum});
    if (self->different_count == 1)
        return json_incref(self->different[0].value);
    qsort(self->different, self->different_count, sizeof *self->different, compare_nodes);
    json_t *list = json_string("");
    for (size_t i = 0; i < self->different_count; i++) {
        const json_t *value = self->different[i].value;
        const char *before = json_string_value(list), *comma = i ? ", " : "";
        json_t *longer = json_is_string(value)
                             ? json_sprintf("%s%s%s", before, comma, json_string_value(value))
                             : json_sprintf("%s%s%.15g", before, comma, json_number_value(value));
        json_decref(list);
        list = longer;
    }
    return list;
}

static json_t *value_of_reading(series *self)
{
    if (self->different_count)
        return list_answers(self);
    if (self->wanted->counter && (self->answers || json_is_number(self->last)))
        return json_plain_number(self->growth);
    return self->answers ? json_plain_number(self->sum) : json_null();
}

void series_end_reading(series *self)
{
    json_t *value = value_of_reading(self);
    forget_answers(self);
    if (self->last && json_equal(value, self->last)) {
        json_decref(value);
    } else {
        if (self->last && !self->values) {
            self->values = json_array();
            for (size_t i = 0; i < self->length; i++)
                json_array_append(self->values, self->last);
        }
        json_decref(self->last);
        self->last = value;
    }
    if (self->values)
        json_array_append(self->values, self->last);
    self->length++;
}

json_t *series_report(const series *self, size_t service)
{
    return json_pack("{so so ss sO?}", "state", json_count(self->wanted->index), "service",
                     json_count(service), "path", self->path, self->values ? "values" : "constant",
                     self->values ? self->values : self->last);
}
