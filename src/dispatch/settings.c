/* The defaults, and the rules that settings must keep. */
#include "spillway.h"

spw_settings spw_default_settings(uint32_t threads, uint32_t queue)
{
    return (spw_settings){
        .threads = threads,
        .max_threads = threads > 0 ? threads : 1,
        .queue = queue,
        .keep_alive = 60 * SPW_SECOND,
        .block_timeout = 30 * SPW_SECOND,
    };
}

static const char *adaptive_error(const spw_adaptive *adaptive, uint32_t permits)
{
    if (adaptive->algorithm == SPW_NOT_ADAPTIVE)
        return NULL;
    if (!spw_algorithm_name(adaptive->algorithm))
        return "adaptive.algorithm is not one of the defined values";
    if (permits != 0)
        return "adaptive takes the place of permits, so permits must be 0";
    if (adaptive->min == 0 || adaptive->min > adaptive->max)
        return "adaptive.min must be at least 1, and at most adaptive.max";
    if (adaptive->initial < adaptive->min || adaptive->initial > adaptive->max)
        return "adaptive.initial must be from adaptive.min to adaptive.max";
    return adaptive->slower_than < 0 ? "a time is negative" : NULL;
}

const char *spw_settings_error(const spw_settings *settings)
{
    if (settings->max_threads == 0 || settings->max_threads < settings->threads)
        return "max_threads must be at least 1, and at least threads";
    if (!spw_growth_name(settings->growth) || !spw_policy_name(settings->policy))
        return "growth or policy is not one of the defined values";
    if (!spw_order_name(settings->order))
        return "order is not one of the defined values";
    if (settings->keep_alive < 0 || settings->block_timeout < 0 || settings->queue_timeout < 0 ||
        settings->codel.target < 0)
        return "a time is negative";
    if (settings->policy == SPW_DISCARD_OLDEST && settings->queue == 0)
        return "SPW_DISCARD_OLDEST needs a queue to discard from";
    if (settings->policy == SPW_FALLBACK && !settings->fallback)
        return "SPW_FALLBACK needs a fallback dispatcher";
    if (settings->codel.target != 0 && settings->codel.interval <= settings->codel.target)
        return "codel.interval must be longer than codel.target";
    return adaptive_error(&settings->adaptive, settings->permits);
}
