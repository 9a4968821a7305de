"""lab/async_checks.py, as a user runs it."""

import json
import re

import pytest
from spillway_lab.checks.command import CHECKS
from spillway_lab.checks.target import Failed, expect
from spillway_lab.stack import Address
from spillway_lab.stack.service import reserve
from support import check_matrix


@pytest.mark.parametrize("mode, flags", [("dev", ["--dev"]), ("prod", [])])
def test_every_check_passes_on_a_server_of_its_own(mode, flags, tmp_path):
    run = check_matrix(*flags, "--save", tmp_path / "replies.json")

    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.startswith(f"Checking a {mode} server")
    assert run.stdout.endswith(f"\n{len(CHECKS) + 1} passed, 0 failed\n")
    saved = {each["check"]: each for each in json.loads((tmp_path / "replies.json").read_text())}
    [abort] = saved["abort"]["replies"]
    assert (abort["request"], abort["status"]) == ("GET /async/abort", 503)
    assert json.loads(abort["body"])["overflow"]["outcome"] == "rejected"
    assert json.loads(saved["ledgers"]["replies"][0]["body"])["mode"] == mode


@pytest.mark.parametrize("settings, complaint", [
    ({"policy": "caller-runs"}, "HTTP status is 200, expected 503"),
    ({"policy": "discard"}, 'overflow.outcome is "discarded", expected "rejected"'),
    ({"queue": 2}, "saturated.queued is 2, expected 1"),
])
def test_it_fails_when_lab_abort_is_wrong(serve, settings, complaint):
    node = serve({"dispatchers": {"lab-abort": settings}})

    run = check_matrix("--url", node.url, "--only", "abort")

    assert run.returncode == 1
    assert re.search(r"^abort +FAILED", run.stdout, re.MULTILINE)
    assert complaint in run.stdout
    assert re.search(r"\n\d+ passed, [1-9] failed\n$", run.stdout)


def test_it_fails_when_the_default_dispatcher_does_not_starve(serve, postgres):
    node = serve({"dispatchers": {"default-dispatcher": {"threads": 3}}}, database=postgres)

    run = check_matrix("--url", node.url, "--database-url", postgres.url, "--only", "shared")

    assert run.returncode == 1
    assert "expected only the first over 500 ms" in run.stdout


@pytest.mark.parametrize("check, reason", [
    ("contention", "the server has no database"), ("shared", "needs --database-url"),
])
def test_a_check_that_lacks_a_database_is_skipped(serve, check, reason):
    run = check_matrix("--url", serve().url, "--only", check)

    assert run.returncode == 0
    assert f"skipped  {reason}\n\n0 passed, 0 failed, 1 skipped\n" in run.stdout


def test_a_malformed_database_url_is_not_quoted(serve):
    url = "postgresql://127.0.0.1:1/db?password=hunter2%zz"

    run = check_matrix("--url", serve().url, "--database-url", url, "--only", "shared")

    assert run.returncode == 1
    assert "psql cannot use the database URL" in run.stdout
    assert "hunter2" not in run.stdout + run.stderr


def test_a_server_that_is_not_there_gets_one_line():
    with reserve(Address()) as closed:
        run = check_matrix("--url", f"http://{Address(*closed.getsockname())}")

    assert run.returncode == 1
    assert re.fullmatch(r"async_checks.py: no answer from http://\S+ .*refused\n", run.stderr)


@pytest.mark.parametrize("arguments, hint", [
    (["--url", "ftp://127.0.0.1:1"], "--url must look like http://"),
    (["--url", "http://127.0.0.1:port"], "--url must look like http://"),
    (["--only", "nothing"], "no check has 'nothing' in its name"),
])
def test_bad_usage_gets_one_line(arguments, hint):
    run = check_matrix(*arguments)

    assert run.returncode == 2
    assert hint in run.stderr and run.stderr.count("\n") == 1


@pytest.mark.parametrize("report", [{}, {"final": None}, {"final": {"terminated": 1}}])
def test_a_field_that_is_missing_or_of_another_type_fails(report):
    with pytest.raises(Failed, match="final.terminated is (missing|1), expected true"):
        expect(report, {"final.terminated": True})
