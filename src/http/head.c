/* Checks a request head that libmicrohttpd has accepted. */
#include "http/internal.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Half of a connection's memory is for input. The other half holds an entry for each field, a copy
 * of the cookies, and the reply's head: with no room for that, work would run and go unanswered. */
enum { FIELD_ENTRY_SIZE = 64, PARSED_SIZE_MAX = 100 * FIELD_ENTRY_SIZE };

const http_error body_too_large = {413, REASON_TOO_LARGE,
                                   "the body is over the limit of 1048576 bytes"};

static const http_error head_too_large = {
    431, REASON_TOO_LARGE, "the request line and headers are over the limit of 8192 bytes"};
static const http_error too_many_fields = {
    431, REASON_TOO_LARGE,
    "there are more than 100 headers, cookies and parameters, counting each 64 bytes of cookies as "
    "another"};
static const http_error spaced_name = {400, REASON_BAD_REQUEST,
                                       "a header's name holds white space"};
static const http_error unclear_end = {
    400, REASON_BAD_REQUEST,
    "send either one Content-Length or, in HTTP/1.1, Transfer-Encoding: chunked"};
static const http_error two_hosts = {400, REASON_BAD_REQUEST, "send only one Host header"};
static const http_error no_tunnels = {501, REASON_NOT_IMPLEMENTED, "this server is not a proxy"};

typedef struct {
    bool may_be_chunked;
    bool length_given, host_given;
    size_t parsed_size;
    const http_error *fault;
} header_scan;

/* A proxy in front might read an ambiguous request differently, so its connection is closed. */
static const http_error *check_header(header_scan *self, const char *name, const char *value)
{
    if (strpbrk(name, " \t"))
        return &spaced_name;
    if (strcasecmp(name, MHD_HTTP_HEADER_HOST) == 0) {
        bool repeated = self->host_given;
        self->host_given = true;
        return repeated ? &two_hosts : NULL;
    }
    bool is_length = strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0;
    if (!is_length && strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) != 0) {
        if (strcasecmp(name, MHD_HTTP_HEADER_COOKIE) == 0)
            self->parsed_size += strlen(value);
        return NULL;
    }
    if (self->length_given)
        return &unclear_end;
    self->length_given = true;
    if (is_length)
        return strtoull(value, NULL, 10) > HTTP_BODY_MAX ? &body_too_large : NULL;
    return self->may_be_chunked && strcasecmp(value, "chunked") == 0 ? NULL : &unclear_end;
}

static enum MHD_Result note_field(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    header_scan *self = context;
    self->parsed_size += FIELD_ENTRY_SIZE;
    if (kind == MHD_HEADER_KIND)
        self->fault = check_header(self, name, value);
    return self->fault ? MHD_NO : MHD_YES;
}

const http_error *head_check(struct MHD_Connection *connection, const char *method,
                             const char *version)
{
    size_t size =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    if (size > HTTP_HEAD_MAX)
        return &head_too_large;
    if (strcmp(method, MHD_HTTP_METHOD_CONNECT) == 0)
        return &no_tunnels;
    header_scan found = {.may_be_chunked = strcmp(version, MHD_HTTP_VERSION_1_0) != 0};
    MHD_get_connection_values(connection, MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND,
                              note_field, &found);
    return found.parsed_size > PARSED_SIZE_MAX ? &too_many_fields : found.fault;
}
