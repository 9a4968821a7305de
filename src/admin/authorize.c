/* Who may change a running server. */
#include "admin/admin.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Takes a time that depends only on the length of what the client sent. */
static bool is_token(const char *given, const char *token)
{
    size_t given_length = strlen(given);
    size_t token_length = strlen(token);
    volatile size_t difference = given_length ^ token_length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (unsigned char)(given[i] ^ token[i % token_length]);
    return difference == 0;
}

static bool names_loopback(const char *host_header)
{
    char with_port[sizeof(address)];
    snprintf(with_port, sizeof with_port, "%s:80", host_header);
    address host;
    struct in_addr v4;
    if (!address_parse(host_header, &host) && !address_parse(with_port, &host))
        return false;
    if (inet_pton(AF_INET, host.host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host.host, "localhost") == 0 || strcmp(host.host, "::1") == 0;
}

/* A proxy connects from loopback on anyone's behalf, and so does a browser for any page: Origin
 * gives that away, or Host does if the page's name was made to resolve to this machine. */
static bool is_direct_and_local(const http_exchange *exchange)
{
    static const char *const proxy_headers[] = {
        "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via",
    };
    for (size_t i = 0; i < COUNT_OF(proxy_headers); i++) {
        if (http_header(exchange, proxy_headers[i]))
            return false;
    }
    const char *host = http_header(exchange, "Host");
    const char *origin = http_header(exchange, "Origin");
    bool same_origin = !origin || (host && strncmp(origin, "http://", strlen("http://")) == 0 &&
                                   strcasecmp(origin + strlen("http://"), host) == 0);
    return http_is_from_loopback(exchange) && (!host || names_loopback(host)) && same_origin;
}

admin_writes admin_writes_for(const node *server, const http_exchange *exchange)
{
    if (server->dev && is_direct_and_local(exchange))
        return WRITES_ALLOWED;
    if (!server->admin_token)
        return WRITES_DISABLED;
    const char *credentials = http_header(exchange, "Authorization");
    if (!credentials || strncasecmp(credentials, "Bearer ", strlen("Bearer ")) != 0)
        return WRITES_NEED_TOKEN;
    const char *given = credentials + strlen("Bearer ");
    return is_token(given + strspn(given, " "), server->admin_token) ? WRITES_ALLOWED
                                                                     : WRITES_NEED_TOKEN;
}

bool admin_authorize(const node *server, http_exchange *exchange)
{
    admin_writes writes = admin_writes_for(server, exchange);
    if (writes == WRITES_DISABLED)
        http_reply_problem(exchange, REASON_FORBIDDEN,
                           "this request needs a token, and the server has none: start it with "
                           "SPILLWAY_ADMIN_TOKEN set");
    else if (writes == WRITES_NEED_TOKEN)
        http_reply_problem(exchange, REASON_UNAUTHORIZED,
                           "send the server's SPILLWAY_ADMIN_TOKEN as Authorization: Bearer TOKEN");
    return writes == WRITES_ALLOWED;
}
