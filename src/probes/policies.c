/* /async/policies: the same burst under each of the JDK's four policies. */
#include "probes/harness.h"

static json_t *try_policy(probe *self, spw_policy policy, uint32_t tasks)
{
    spw_settings settings = spw_default_settings(1, 1);
    settings.policy = policy;
    harness burst = {self, .capacity = tasks};
    json_t *outcomes = NULL;
    if (harness_open(&burst, "lab-policies", settings)) {
        for (uint32_t i = 0; i < tasks; i++)
            harness_submit(&burst, harness_hold);
        harness_finish(&burst);

        /* On the JVM, these are the futures that would never complete. */
        uint32_t unresolved = 0;
        for (uint32_t i = 0; i < tasks; i++)
            unresolved += spw_wait_for(&burst.tasks[i].task, 0) == SPW_PENDING;
        outcomes =
            json_pack("{so so so so si}", "completed", harness_list_ended(&burst, SPW_COMPLETED),
                      "rejected", harness_list_ended(&burst, SPW_REJECTED), "discarded",
                      harness_list_ended(&burst, SPW_DISCARDED), "callerRan",
                      harness_list_caller_ran(&burst), "unresolved", unresolved);
    }
    harness_close(&burst);
    return outcomes;
}

const field policies_parameters[] = {
    {"tasks", FIELD_COUNT, .min = 1, .max = 10000, .by_default = "10",
     .help = "The size of the burst"},
    {0},
};

json_t *probe_policies(probe *self)
{
    uint32_t tasks = 0;
    if (!probe_read(self, policies_parameters, &tasks) ||
        !probe_reserve(
            self, (probe_needs){{[PROBE_THREADS] = 1, [PROBE_MEMORY] = harness_memory(tasks)}}))
        return NULL;
    json_t *report = json_object();
    for (spw_policy policy = SPW_ABORT; policy <= SPW_DISCARD_OLDEST; policy++)
        json_object_set_new(report, spw_policy_name(policy), try_policy(self, policy, tasks));
    return report;
}
