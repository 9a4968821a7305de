#include "client/breaker.h"

#include "base/duration.h"
#include "system/clock.h"

#include <sys/param.h>

#define AT(member) offsetof(breaker_settings, member)
const field breaker_schema[] = {
    {"failureRate", FIELD_SHARE, AT(failure_rate), .min = 1, .by_default = "50%",
     .help = "The breaker opens when at least this share of the window's calls failed"},
    {"window", FIELD_COUNT, AT(window), 1, BREAKER_WINDOW_MAX, .by_default = "100",
     .help = "How many of the latest calls the rates are taken over"},
    {"minimumCalls", FIELD_COUNT, AT(minimum_calls), 1, BREAKER_WINDOW_MAX, .by_default = "100",
     .help = "Nothing is decided until this many calls have ended, or the window is full"},
    {"halfOpenCalls", FIELD_COUNT, AT(half_open_calls), 1, BREAKER_WINDOW_MAX, .by_default = "10",
     .help = "How many trial calls a half-open breaker admits"},
    {"openFor", FIELD_DURATION, AT(open_for), SPW_MILLISECOND, DURATION_MAX, .by_default = "60s",
     .help = "How long an open breaker refuses every call"},
    {"slowCall", FIELD_DURATION, AT(slow_call), 1, DURATION_MAX, .by_default = "60s",
     .help = "A call that takes longer than this is slow, whether or not it succeeds"},
    {"slowCallRate", FIELD_SHARE, AT(slow_call_rate), .min = 1, .by_default = "100%",
     .help = "The breaker also opens when at least this share of the window's calls were slow"},
    {0},
};

bool breaker_settings_equal(const breaker_settings *a, const breaker_settings *b)
{
    return a->failure_rate == b->failure_rate && a->slow_call_rate == b->slow_call_rate &&
           a->window == b->window && a->minimum_calls == b->minimum_calls &&
           a->half_open_calls == b->half_open_calls && a->open_for == b->open_for &&
           a->slow_call == b->slow_call;
}

const char *breaker_state_name(int state)
{
    static const char *const names[] = {"closed", "open", "half-open", NULL};
    return names[state];
}

static void enter(breaker *self, breaker_state state)
{
    self->state = state;
    self->next = self->calls = self->failures = self->slow_calls = 0;
    self->trials_left = self->settings.half_open_calls;
}

void breaker_init(breaker *self, const breaker_settings *settings)
{
    self->settings = *settings;
    enter(self, BREAKER_CLOSED);
}

bool breaker_admit(breaker *self, int64_t now)
{
    if (self->state == BREAKER_OPEN && now > self->open_until)
        enter(self, BREAKER_HALF_OPEN);
    if (self->state != BREAKER_HALF_OPEN)
        return self->state == BREAKER_CLOSED;
    if (self->trials_left == 0)
        return false;
    self->trials_left--;
    return true;
}

void breaker_abandon(breaker *self)
{
    if (self->state == BREAKER_HALF_OPEN)
        self->trials_left++;
}

static void remember(breaker *self, struct breaker_call call, uint32_t window)
{
    struct breaker_call *slot = &self->ring[self->next];
    if (self->calls == window) {
        self->failures -= slot->failed;
        self->slow_calls -= slot->slow;
    } else {
        self->calls++;
    }
    *slot = call;
    self->failures += call.failed;
    self->slow_calls += call.slow;
    self->next = (self->next + 1) % window;
}

/* In single precision, so that a rate on the threshold rounds as it does in Resilience4j. */
static bool reaches(uint32_t count, uint32_t calls, double threshold)
{
    return (float)count * 100.0F / (float)calls >= (float)(threshold * 100);
}

void breaker_record(breaker *self, bool failed, int64_t duration, int64_t now)
{
    const breaker_settings *settings = &self->settings;
    if (self->state == BREAKER_OPEN || settings->window == 0)
        return;
    uint32_t window = self->state == BREAKER_CLOSED ? settings->window : settings->half_open_calls;
    remember(self, (struct breaker_call){failed, duration > settings->slow_call}, window);
    if (self->calls < MIN(settings->minimum_calls, window))
        return;

    if (reaches(self->failures, self->calls, settings->failure_rate) ||
        reaches(self->slow_calls, self->calls, settings->slow_call_rate)) {
        enter(self, BREAKER_OPEN);
        self->open_until = spw_deadline(now, settings->open_for);
    } else if (self->state == BREAKER_HALF_OPEN) {
        enter(self, BREAKER_CLOSED);
    }
}
