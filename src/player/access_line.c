#include "player/access_line.h"

#include "base/percent.h"

#include <string.h>
#include <time.h>

const char *const logged_methods[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"};

/* Returns what follows the time, or NULL. Whatever comes before it is ignored, so a line may begin
 * with a virtual host, a list of proxies or a log collector's prefix. */
static char *read_time(char *line, int64_t *second)
{
    for (char *bracket = line; (bracket = strchr(bracket, '[')); bracket++) {
        struct tm time = {0};
        char *rest = strptime(bracket, "[%d/%b/%Y:%H:%M:%S %z]", &time);
        if (rest) {
            long offset = time.tm_gmtoff;
            *second = timegm(&time) - offset;
            return rest;
        }
    }
    return NULL;
}

const char *access_line_read(char *line, logged_request *request)
{
    char *rest = read_time(line, &request->second);
    if (!rest)
        return "has no time like [10/Oct/2024:13:55:36 +0000]";

    static const char no_request[] = "has no request like \"GET /orders HTTP/1.1\" after its time";
    rest += strspn(rest, " \t");
    if (*rest != '"')
        return no_request;
    char *method = rest + 1;
    char *space = method + strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-");
    if (space == method || *space != ' ')
        return no_request;
    *space = '\0';
    request->method = LOGGED_METHOD_COUNT - 1;
    while (request->method >= 0 && strcmp(method, logged_methods[request->method]) != 0)
        request->method--;

    /* A semicolon starts a servlet container's session id. */
    char *path = space + 1;
    size_t length = strcspn(path, " \"?#;");
    if (path[length] == '\0')
        return no_request;
    path[length] = '\0';
    char *authority = *path == '/' ? NULL : strstr(path, "://");
    request->path = authority ? strchrnul(authority + strlen("://"), '/') : path;
    percent_decode(request->path, false); /* as the server does before it matches a path */
    return NULL;
}
