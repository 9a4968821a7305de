/* Checked settings. A config is immutable, and its strings belong to its tree. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "base/distribution.h"
#include "base/schema.h"
#include "dispatch/spillway.h"
#include "pg/pool.h"

#define DEFAULT_DISPATCHER "default-dispatcher"
#define COORDINATOR "lab-coordinator"
#define MAIN_POOL "main"
#define DEFAULT_DEADLINE (30 * SPW_SECOND)
#define NOT_FOUND SIZE_MAX

enum {
    CONFIG_THREADS_MAX = 4096,
    CONFIG_QUEUE_MAX = 1000000,
    CONFIG_DISPATCHERS_MAX = 256,
    CONFIG_POOLS_MAX = 32,
    CONFIG_ROUTES_MAX = 1000,
};

typedef struct {
    const char *listen;
    uint32_t max_connections, max_waiting, seed;
    int64_t retry_after, drain_delay, drain_timeout, unready_after, client_timeout, max_overrun;
    bool access_log;
} server_config;

typedef struct {
    const char *name;
    spw_settings settings; /* whose own `fallback` is NULL */
    const char *fallback;
} dispatcher_config;

typedef struct {
    const char *name;
    pg_settings settings;
} pool_config;

typedef enum {
    STEP_CPU,
    STEP_SLEEP,
    STEP_PG_SLEEP,
    STEP_SQL,
    STEP_WITH_CONNECTION,
    STEP_CALL,
    STEP_SUBMIT,
    STEP_HOLD, /* only /dispatch makes these */
} step_kind;

typedef struct {
    struct step *steps;
    size_t count;
} step_list;

typedef struct step {
    step_kind kind;
    distribution time;
    const char *sql;
    size_t target; /* an index into the config's pools or, for a call or a submit, dispatchers */
    step_list inner;
} step;

typedef enum { CANCEL_WORK, CONTINUE_WORK } abandonment;

typedef struct {
    const char *path;
    size_t dispatcher;
    int64_t deadline;
    abandonment on_deadline, on_disconnect;
    bool idempotent;
    bool has_fallback_work;
    step_list work, fallback_work;
} route_config;

typedef struct {
    json_t *tree; /* the merged layers */
    server_config server;
    dispatcher_config *dispatchers;
    pool_config *pools;
    route_config *routes; /* in the order to try them: literal segments before parameters */
    size_t dispatcher_count, pool_count, route_count;
    size_t default_dispatcher;
} config;

/* Each of these returns a config for config_free, or NULL with the error set. */

/* The built-in layer, then each file over it. */
config *config_load(const char *const *files, size_t file_count, input_error *error);
/* The built-in layer, then one more from memory. */
config *config_parse(const char *text, size_t length, input_error *error);
/* `base` with one entry of a section, such as "pools", changed. */
config *config_patch(const config *base, const char *section, const char *name, json_t *changes,
                     input_error *error);

void config_free(config *self);

/* An index, or NOT_FOUND. */
size_t config_find_dispatcher(const config *self, const char *name);
size_t config_find_pool(const config *self, const char *name);
size_t config_find_route(const config *self, const char *path);

/* Set an index, or fail with the names that exist. */
bool config_refer_to_dispatcher(const config *self, const char *name, size_t *index,
                                const key_path *at, input_error *error);
bool config_refer_to_pool(const config *self, const char *name, size_t *index, const key_path *at,
                          input_error *error);

/* Reports settings that are legal but likely to hurt, each with its fix. Returns how many. */
size_t config_warn(const config *checked, void (*report)(const char *warning));

/* For settings from outside a config, and for writing them out. */
extern const field server_schema[], dispatcher_schema[], pool_schema[];
const char *abandonment_name(int value);
const char *config_policy_name(int value);

/* Reads one dispatcher's settings and resolves their defaults. Leaves `name` NULL. */
bool config_read_dispatcher(json_t *object, dispatcher_config *dispatcher, const key_path *at,
                            input_error *error);

#endif
