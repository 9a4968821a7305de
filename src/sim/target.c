#include "sim/target.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

char *target_decode(char *text, bool plus_is_space)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            *out++ = (char)(*in == '+' && plus_is_space ? ' ' : *in);
        }
    }
    *out = '\0';
    return text;
}

const char *target_split(char *target)
{
    char *end = strchrnul(target, '?');
    const char *query = *end ? end + 1 : end;
    *end = '\0';
    if (memchr(target, '%', (size_t)(end - target)))
        target_decode(target, false);
    return query;
}
