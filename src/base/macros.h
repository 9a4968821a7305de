#ifndef BASE_MACROS_H
#define BASE_MACROS_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Compiles a file into the binary as a string. The Makefile looks for this at a line's start.
 * The label is global because arm64's relocations confuse local labels that are declared extern. */
#define EMBED_FILE(name, path)                                                  \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
            ":\n.incbin \"" path "\"\n.byte 0\n.popsection");                   \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

#endif
