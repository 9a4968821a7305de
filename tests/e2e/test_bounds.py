"""Waits that a policy could stretch, and the figures and checks that must notice a long one."""

import signal

import pytest
from spillway_lab.stack import wait_until
from support import hold, release, verdict

BLOCKING = {"threads": 1, "queue": 0, "policy": "block", "blockTimeout": "1h"}


@pytest.mark.parametrize("route", [
    {"work": [{"call": {"dispatcher": "full"}}]},
    {"work": [{"submit": {"dispatcher": "full"}}]},
    {"dispatcher": "full"},
], ids=["call", "submit", "stand-in caller"])
def test_max_overrun_ends_a_task_that_policy_block_holds(serve, route):
    node = serve({"server": {"maxOverrun": "50ms"}, "dispatchers": {"full": BLOCKING},
                  "routes": {"/r": route | {"deadline": "200ms", "onDeadline": "continue"}}})
    held = hold(node, "full", running=1)
    assert node.get("/r").status == 504
    node.wait_for_dispatcher("full", blocked=0, expired=1)
    node.wait_for_dispatcher("default-dispatcher", running=0)
    release(node, held)


def test_queue_wait_counts_tasks_that_ended_in_the_queue_but_not_those_refused(serve):
    node = serve({"dispatchers": {"d": {"threads": 1, "queue": 1, "queueTimeout": "100ms"}}})
    held = hold(node, "d", running=1)
    assert verdict(node.get("/dispatch/d")) == (503, "expired", "queue-timeout")
    node.patch("/admin/dispatchers/d", {"queue": 0})
    assert verdict(node.get("/dispatch/d")) == (503, "rejected", "queue-full")
    waited = node.state()["dispatchers"]["d"]["queueWait"]
    assert waited["count"] == 1 and waited["seconds"] >= 0.1
    release(node, held)


def test_a_long_wait_in_an_unbounded_queue_makes_the_node_unready(serve):
    node = serve({"server": {"unreadyAfter": "50ms", "unreadyQueueWait": "50ms"},
                  "dispatchers": {"d": {"threads": 1, "queue": "unbounded"}}})
    held = hold(node, "d", running=1, queued=1)
    wait_until(lambda: node.get("/readyz").json().get("reason") == "saturated", "unreadiness")
    release(node, held)
    wait_until(lambda: node.get("/readyz").status == 200, "readiness")


@pytest.mark.parametrize("serving, status", [(True, 200), (False, 503)])
def test_work_is_accepted_during_the_drain_delay_only_if_asked(serve, serving, status):
    node = serve({"server": {"drainDelay": "1h", "serveWhileDraining": serving}})
    node.send_signal(signal.SIGTERM)
    wait_until(lambda: node.get("/readyz").status == 503, "the drain")
    assert node.post("/dispatch/lab-abort").status == status
