"""These tests drive the player through the lab, in its build with sanitizers where there is one."""

import pytest
import yaml
from spillway_lab.engine import Clock, play
from spillway_lab.scenario.reader import load_scenario
from spillway_lab.stack import locate


@pytest.fixture(autouse=True)
def sanitized_player(monkeypatch):
    monkeypatch.setattr(locate, "_PLAYER", "build/dev/spillway-play")


@pytest.fixture(params=Clock, ids=lambda clock: clock.name.lower())
def clock(request):
    return request.param


@pytest.fixture
def variant_of(tmp_path):
    """Reads a scenario with these top-level keys."""

    def read(**scenario):
        path = tmp_path / "scenario.yml"
        path.write_text(yaml.safe_dump(scenario, sort_keys=False))
        return load_scenario(path).variants[0]

    return read


@pytest.fixture
def played(variant_of):
    """Plays a scenario, whose expectations must hold."""

    def run(clock, **scenario):
        result = play(variant_of(**scenario), clock)
        assert [check.comparison for check in result.checks if not check.passed] == []
        return result

    return run
