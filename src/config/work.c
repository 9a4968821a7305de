/* Lists of steps, and the distributions that their times are drawn from. */
#include "config/sections.h"

#include "base/duration.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS_MAX = 1000, NESTING_MAX = 8, SQL_MAX = 65536 };

static bool read_time(json_t *value, distribution *time, const key_path *at, input_error *error)
{
    return schema_read_value(&(field){"", .type = FIELD_TIME}, value, time, at, error);
}

typedef struct {
    json_t *kinds[STEP_HOLD];
    const char *pool;
} step_source;

/* In the order of step_kind. */
#define KIND(kind) FIELD_JSON, .offset = offsetof(step_source, kinds[kind])
static const field step_schema[] = {
    {"cpu", KIND(STEP_CPU)},
    {"sleep", KIND(STEP_SLEEP)},
    {"pgSleep", KIND(STEP_PG_SLEEP)},
    {"sql", KIND(STEP_SQL)},
    {"withConnection", KIND(STEP_WITH_CONNECTION)},
    {"call", KIND(STEP_CALL)},
    {"submit", KIND(STEP_SUBMIT)},
    {"pool", FIELD_TEXT, offsetof(step_source, pool), .max = SPW_NAME_MAX},
    {0},
};

/* A step with steps inside it. */
typedef struct {
    const char *target;
    json_t *work;
} block_source;

static const field connection_schema[] = {
    {"pool", FIELD_TEXT, offsetof(block_source, target), .max = SPW_NAME_MAX},
    {"work", FIELD_JSON, .offset = offsetof(block_source, work)},
    {0},
};

static const field task_schema[] = {
    {"dispatcher", FIELD_TEXT, offsetof(block_source, target), .max = SPW_NAME_MAX,
     .required = true},
    {"work", FIELD_JSON, .offset = offsetof(block_source, work)},
    {0},
};

typedef struct {
    const config *config;
    const char *pool; /* for steps that name none: the enclosing withConnection's, or main */
    int depth;
    input_error *error;
} work_scope;

// NOLINTBEGIN(misc-no-recursion): bounded by NESTING_MAX

static bool read_steps(work_scope scope, json_t *list, step_list *work, const key_path *at);

static bool read_block(work_scope scope, json_t *object, step *block, const key_path *at)
{
    block_source source = {.target = scope.pool};
    bool ok;
    if (block->kind == STEP_WITH_CONNECTION) {
        ok = schema_read(connection_schema, object, &source, at, scope.error) &&
             config_refer_to_pool(scope.config, source.target, &block->target, AT_KEY(at, "pool"),
                                  scope.error);
        scope.pool = source.target;
    } else {
        ok = schema_read(task_schema, object, &source, at, scope.error) &&
             config_refer_to_dispatcher(scope.config, source.target, &block->target,
                                        AT_KEY(at, "dispatcher"), scope.error);
        scope.pool = MAIN_POOL;
    }
    scope.depth++;
    return ok && read_steps(scope, source.work, &block->inner, AT_KEY(at, "work"));
}

static bool read_step(work_scope scope, json_t *object, step *read, const key_path *at)
{
    static const field sql = {"", FIELD_TEXT, offsetof(step, sql), .max = SQL_MAX};
    step_source source = {0};
    if (!schema_read(step_schema, object, &source, at, scope.error))
        return false;
    size_t kinds_given = 0;
    for (step_kind kind = 0; kind < COUNT_OF(source.kinds); kind++) {
        if (source.kinds[kind]) {
            read->kind = kind;
            kinds_given++;
        }
    }
    if (kinds_given != 1)
        return input_fail(scope.error, at,
                          "a step needs a value for exactly one of cpu, sleep, pgSleep, sql, "
                          "withConnection, call and submit; start each step with its own '-'");

    bool is_query = read->kind == STEP_SQL || read->kind == STEP_PG_SLEEP;
    if (source.pool && !is_query)
        return input_fail(scope.error, AT_KEY(at, "pool"), "goes only beside sql or pgSleep");
    if (is_query && !config_refer_to_pool(scope.config, source.pool ? source.pool : scope.pool,
                                          &read->target, AT_KEY(at, "pool"), scope.error))
        return false;

    json_t *value = source.kinds[read->kind];
    const key_path *value_at = AT_KEY(at, step_schema[read->kind].key);
    if (read->kind == STEP_SQL)
        return schema_read_value(&sql, value, read, value_at, scope.error);
    if (read->kind >= STEP_WITH_CONNECTION)
        return read_block(scope, value, read, value_at);
    return read_time(value, &read->time, value_at, scope.error);
}

static bool read_steps(work_scope scope, json_t *list, step_list *work, const key_path *at)
{
    if (!list)
        return true;
    size_t count = json_array_size(list);
    if (!json_is_array(list) || count > STEPS_MAX)
        return input_fail(scope.error, at,
                          "expected a list of at most %d steps, such as [{sleep: 20ms}]",
                          STEPS_MAX);
    if (scope.depth > NESTING_MAX)
        return input_fail(scope.error, at, "steps may be nested at most %d deep", NESTING_MAX);
    if (count > 0 && !(work->steps = calloc(count, sizeof *work->steps)))
        return input_out_of_memory(scope.error);
    work->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!read_step(scope, json_array_get(list, i), &work->steps[i], AT_INDEX(at, i)))
            return false;
    }
    return true;
}

void config_free_work(step_list *work)
{
    for (size_t i = 0; i < work->count; i++) {
        config_free_work(&work->steps[i].inner);
        distribution_release(&work->steps[i].time);
    }
    free(work->steps);
}

// NOLINTEND(misc-no-recursion)

bool config_read_work(const config *self, json_t *list, step_list *work, const key_path *at,
                      input_error *error)
{
    return read_steps((work_scope){.config = self, .pool = MAIN_POOL, .error = error}, list, work,
                      at);
}
