/* Any bytes as a config file: a message, or settings that survive being written and read again. */
#include "fuzz.h"

#include "config/config.h"

#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    json_count_allocation_failures();
    return unsetenv("DATABASE_URL");
}

static void check_warning(warnings *unused, const input_error *warning)
{
    (void)unused;
    REQUIRE(strlen(warning->text) > 0);
}

/* What /admin/state shows must be accepted by a PATCH, and change nothing. */
static void check_round_trip(const config *read, size_t index)
{
    const declaration *declared = &read->resources.items[index];
    const resource_kind *kind = declared->kind;
    const spw_settings *settings = &((dispatcher_config *)declared->settings)->settings;
    REQUIRE(settings->policy == SPW_FALLBACK || !spw_settings_error(settings));
    input_error error;
    json_t *written = schema_write(kind->schema, declared->settings);
    config *patched = config_patch(read, kind, declared->name, written, &error);
    REQUIRE(patched);
    json_t *rewritten = schema_write(kind->schema, patched->resources.items[index].settings);
    REQUIRE(json_equal(written, rewritten));
    json_decref(rewritten);
    json_decref(written);
    config_free(patched);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_error error;
    config *read = config_parse((const char *)data, size, &error);
    if (read) {
        config_warn(read, &(warnings){.report = check_warning});
        check_round_trip(read, declarations_count(&read->resources, &dispatcher_kind) - 1);
        json_decref(config_write(read));
        config_free(read);
    } else {
        REQUIRE(!error.out_of_memory && strlen(error.text) > 0);
        REQUIRE(!strpbrk(error.text, "\n\r\x1b")); /* one line, safe for a terminal */
    }
    return 0;
}
