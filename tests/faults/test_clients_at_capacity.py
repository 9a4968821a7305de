"""maxWaiting, maxConnections and the descriptor limit: each reached, and then recovered from."""

import os
import resource

import pytest
from spillway_lab.stack import wait_until
from support import verdict
from wire import Wire, frozen, is_resting, refusal, request

DISPATCHERS = {"one": {"threads": 1, "queue": 1000}}
HELD = request("/dispatch/one?hold=true")


def limit_descriptors(count):
    return ["prlimit", f"--nofile={count}"]


def is_let_in(node):
    return node.get("/livez").status == 200


@pytest.mark.parametrize("server, wrapper, places", [
    ({"maxWaiting": 20}, [], 20),
    ({"maxConnections": 40}, [], 36),
    ({}, limit_descriptors(128), 58),
], ids=["maxWaiting", "maxConnections", "descriptors"])
def test_work_past_max_waiting_is_refused_and_operations_still_answer(
        serve, server, wrapper, places):
    node = serve({"server": server, "dispatchers": DISPATCHERS}, wrapper=wrapper)
    assert (f"maxWaiting is cut to {places}" in node.log()) == ("maxWaiting" not in server)
    held = [Wire(node, HELD) for _ in range(places)]
    operator = Wire(node)
    wait_until(lambda: operator.ask("/admin/state").json()["dispatchers"]["one"]["queued"],
               "every place to be taken", holds=lambda queued: queued == places - 1)
    for _ in range(100):
        late = Wire(node, HELD)
        assert verdict(late.reply()) == (503, "rejected", "server-busy") and late.has_ended()
    probing = Wire(node)
    assert refusal(probing.ask("/async/pekko")) == (503, "server-busy")
    assert probing.has_ended() and is_let_in(node)
    assert node.post("/admin/release").json() == {"released": places}
    assert {wire.reply().status for wire in held} == {200}
    assert held[0].ask("/dispatch/one").status == 200
    node.wait_for_dispatcher("one", completed=places + 1, rejected=100)


@pytest.mark.parametrize("server, wrapper, places", [
    ({"maxConnections": 40}, [], 40),
    ({}, limit_descriptors(128), 64),
], ids=["maxConnections", "descriptors"])
def test_a_crowd_past_the_connection_limit_is_told(serve, postgres, server, wrapper, places):
    node = serve({"server": server}, wrapper=wrapper, database=postgres)
    with frozen(node):
        wires = [Wire(node, request("/livez")) for _ in range(places + 200)]
    assert {wire.reply().status for wire in wires[:places]} == {200}
    assert {refusal(wire.reply()) for wire in wires[places:]} == {(503, "server-busy")}
    assert wires[0].ask("/dispatch/lab-abort?pgSleep=1ms").status == 200
    wires[0].close()
    wait_until(lambda: is_let_in(node), "the free place to be given out")


def test_calls_to_a_real_dependency_leave_descriptors_for_operations(serve):
    web = {"web": {"threads": 150, "queue": 1000}}
    service = serve({"dispatchers": web})
    call = {"request": {"dependency": "far", "path": "/dispatch/web?hold=true"}}
    node = serve({"dispatchers": web, "dependencies": {"far": {"url": service.url}},
                  "routes": {"/far": {"dispatcher": "web", "work": [call]}}},
                 wrapper=limit_descriptors(600))
    places = node.state()["server"]["maxWaiting"]
    waiting = [Wire(node, request("/far")) for _ in range(places)]
    service.wait_for_dispatcher("web", running=150)
    node.wait_for_dispatcher("web", queued=places - 150, failed=0)
    assert is_let_in(node)
    for wire in waiting:
        wire.close()


def test_a_client_that_is_turned_away_may_finish_sending_even_after_a_crowd(serve):
    node = serve({"server": {"maxConnections": 2}})
    crowd = [Wire(node) for _ in range(50)]
    assert crowd[-1].input.peek(1)
    assert refusal(node.post("/health", b"x" * 8_000_000)) == (503, "server-busy")


def test_with_no_descriptor_left_clients_wait_and_the_loop_rests(serve, postgres):
    """The limit is lowered under the running server, whose own sums so cannot allow for it."""
    node = serve(database=postgres)
    inside, uploader = Wire(node), Wire(node)
    assert inside.ask("/health").status == uploader.ask("/health").status == 200
    limits = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
    in_use = {int(name) for name in os.listdir(f"/proc/{node.pid}/fd")}
    first_free = min(set(range(len(in_use) + 1)) - in_use)
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
    try:
        outside = [Wire(node, request("/health")) for _ in range(20)]
        query = inside.ask("/dispatch/lab-abort?pgSleep=1ms")
        assert verdict(query) == (503, "failed", "database-unavailable")
        assert "descriptors" in query.json()["detail"]
        wait_until(lambda: is_resting(node), "the loop to rest", timeout=3)
        assert refusal(uploader.ask("/health", "Content-Length: 9999999")) == (413, "too-large")
        node.wait_for_log("cannot accept clients: Too many open files")
    finally:
        resource.prlimit(node.pid, resource.RLIMIT_NOFILE, limits)
    assert {wire.reply().status for wire in outside} == {200}
    assert inside.ask("/dispatch/lab-abort?pgSleep=1ms").status == 200


def test_a_crowd_that_leaves_does_not_come_before_a_new_client(serve):
    node = serve({"dispatchers": DISPATCHERS})
    crowd = [Wire(node, HELD) for _ in range(800)]
    node.wait_for_dispatcher("one", queued=len(crowd) - 1)
    with frozen(node):
        for wire in reversed(crowd):
            wire.close()
        newcomer = Wire(node, request("/admin/state"))
    assert newcomer.reply().json()["dispatchers"]["one"]["queued"] > len(crowd) / 2
    node.wait_for_dispatcher("one", cancelled=len(crowd))
