"""The incidents that ship: all are simulated, one is run, and `make torture` runs the rest."""

import subprocess
import sys
import time

import pytest
from spillway_lab.engine import Clock, preflight
from spillway_lab.scenario.reader import incidents, load_scenario
from spillway_lab.stack.locate import player_binary, server_binary
from support import LAB, ROOT

QUICK = "no-live-upstreams"


def lab(*arguments):
    return subprocess.run([sys.executable, LAB, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("name", incidents())
def test_an_incident_is_complete(name):
    scenario = load_scenario(incidents()[name])
    assert scenario.description and scenario.source.startswith("https://")
    assert {"broken", "fixed"} <= {variant.name for variant in scenario.variants}
    for variant in scenario.variants:
        assert variant.description and variant.expectations
        preflight(variant, Clock.REAL)
    assert f"| `{name}` |" in (ROOT / "docs" / "incidents.md").read_text()


@pytest.mark.parametrize("name", incidents())
def test_an_incident_meets_its_expectations_when_simulated(name):
    run = lab("run", name, "--simulate")
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.endswith(" passed, 0 failed\n")


def test_list_shows_each_with_its_title():
    listed = dict(line.split(maxsplit=1) for line in lab("list").stdout.splitlines())
    assert list(listed) == list(incidents())
    assert listed["retry-storm"] == "Retries keep a server down after the burst has passed"


@pytest.mark.parametrize("name", [
    name if name == QUICK else pytest.param(name, marks=pytest.mark.torture) for name in incidents()
])
def test_an_incident_meets_its_expectations_within_40_seconds(name):
    assert server_binary() and player_binary()  # Builds them, off the clock.
    start = time.monotonic()
    run = lab("run", name)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.endswith(" passed, 0 failed\n")
    assert time.monotonic() - start < 40
