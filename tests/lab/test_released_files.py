"""The config and scenario files of release 0.1.0, unedited, still open whole."""

import json
import subprocess

import pytest
from spillway_lab import cli
from spillway_lab.engine import Clock, preflight
from spillway_lab.scenario.document import read_document
from spillway_lab.scenario.reader import load_scenario
from spillway_lab.stack import server_binary
from spillway_lab.units import parse_duration
from support import ROOT

RELEASED = ROOT / "tests" / "released"


def files(folder):
    found = sorted((RELEASED / folder).glob("*.yml"))
    assert found
    return pytest.mark.parametrize("path", found, ids=lambda path: path.stem)


def assert_kept(written, resolved):
    if isinstance(written, dict):
        for key, value in written.items():
            assert_kept(value, resolved[key])
    elif written != resolved:
        assert parse_duration(written) == parse_duration(resolved)


@files("config")
def test_every_setting_of_a_config_is_in_force(path):
    command = [server_binary(), "check", "--json", "--config", path]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert_kept(read_document(path) or {}, verdict["config"])


def assert_all_pass(path, capsys, *options):
    written = read_document(path)
    shared = len(written.get("expect", []))
    count = sum(shared + len(variant["expect"]) for variant in written["variants"].values())
    status = cli.main(["run", str(path), *options])
    printed = capsys.readouterr()
    assert status == 0 and printed.out.endswith(f"\n{count} passed, 0 failed\n"), printed


@files("incidents")
def test_an_incident_opens_whole_and_passes_when_simulated(path, capsys):
    variants = load_scenario(path).variants
    assert [variant.name for variant in variants] == list(read_document(path)["variants"])
    if "sql:" not in path.read_text():
        assert_all_pass(path, capsys, "--simulate")
        return
    # The release had no `takes`, without which a statement's time would be a guess.
    assert cli.main(["run", str(path), "--simulate"]) == 2
    assert "cannot simulate the `sql` step" in capsys.readouterr().err
    for variant in variants:
        preflight(variant, Clock.REAL)
