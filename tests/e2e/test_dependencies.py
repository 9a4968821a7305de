"""Dependencies and the `request` step, with stand-ins. Real ones are in tests/faults."""

import json
import signal
import subprocess

import pytest
from spillway_lab.stack import server_binary, wait_until
from support import verdict

PATCH = "/admin/dependencies/pay"
NEVER = "1h"
BREAKER = {"window": 2, "halfOpenCalls": 1, "openFor": NEVER}


def config(work=({"request": "pay"},), route=None, **settings):
    return {"dispatchers": {"web": {"threads": 8, "queue": 8}},
            "dependencies": {"pay": {"latency": "1ms", **settings}},
            "routes": {"/pay": {"dispatcher": "web", "work": list(work), **(route or {})}}}


def ledger(node, **expected):
    """The dependency's state, once it shows what is expected."""
    return wait_until(lambda: node.state()["dependencies"]["pay"], f"pay to show {expected}",
                      holds=lambda state: expected.items() <= state.items())


def test_a_call_takes_its_latency_and_is_counted(serve):
    node = serve(config(latency="30ms"))
    body = node.get("/pay").json()
    assert body["dependencyMs"] >= 30
    assert "dependency" not in body
    ledger(node, attempts=1, succeeded=1, active=0, breaker=None)
    metrics = node.get("/metrics").text
    assert 'spillway_dependency_attempts_total{dependency="pay"} 1' in metrics
    assert 'spillway_dependency_call_seconds_count{dependency="pay"} 1' in metrics


def test_each_attempt_has_its_own_timeout_and_the_backoff_holds_the_thread(serve):
    retry = {"attempts": 3, "backoff": "20ms", "jitter": False}
    node = serve(config(latency=NEVER, timeout="10ms", retry=retry))
    reply = node.get("/pay")
    assert verdict(reply) == (500, "failed", "dependency-timeout")
    assert reply.json()["dependency"] == "pay"
    assert reply.json()["dependencyMs"] >= 3 * 10 + 20 + 40
    ledger(node, attempts=3, timedOut=3, retries=2)


@pytest.mark.parametrize("retry, attempts", [
    ({"attempts": 3}, 3 * 8),
    ({"attempts": 3, "when": ["timeout"]}, 8),
    ({"attempts": 3, "budget": "1%"}, 8 + 10),
    ({"attempts": 3, "budget": "0%"}, 8),
])
def test_what_is_retried(serve, retry, attempts):
    node = serve(config(errors="100%", retry=retry))
    for _ in range(8):
        assert verdict(node.get("/pay")) == (500, "failed", "dependency-failed")
    ledger(node, attempts=attempts, failed=attempts)


def test_errors_follow_the_seed(serve):
    def statuses():
        node = serve(config(latency=0, errors="30%"))
        return [node.get("/pay").status for _ in range(60)]

    first = statuses()
    assert first == statuses()
    assert 8 <= first.count(500) <= 28


def test_the_pool_bounds_connections_and_waiters(serve):
    node = serve(config(latency=NEVER, connections=1, maxWaiters=1))
    active = node.send("/pay")
    ledger(node, active=1)
    waiting = node.send("/pay")
    ledger(node, active=1, waiters=1)
    assert verdict(node.get("/pay")) == (503, "failed", "dependency-busy")
    active.disconnect()
    ledger(node, active=1, waiters=0, cancelled=1)
    assert node.patch(PATCH, {"acquireTimeout": "5ms"}).status == 200
    assert verdict(node.get("/pay")) == (503, "failed", "dependency-busy")
    waiting.disconnect()
    ledger(node, attempts=4, active=0, refused=2, cancelled=2)


def test_a_deadline_stops_the_call_unless_the_route_continues(serve):
    node = serve(config(latency=NEVER, route={"deadline": "20ms"}))
    assert node.get("/pay").status == 504
    ledger(node, cancelled=1, active=0)
    node = serve(config(latency="200ms", route={"deadline": "50ms", "onDeadline": "continue"}))
    assert node.get("/pay").status == 504
    ledger(node, succeeded=1, cancelled=0)


def test_an_open_breaker_refuses_and_is_not_retried(serve):
    node = serve(config(errors="100%", retry={"attempts": 5}, breaker=BREAKER))
    # Two attempts were sent before it opened, so a retry by the client is not safe.
    assert verdict(node.get("/pay")) == (500, "failed", "breaker-open")
    assert verdict(node.get("/pay")) == (503, "failed", "breaker-open")
    ledger(node, attempts=4, failed=2, refused=2, shortCircuited=2, breaker="open")
    metrics = node.get("/metrics").text
    assert 'spillway_dependency_breaker{dependency="pay",state="open"} 1' in metrics


def test_a_half_open_breaker_admits_only_its_trials(serve):
    node = serve(config(errors="100%", breaker={**BREAKER, "openFor": "1ms"}))
    assert [node.get("/pay").status for _ in range(2)] == [500, 500]
    node.patch(PATCH, {"errors": "0%", "latency": NEVER})
    node.get("/dispatch/web?sleep=2ms")
    trial = node.send("/pay")
    ledger(node, breaker="half-open", active=1)
    assert node.get("/pay").json()["reason"] == "breaker-open"
    trial.disconnect()
    ledger(node, breaker="half-open", active=0)
    node.patch(PATCH, {"latency": 0})
    assert node.get("/pay").status == 200
    ledger(node, breaker="closed")


def test_only_naming_the_breaker_or_a_reset_closes_it(serve):
    settings = {"errors": "100%", "retry": {"attempts": 2}, "breaker": BREAKER}
    node = serve(config(**settings))
    node.get("/pay")
    assert node.patch(PATCH, {"latency": "2ms"}).json()["breaker"] == "open"
    node.write_config(config(connections=7, **settings))
    node.send_signal(signal.SIGHUP)
    wait_until(lambda: ledger(node)["settings"]["connections"] == 7, "the reload")
    ledger(node, breaker="open", failed=2)

    assert node.patch(PATCH, {"breaker": BREAKER}).json()["breaker"] == "closed"
    node.get("/pay")
    ledger(node, breaker="open", failed=4)
    assert node.post("/admin/reset").status == 200
    ledger(node, breaker="closed", attempts=0)
    assert node.patch(PATCH, {"breaker": None}).json()["breaker"] is None


def test_a_patch_spares_attempts_that_have_started(serve):
    node = serve(config(latency=NEVER))
    earlier = node.send("/pay")
    ledger(node, active=1)
    node.patch(PATCH, {"latency": 0, "timeout": "1ms"})
    assert node.get("/pay").status == 200
    ledger(node, active=1, succeeded=1, timedOut=0)
    earlier.disconnect()


def test_on_failure_runs_in_place_of_failing(serve):
    work = [{"request": {"dependency": "pay", "onFailure": [{"sleep": "20ms"}]}}]
    node = serve(config(work, errors="100%"))
    body = node.get("/pay").json()
    assert (body["degraded"], body["degradedBy"]) == (True, "dependency-failed")
    assert body["runMs"] >= 20
    node.patch(PATCH, {"errors": "0%"})
    assert "degraded" not in node.get("/pay").json()


@pytest.mark.parametrize("changes, message", [
    ({"url": "http://127.0.0.1:1"}, "config file"),
    ({"URL": None}, "config file"),
    ({"errors": "150%"}, "errors"),
    ({"connections": 0}, "connections"),
    ({"retry": {"backoff": "1s"}}, "attempts"),
    ({"breaker": {"windw": 3}}, "window"),
])
def test_a_bad_patch_changes_nothing(serve, changes, message):
    node = serve(config())
    before = ledger(node)
    reply = node.patch(PATCH, changes)
    assert (reply.status, ledger(node)) == (400, before)
    assert message in reply.json()["detail"]


@pytest.fixture
def check(tmp_path):
    def run(settings):
        (tmp_path / "c.yml").write_text(json.dumps(settings))
        done = subprocess.run([server_binary("dev"), "check", "--config", tmp_path / "c.yml"],
                              capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr
    return run


@pytest.mark.parametrize("settings, warning", [
    (config(), "has no timeout"),
    (config(timeout="2s", retry={"attempts": 3, "backoff": "1s"}, route={"deadline": "8s"}),
     "can take 9s"),
    (config(timeout="1s", connections=2), "more threads (8)"),
    (config(timeout="1s", maxWaiters=0), "no bulkhead"),
    (config(timeout="1s", connections=2, maxWaiters=0, retry={"attempts": 3}), None),
])
def test_check_warns_of_the_traps(check, settings, warning):
    status, output = check(settings)
    assert status == 0
    about_pay = [line for line in output.splitlines() if "warning" in line and "pay" in line]
    assert [warning in line for line in about_pay] == [True] * bool(warning)


@pytest.mark.parametrize("settings, message", [
    (config([{"request": "pai"}]), "did you mean 'pay'"),
    (config([{"request": {"dependency": "pay", "path": "refund"}}]), "start with /"),
    (config([{"request": {"dependency": "pay", "method": "GET /x"}}]), "method"),
    (config(url="http://127.0.0.1:1"), "in place of"),
    (config(latency=None, url="ftp://ann:hunter2@127.0.0.1"), "http://"),
    (config(latency=None, url="http://ann:hunter2@127.0.0.1/?key=1"), "query"),
    (config(retry={"attempts": 2, "backoff": "2s", "maxBackoff": "1s"}), "maxBackoff"),
    ({"dependencies": {f"d{n}": {"latency": 0} for n in range(257)}}, "256"),
])
def test_check_names_the_mistake(check, settings, message):
    status, output = check(settings)
    assert status != 0 and message in output and "hunter2" not in output
