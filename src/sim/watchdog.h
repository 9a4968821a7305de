/* No time passes while code runs, so a bug that polls or retries at once would never end. */
#ifndef SIM_WATCHDOG_H
#define SIM_WATCHDOG_H

/* From now on, a minute of CPU time in which the virtual clock does not move fails the run. */
void watchdog_start(void);

#endif
