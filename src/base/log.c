#include "base/log.h"

#include "base/duration.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LINES_PER_SECOND = 100, MESSAGE_MAX = 2048, LOG_LINE_MAX = 8192, BUFFER_SIZE = 256 * 1024 };

typedef struct {
    size_t length;
    char bytes[BUFFER_SIZE];
} buffer;

/* The lock, a leaf, guards `filling` and `stopping`. The other buffer is the writer's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static buffer buffers[2];
static buffer *filling = &buffers[0];
static bool stopping;

static log_format line_format;
/* A copy of descriptor 2: if stderr is closed, a socket may be given that number. */
static int output = -1;
static pthread_t writer;
static atomic_long budget = LINES_PER_SECOND;
static atomic_long left_out;

bool log_has_budget(void)
{
    if (budget > 0 && budget-- > 0)
        return true;
    left_out++;
    return false;
}

/* Takes `fields`. Returns the length with the newline, or 0 if the line could not be made. */
static size_t format_line(char line[LOG_LINE_MAX], log_level level, json_t *fields,
                          const char *message)
{
    static const char *const levels[] = {"info", "warning", "error"};
    struct timespec now;
    struct tm utc;
    char time[48];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t seconds = strftime(time, sizeof time, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(time + seconds, sizeof time - seconds, ".%03ldZ", now.tv_nsec / SPW_MILLISECOND);

    size_t length;
    if (line_format == LOG_TEXT) {
        length = (size_t)snprintf(line, LOG_LINE_MAX, "%s %-7s %s", time, levels[level], message);
    } else {
        json_t *all =
            json_pack("{ssssss}", "time", time, "level", levels[level], "message", message);
        json_object_update(all, fields);
        length = json_dumpb(all, line, LOG_LINE_MAX, JSON_COMPACT | JSON_REAL_PRECISION(15));
        json_decref(all);
    }
    json_decref(fields);
    if (length == 0 || length >= LOG_LINE_MAX)
        return 0;
    line[length] = '\n';
    return length + 1;
}

void log_line(log_level level, json_t *fields, const char *format, ...)
{
    char message[MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char escaped[MESSAGE_MAX];
    char line[LOG_LINE_MAX];
    size_t length = format_line(line, level, fields, text_escape(escaped, sizeof escaped, message));

    pthread_mutex_lock(&lock);
    if (length > 0 && filling->length + length <= BUFFER_SIZE) {
        memcpy(filling->bytes + filling->length, line, length);
        filling->length += length;
        pthread_cond_signal(&changed);
    } else {
        left_out++;
    }
    pthread_mutex_unlock(&lock);
}

/* Returns how many lines it gave up, because the reader has gone or the disk is full. */
static long write_out(const char *bytes, size_t length)
{
    size_t written = 0;
    while (written < length) {
        ssize_t count = write(output, bytes + written, length - written);
        if (count > 0)
            written += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = output, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    long lost = 0;
    for (; written < length; written++)
        lost += bytes[written] == '\n';
    return lost;
}

/* Returns false once the log is stopping. */
static bool flush_when_filled(int64_t deadline)
{
    struct timespec until = duration_timespec(deadline);
    pthread_mutex_lock(&lock);
    while (filling->length == 0 && !stopping &&
           pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until) == 0) {
    }
    buffer *full = filling;
    filling = &buffers[full == &buffers[0]];
    bool carry_on = !stopping;
    pthread_mutex_unlock(&lock);
    left_out += write_out(full->bytes, full->length);
    full->length = 0;
    return carry_on;
}

/* Writes directly, because the buffer may be too full to take the line. */
static void report_left_out(void)
{
    long count = left_out;
    if (count == 0)
        return;
    char line[LOG_LINE_MAX];
    char message[64];
    snprintf(message, sizeof message, "left out %ld log lines", count);
    size_t length =
        format_line(line, LOG_WARNING, json_pack("{sI}", "leftOut", (json_int_t)count), message);
    if (length > 0 && write_out(line, length) == 0)
        left_out -= count;
}

static void *writer_main(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "log");
    int64_t next_refill = spw_now() + SPW_SECOND;
    while (flush_when_filled(next_refill)) {
        if (spw_now() >= next_refill) {
            report_left_out();
            budget = LINES_PER_SECOND;
            next_refill = spw_now() + SPW_SECOND;
        }
    }
    report_left_out();
    return NULL;
}

int log_start(log_format format)
{
    line_format = format;
    output = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    return pthread_create(&writer, NULL, writer_main, NULL);
}

void log_stop(void)
{
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);

    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    if (pthread_timedjoin_np(writer, NULL, &until) != 0)
        pthread_detach(writer);
}
