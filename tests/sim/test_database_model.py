"""The model of PostgreSQL: the `outage` event on either clock, and the time of a sleep."""

import pytest
from spillway_lab.engine import Clock, Outcome, Window, play
from spillway_lab.errors import LabError
from spillway_lab.scenario.reader import load_scenario

SCENARIO = """
config:
  dispatchers:
    web: {threads: 20, queue: 0}
  pools:
    main: {size: 4}
  routes:
    /long: {dispatcher: web, work: [{pgSleep: 5s}]}
    /short: {dispatcher: web, work: [{pgSleep: 1ms}]}
database: {maxConnections: 4}
clients:
  long: {routes: [/long], stages: [{burst: 2, duration: 1s}]}
  short: {routes: [/short], arrivals: even, stages: [{rate: 10/s, duration: 4s}]}
events:
  - {at: 1s, for: 1s, action: outage}
  - {at: 1.5s, for: 1s, action: outage}
"""
BEFORE, DURING, AFTER = (Window("short", None, *span) for span in [(0, 0.5), (1.5, 2.4), (3.5, 4)])


def variant(tmp_path, changes=None):
    (tmp_path / "outage.yml").write_text(SCENARIO)
    return load_scenario(tmp_path / "outage.yml", changes or {}).variants[0]


@pytest.mark.parametrize("clock", Clock)
def test_an_outage_ends_queries_and_refuses_sessions_until_the_last_one_ends(tmp_path, clock):
    seen = play(variant(tmp_path), clock, [BEFORE, DURING, AFTER]).summaries
    assert seen[Window("long")].failures == {("node-1", "connection-lost"): 2}
    assert seen[BEFORE].share(Outcome.OK) == seen[AFTER].share(Outcome.OK) == 1
    assert seen[DURING].refusals == {("node-1", "database-unavailable"): 9}


def test_a_pool_that_waits_rides_out_an_outage(tmp_path):
    result = play(variant(tmp_path, {"config.pools.main.whenDown": "wait"}), Clock.SIMULATED)
    short = result.summaries[Window("short")]
    assert short.share(Outcome.OK) == 1
    assert 1.3 < short.p99 < 1.8


def test_an_outage_belongs_to_no_node(tmp_path):
    with pytest.raises(LabError, match="node.*means nothing to outage"):
        variant(tmp_path, {"events": [{"at": "1s", "action": "outage", "node": 1}]})


@pytest.mark.parametrize("time", ["2.1ms", "3ms"])
def test_pg_sleep_lasts_for_whole_milliseconds_and_a_round_trip(tmp_path, time):
    changes = {"events": [], "config.routes./short.work": [{"pgSleep": time}]}
    short = play(variant(tmp_path, changes), Clock.SIMULATED).summaries[Window("short")]
    assert short.p50 == pytest.approx(0.003 + 2 * 0.0001, rel=0.01)
