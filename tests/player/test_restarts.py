"""`restart` follows the kubelet."""

import pytest
from spillway_lab.engine import Clock, Outcome

# /slow never passes a check, since it takes longer than the timeout.
CONFIG = {
    "dispatchers": {"web": {"threads": 4, "queue": 8}},
    "routes": {"/slow": {"dispatcher": "web", "work": [{"sleep": "5s"}]}},
}


def load(duration, rate=1):
    stages = [{"rate": f"{rate}/s", "duration": f"{duration}s"}]
    return {"users": {"routes": ["/livez"], "arrivals": "even", "stages": stages}}


def kills(*moments):
    return [{"at": f"{at}s", "action": "kill", "node": 1} for at in moments]


def waits(result):
    """From each node's going down until its restart."""
    return [round(each["at"] - each["downSince"], 1) for each in result.figures["restarts"]]


def test_a_node_that_fails_its_checks_is_killed_and_comes_back(played, clock):
    liveness = {"path": "/livez", "period": "200ms", "timeout": "200ms", "failures": 2}
    result = played(
        clock, clients=load(2.5, 10), restart={"liveness": liveness, "grace": "100ms"},
        events=[{"at": "0s", "action": "pause", "node": 1}],
        expect=[{"measure": "succeeded", "from": "0.8s", "atLeast": 1}],
    )
    assert (result.restarts[0].node, result.restarts[0].cause) == ("node-1", "liveness")
    assert waits(result)[0] >= 0.1
    assert result.summary.outcomes[Outcome.UNREACHABLE] > 0


def test_a_node_that_exits_is_started_again(played, clock):
    result = played(clock, clients=load(2, 10), restart={"startup": "300ms"}, events=kills(0.2),
                    expect=[{"measure": "succeeded", "from": "0.8s", "atLeast": 1}])
    assert [each.cause for each in result.restarts] == ["exit"]
    assert result.summary.outcomes[Outcome.UNREACHABLE] >= 2


def test_the_back_off_doubles_to_its_limit(played):
    restart = {"liveness": {"path": "/slow"}}
    result = played(Clock.SIMULATED, config=CONFIG, clients=load(1300), restart=restart)
    assert waits(result) == pytest.approx([0, 10, 20, 40, 80, 160, 300, 300], abs=0.2)


def test_the_back_off_is_forgotten_after_ten_minutes(played):
    events = kills(10, 100, 700, 1330, 1400)
    result = played(Clock.SIMULATED, clients=load(1500), restart={"grace": "30s"}, events=events)
    assert waits(result) == [0, 10, 20, 0, 10]


def test_checks_keep_their_period_and_the_third_failure_ends_the_node(played):
    restart = {"liveness": {"path": "/slow"}, "startup": "25s"}
    result = played(Clock.SIMULATED, config=CONFIG, clients=load(100), restart=restart)
    first, second = [each["downSince"] for each in result.figures["restarts"][:2]]
    assert 21 <= first <= 31
    # Two ticks fall during the startup, and the next three fail.
    assert second - first == pytest.approx(50, abs=0.01)


def test_a_node_that_does_not_exit_is_killed_when_its_grace_ends(played):
    result = played(Clock.SIMULATED, clients=load(100), restart={"grace": "30s"},
                    events=[{"at": "0s", "action": "pause"}])
    assert waits(result) == [30]


def test_a_check_that_passes_forgives_the_failures_before_it(played):
    pauses = [{"at": f"{at}s", "action": "pause", "for": "20s"} for at in range(0, 300, 30)]
    played(Clock.SIMULATED, clients=load(300), restart={"grace": "30s"}, events=pauses,
           expect=[{"measure": "restarts", "equals": 0}])


def test_a_node_with_a_start_event_stays_down_until_then(played):
    events = [*kills(10), {"at": "50s", "action": "start", "node": 1}]
    result = played(Clock.SIMULATED, clients=load(100), restart={"startup": "5s"}, events=events)
    assert (result.restarts, result.summary.outcomes[Outcome.UNREACHABLE]) == ([], 45)


def test_a_restart_loses_a_patch_but_not_a_fault_that_is_still_in_force(played):
    config = CONFIG | {"dependencies": {"payments": {"latency": "1ms"}}}
    events = [
        {"at": "1s", "action": "retune", "dispatcher": "web", "settings": {"queue": 1}},
        {"at": "1s", "for": "20s", "action": "retune", "dispatcher": "web",
         "settings": {"threads": 2}},
        *kills(5),
        {"at": "6s", "action": "retune", "dependency": "payments", "settings": {"connections": 3}},
    ]
    played(Clock.SIMULATED, config=config, clients=load(30), restart={"startup": "2s"},
           events=events, expect=[
               {"state": "dispatchers.web.settings.queue", "equals": 8},
               {"state": "dispatchers.web.settings.threads", "to": "20s", "equals": 2},
               {"state": "dispatchers.web.settings.threads", "equals": 4},
               {"state": "dependencies.payments.settings.connections", "equals": 3},
           ])


def test_a_simulation_keeps_what_a_node_counted_just_before_it_died(played):
    """Readings are six seconds apart here."""
    clients = {"users": load(3600)["users"] | {"routes": ["/dispatch/web"]}}
    played(Clock.SIMULATED, config=CONFIG, clients=clients, restart={}, events=kills(5, 1001, 2003),
           expect=[{"measure": "restarts", "equals": 3},
                   {"state": "dispatchers.web.completed", "take": "increase", "equals": 3600}])
