#include "client/outcome.h"

const char *outcome_name(outcome how)
{
    static const char *const names[OUTCOME_COUNT] = {
        [OUTCOME_REFUSED] = "refused", [OUTCOME_FAILED] = "failed",
        [OUTCOME_TIMEOUT] = "timeout", [OUTCOME_UNREACHABLE] = "unreachable",
        [OUTCOME_OK] = "ok",           [OUTCOME_UNSENT] = "unsent",
    };
    return names[how];
}

outcome outcome_of_reply(const transport_reply *reply, bool behind_balancer)
{
    if (reply->result != TRANSPORT_ANSWERED)
        return reply->result == TRANSPORT_UNSENT ? OUTCOME_UNSENT : OUTCOME_UNREACHABLE;
    if (reply->status < 300)
        return OUTCOME_OK;
    bool from_balancer = behind_balancer && !reply->sender;
    if (reply->status == 429 || reply->status == 503 || (from_balancer && reply->status >= 500))
        return OUTCOME_REFUSED;
    return OUTCOME_FAILED;
}
