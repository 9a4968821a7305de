/* Counts a plan's arrivals without sending them, for what the lab must know before a run. */
#include "player/player.h"
#include "player/traffic.h"
#include "system/clock.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_STEPS = 3600 };

typedef struct {
    uint64_t requests, busiest_second;
    uint64_t *by_route, *by_step;
    int64_t step;
    size_t step_count;
} arrival_counts;

static void count_in_windows(const plan *planned, const traffic *sent, const arrival *next,
                             uint64_t *by_window)
{
    for (size_t i = 0; i < planned->window_count; i++) {
        const planned_window *each = &planned->windows[i];
        by_window[i] += next->at >= each->from && (each->is_whole_run || next->at < each->to) &&
                        window_takes(each, sent->planned->name, sent->route_names[next->route]);
    }
}

static arrival_counts count_arrivals(const plan *planned, const traffic *sent, uint64_t *by_window)
{
    arrival_counts counts = {.by_route = allocate(sent->route_count, sizeof(uint64_t))};
    counts.step = SPW_SECOND * MAX(1, howmany(sent->duration, MOST_STEPS * SPW_SECOND));
    counts.step_count = (size_t)MAX(1, howmany(sent->duration, counts.step));
    counts.by_step = allocate(counts.step_count, sizeof(uint64_t));

    arrival_source *source = traffic_arrivals(sent);
    int64_t second = 0;
    uint64_t in_second = 0;
    for (arrival next; source->next(source, &next); counts.requests++) {
        in_second = next.at / SPW_SECOND == second ? in_second + 1 : 1;
        second = next.at / SPW_SECOND;
        counts.busiest_second = MAX(counts.busiest_second, in_second);
        counts.by_route[next.route]++;
        counts.by_step[MIN((size_t)(next.at / counts.step), counts.step_count - 1)]++;
        count_in_windows(planned, sent, &next, by_window);
    }
    free(source);
    return counts;
}

static json_t *survey_client(const plan *planned, const traffic *sent, uint64_t *by_window)
{
    arrival_counts counts = count_arrivals(planned, sent, by_window);
    json_t *routes = json_object(), *steps = json_array();
    for (size_t i = 0; i < sent->route_count; i++)
        json_object_set_new(routes, sent->route_names[i], json_count(counts.by_route[i]));
    for (size_t i = 0; i < counts.step_count; i++)
        json_array_append_new(steps, json_count(counts.by_step[i]));
    free(counts.by_route);
    free(counts.by_step);
    return json_pack("{so so so so s{so so}}", "duration", json_seconds(sent->duration), "requests",
                     json_count(counts.requests), "peakRate", json_count(counts.busiest_second),
                     "routes", routes, "timeline", "step", json_seconds(counts.step), "requests",
                     steps);
}

void player_survey(json_t *document)
{
    plan planned;
    plan_read(&planned, document);
    uint64_t *by_window = allocate(planned.window_count, sizeof *by_window);
    json_t *clients = json_object(), *replays = json_object(), *windows = json_array();
    for (size_t i = 0; i < planned.client_count; i++) {
        const char *name = planned.clients[i].name;
        traffic sent;
        traffic_init(&sent, &planned.clients[i], planned.seed);
        json_object_set_new(clients, name, survey_client(&planned, &sent, by_window));
        if (sent.log)
            json_object_set(replays, name, sent.log->report);
        traffic_release(&sent);
    }
    for (size_t i = 0; i < planned.window_count; i++)
        json_array_append_new(windows, json_pack("{so}", "requests", json_count(by_window[i])));
    output_line("result", json_pack("{so so so}", "clients", clients, "windows", windows, "replays",
                                    replays));
    free(by_window);
    plan_release(&planned);
}
