/* A request's query and body as JSON. This file needs only http.h, so it serves both clocks. */
#include "http/http.h"

#include "base/text.h"

#include <string.h>

/* The loop does the parsing, and a megabyte of "{}," would become 80 MB of empty maps. */
enum { JSON_VALUES_MAX = 100000 };

typedef struct {
    json_t *parameters; /* NULL once reading has failed */
    const key_path *at;
    input_error *error;
} query_reader;

static bool start_reading(query_reader *reader)
{
    reader->parameters = json_object();
    return reader->parameters || input_out_of_memory(reader->error);
}

static bool add_parameter(void *context, const char *name, const char *value)
{
    query_reader *reader = context;
    /* Unchecked bytes are safe here: a schema escapes whatever it quotes. */
    if (json_object_get(reader->parameters, name))
        input_fail(reader->error, reader->at, "parameter %s is given twice", text_quote(name).text);
    else if (json_object_set_new_nocheck(reader->parameters, name, json_string_nocheck(value)) != 0)
        input_out_of_memory(reader->error);
    else
        return true;
    json_decref(reader->parameters);
    reader->parameters = NULL;
    return false;
}

json_t *http_query(http_exchange *exchange)
{
    input_error error;
    query_reader reader = {.error = &error};
    if (start_reading(&reader))
        http_visit_parameters(exchange, add_parameter, &reader);
    if (!reader.parameters)
        http_reply_input_error(exchange, &error);
    return reader.parameters;
}

json_t *http_parse_query(char *query, const key_path *at, input_error *error)
{
    query_reader reader = {.at = at, .error = error};
    if (start_reading(&reader))
        percent_visit_query(query, add_parameter, &reader);
    return reader.parameters;
}

/* Nearly every value comes after one of these signs. */
static size_t estimate_values(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return count;
}

static void refuse_json(http_exchange *exchange, json_error_t *error)
{
    enum json_error_code code = json_error_code(error);
    if (code == json_error_stack_overflow) {
        http_reply_problem(exchange, REASON_BAD_REQUEST, "the body is nested more than %d deep",
                           JSON_PARSER_MAX_DEPTH);
        return;
    }
    /* jansson goes on to quote the input, which may be a URL with its password. */
    char *quotation = strstr(error->text, " near '");
    if (quotation && code != json_error_duplicate_key)
        *quotation = '\0';
    http_reply_problem(exchange, REASON_BAD_REQUEST,
                       "the body is not JSON: line %d, column %d: %s%s", error->line, error->column,
                       error->text, code == json_error_invalid_utf8 ? "; send it as UTF-8" : "");
}

json_t *http_json_body(http_exchange *exchange)
{
    static const char mark[] = "\ufeff"; /* Windows starts a UTF-8 file with it */
    size_t length;
    const char *text = http_body(exchange, &length);
    size_t start =
        length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    if (estimate_values(text, length) > JSON_VALUES_MAX) {
        http_reply_problem(exchange, REASON_TOO_LARGE, "the body has more than %d JSON values",
                           JSON_VALUES_MAX);
        return NULL;
    }

    json_error_t error;
    json_t *body =
        json_parse(text + start, length - start, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (http_json_ran_out_of_memory(exchange)) {
        json_decref(body);
        http_reply_out_of_memory(exchange);
        return NULL;
    }
    if (!body)
        refuse_json(exchange, &error);
    return body;
}
