"""`make fidelity`: its verdicts, its cases and one short run of the twin. Nothing is timed."""

import json
import os
import subprocess
import sys

import pytest
from fidelity import against_jvm, breaking_points
from fidelity.jvm import JAR
from fidelity.rigs import batches, seeded, twin_rig, twin_variant
from fidelity.tables import Gap
from fidelity.twin_limits import check_twin_can_play
from spillway_lab.cli import main
from spillway_lab.engine import Clock, Outcome, Window, play, preflight
from spillway_lab.scenario.fields import BadField, spell
from support import LAB

CASES = against_jvm.CASES | breaking_points.CASES

SHORT_CASE = """
config:
  dispatchers:
    tomcat: {threads: 4, maxThreads: 7, queue: unbounded, growth: threads-first}
    orders: {threads: 1, queue: 2}
  pools:
    main: {size: 3, whenDown: wait}
  dependencies:
    payments: {connections: 5}
  routes:
    /orders:
      dispatcher: orders
      work:
        - pgSleep: 500ms
        - request: {dependency: payments, path: /livez}
services:
  payments: {}
clients:
  users: {routes: [/orders], stages: [{burst: 5, duration: 100ms}]}
"""


def test_a_gap_is_the_median_of_each_seeds_own():
    gap = Gap.in_points([10, 21, 90], [9, 20, 10], allowed=1)
    assert (str(gap), gap.met) == ("+1.0", True)
    gap = Gap.in_percent([94, 188, 100], [100, 200, 100], allowed=5)
    assert (str(gap), gap.met) == ("-6.0%", False)


def test_a_figure_that_only_one_side_has_is_a_miss():
    assert Gap.in_percent([None], [None], allowed=5).met
    assert not Gap.in_percent([None], [1], allowed=5).met
    assert not Gap.in_percent([1], [None], allowed=5).met


def test_the_twin_has_every_setting_of_every_case_and_cpu_work_runs_alone():
    variants = {name: seeded(path, 7)[0] for name, path in CASES.items()}
    for variant in variants.values():
        check_twin_can_play(variant)
        preflight(variant, Clock.SIMULATED)
        assert {each.config["server"]["seed"] for each in variant.services} == {variant.seed} == {7}
    alone = [names[0] for names in batches(variants, variants.get) if len(names) == 1]
    assert alone == [name for name, variant in variants.items() if variant.services[0].cores]


@pytest.mark.parametrize("written, instead, place", [
    ("queue: 2}", "queue: 2, queueTimeout: 1s}", "config.dispatchers.orders.queueTimeout"),
    ("threads-first}", "threads-first, policy: caller-runs}", "config.dispatchers.tomcat.policy"),
    ("path: /livez}", "method: POST}", "request.method"),
    ("dispatcher: orders", "onDisconnect: cancel", "onDisconnect"),
    ("routes: [/orders]", "routes: [/health]", "clients.users.routes"),
    ("    /orders:", "    /{id}:", "clients.users.routes"),
    ("services:", "nodes: 2\nbalancer: haproxy\nservices:", "nodes"),
    ("services:", "events: [{at: 0s, action: release}]\nservices:", "events[0]"),
])
def test_what_the_twin_would_ignore_is_refused(tmp_path, written, instead, place):
    (tmp_path / "case.yml").write_text(SHORT_CASE.replace(written, instead))
    with pytest.raises(BadField) as refusal:
        check_twin_can_play(twin_variant(tmp_path / "case.yml", 1))
    assert spell(refusal.value.path).endswith(place)


def test_in_a_case_for_the_twin_a_client_that_leaves_frees_no_place(tmp_path):
    impatient = "timeout: 50ms, arrivals: even, stages: [{rate: 10/s, duration: 450ms}]"
    case = SHORT_CASE.replace("stages: [{burst: 5, duration: 100ms}]", impatient)
    (tmp_path / "case.yml").write_text(case)
    outcomes = play(twin_variant(tmp_path / "case.yml", 1), Clock.SIMULATED).summary.outcomes
    assert outcomes[Outcome.TIMEOUT] == 3 and outcomes[Outcome.REFUSED] > 0


def test_the_twin_refuses_as_spillway_does_and_its_scrape_imports(tmp_path, capsys):
    (tmp_path / "case.yml").write_text(SHORT_CASE)
    (variant,) = seeded(tmp_path / "case.yml", 1)
    with twin_rig(variant) as rig:
        rig.twin.end_warm_up()
        burst = rig.play().summary
        (tmp_path / "twin.prom").write_text(rig.twin.scrape())
    assert burst.outcomes == play(variant, Clock.SIMULATED).summary.outcomes
    assert burst.outcomes == {Outcome.OK: 3, Outcome.REFUSED: 2}

    assert main(["import", str(tmp_path / "twin.prom"), "--scenario"]) == 0
    notes = capsys.readouterr().err
    for fact in ("tomcat has at most 7 threads", "orders has at most 1 threads and a queue of 2",
                 "has 3 connections", "lent 3 connections", "has 5 connections for payments",
                 "payments had 3 calls", "of CPU"):
        assert fact in notes


def test_the_twin_draws_the_times_that_spillway_draws(tmp_path):
    times = [{"distribution": "exponential", "mean": "1s"},
             {"distribution": "lognormal", "p50": "1s", "p99": "5s"}]
    (tmp_path / "case.yml").write_text(json.dumps({
        "config": {"routes": {"/orders": {"work": [{"sleep": time} for time in times]}}},
        "clients": {"users": {"routes": ["/orders"], "timeout": "1m", "arrivals": "even",
                              "stages": [{"rate": "1/min", "duration": "3m"}]}},
    }))
    minutes = [Window(start=60 * n, end=60 * n + 60) for n in range(3)]
    simulated = play(seeded(tmp_path / "case.yml", 9)[0], Clock.SIMULATED, minutes).summaries
    drawn = subprocess.check_output(
        ["java", "-cp", JAR, "Draws", "9", "/orders", "3", *map(json.dumps, times)], text=True
    )
    expected = [simulated[each].p50 for each in minutes]
    assert [float(line) for line in drawn.split()] == pytest.approx(expected, rel=0.01)


def test_an_unknown_case_is_named():
    ended = subprocess.run(
        [sys.executable, "-m", "fidelity", "--case", "outgae"], capture_output=True, text=True,
        env=os.environ | {"PYTHONPATH": str(LAB.parent)},
    )
    assert ended.returncode == 2 and "outage" in ended.stderr and not ended.stdout
