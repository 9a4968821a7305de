#include "sim/watchdog.h"

#include "system/clock.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

/* A signal also reaches a fiber that never yields, and costs the scheduler nothing. */
static void look_at_clock(int signal_number)
{
    (void)signal_number;
    static const char line[] = "{\"type\":\"error\",\"kind\":\"failed\",\"message\":\"the"
                               " simulation's clock stood still; this is a bug in Spillway\"}\n";
    static int64_t last_seen;
    if (spw_now() == last_seen) {
        ssize_t written = write(STDOUT_FILENO, line, sizeof line - 1);
        (void)written;
        _exit(1);
    }
    last_seen = spw_now();
}

void watchdog_start(void)
{
    static char stack[64 * 1024]; /* A fiber's own may have no room for a signal's frame. */
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const struct sigaction action = {.sa_handler = look_at_clock,
                                     .sa_flags = SA_ONSTACK | SA_RESTART};
    sigaction(SIGVTALRM, &action, NULL);
    const struct timeval minute = {.tv_sec = 60};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){minute, minute}, NULL);
}
