/* cmocka, with the headers that it expects to come first. */
#ifndef TESTS_SERVER_TESTING_H
#define TESTS_SERVER_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
