#include "base/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

char *percent_decode(char *text, bool plus_is_space)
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

void percent_visit_query(char *query, parameter_visitor *visit, void *context)
{
    for (char *value; (value = strsep(&query, "&"));) {
        char *name = strsep(&value, "=");
        if ((*name || value) &&
            !visit(context, percent_decode(name, true), value ? percent_decode(value, true) : ""))
            break;
    }
}
