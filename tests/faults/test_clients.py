"""Clients that crowd, dawdle, vanish, pipeline, or bend the protocol."""

import random
import socket
import time
from contextlib import suppress

import pytest
from spillway_lab.stack import wait_until
from support import hold, release, verdict
from wire import (Wire, chunk, descriptors, frozen, gauge, is_resting, refusal, request,
                  wait_for_clients)

CONFIG = {"dispatchers": {"one": {"threads": 1, "queue": 1000}}}
CHUNKED = "Transfer-Encoding: chunked"
# Their /metrics is a megabyte long, so a client can stop in the middle of it.
MANY_DISPATCHERS = {f"{n:064}": {"threads": 1, "queue": 0} for n in range(200)}


@pytest.fixture(scope="module")
def shared_node(serve_for_module):
    return serve_for_module(CONFIG)


@pytest.fixture
def node(shared_node):
    """Whatever a test does, nothing of it may stay behind in the server."""
    yield shared_node
    wait_for_clients(shared_node, 0)
    shared_node.wait_for_dispatcher("one", running=0, queued=0)
    assert gauge(shared_node, "waiting") == 0


def submitted(node):
    return node.state()["dispatchers"]["one"]["submitted"]


@pytest.mark.parametrize("count", [127, 128, 129, 256, 257, 512])
def test_sockets_that_are_all_ready_at_once_are_all_served(node, count):
    """The server is frozen while they become ready, so that one wake-up sees them all."""
    with frozen(node):
        wires = [Wire(node, request("/livez")) for _ in range(count)]
    assert {wire.reply().status for wire in wires} == {200}
    with frozen(node):
        for wire in wires:
            wire.send(request("/health") + request("/dispatch/one?hold=true"))
    assert {wire.reply().status for wire in wires} == {200}
    node.wait_for_dispatcher("one", running=1, queued=count - 1)
    with frozen(node):
        for wire in wires:
            wire.close()


def test_a_request_may_arrive_a_byte_at_a_time(node):
    body = chunk(b'{"que') + chunk(b'ue": 1000}') + b"0\r\nTrailer: x\r\n\r\n"
    wire, other = Wire(node), Wire(node)
    for byte in request("/admin/dispatchers/one", CHUNKED, method="PATCH", body=body):
        assert other.ask("/livez").status == 200  # So the server has seen the byte before.
        wire.send(bytes([byte]))
    assert wire.reply().json()["settings"]["queue"] == 1000
    wire.close(), other.close()


def test_a_trickle_does_not_put_off_the_client_timeout(serve):
    node = serve({"server": {"clientTimeout": "1s"}, **CONFIG})
    held = hold(node, "one", running=1)
    silent, unended_line = Wire(node), Wire(node, b"GET /dispatch/o")
    trickling = {
        Wire(node, b"GET /dispatch/one HTTP/1.1\r\nX-Slow: "): b"x",
        Wire(node, request("/dispatch/one", "Content-Length: 100000")): b"x",
        Wire(node, request("/dispatch/one", CHUNKED)): chunk(b"x"),
    }
    give_up_at = time.monotonic() + 20
    for wire, drip in trickling.items():
        while not wire.has_input():
            assert time.monotonic() < give_up_at
            with suppress(ConnectionError):
                wire.send(drip)
            time.sleep(0.01)  # The pace of the trickle.
        assert refusal(wire.reply()) == (408, "client-timeout") and wire.has_ended()
    assert silent.has_ended() and unended_line.has_ended()
    release(node, held)  # Waiting for work is not the client's slowness.
    assert submitted(node) == 1


def test_time_spent_idle_is_not_taken_from_the_next_request(serve):
    node = serve({"server": {"clientTimeout": "2s"}})
    clock, wire = Wire(node), Wire(node)
    time.sleep(1.2)  # The idleness under test.
    wire.send(request("/health", "Content-Length: 1"))
    assert clock.has_ended()
    assert wire.send(b"x").reply().status == 200


def test_a_client_that_never_reads_is_dropped_and_holds_up_nobody(serve):
    node = serve({"server": {"clientTimeout": "1s"}, "dispatchers": MANY_DISPATCHERS})
    wire = Wire(node, request("/metrics") * 100, receive_buffer=4096)
    assert wire.input.peek(1)
    wait_for_clients(node, 0)


STAGES = {
    "connected": b"",
    "request-line": b"GET /dispatch/o",
    "headers": request("/dispatch/one")[:-4],
    "body": request("/dispatch/one", "Content-Length: 10", body=b"12345"),
    "chunks": request("/dispatch/one", CHUNKED, body=chunk(b"x") + b"5\r\nab"),
    "continue": request("/dispatch/one", "Content-Length: 1", "Expect: 100-continue"),
    "turned-away": request("/dispatch/one", "Content-Length: 9999999", body=b"x" * 20000),
    "short-task": request("/dispatch/one"),
    "held": request("/dispatch/one?hold=true"),
    "continuing": request("/dispatch/one?sleep=1ms&onDisconnect=continue"),
    "pipeline": request("/dispatch/one") + request("/dispatch/one?hold=true") * 3,
    "probe": request("/async/pekko"),
    "reply": request("/admin/state"),
}


@pytest.mark.parametrize("seen", [False, True], ids=["with-its-bytes", "later"])
def test_a_client_may_leave_in_any_way_at_any_stage(serve, seen):
    node = serve(CONFIG)
    wait_for_clients(node, 0)
    at_rest = descriptors(node)
    if not seen:
        node.freeze()
    wires = [[Wire(node, sent) for _ in range(3)] for sent in STAGES.values()]
    if seen:
        wait_for_clients(node, 3 * (len(wires) - 1))  # Those turned away no longer count.
    for resetting, closing, half_closing in wires:
        resetting.reset()
        closing.close()
        half_closing.socket.shutdown(socket.SHUT_WR)
    node.thaw()
    wait_for_clients(node, 0)
    node.wait_for_dispatcher("one", running=0, queued=0)
    wait_until(lambda: descriptors(node) <= at_rest, "every socket to be closed")
    assert gauge(node, "waiting") == 0


def test_resets_that_race_with_the_suspension_and_the_reply_lose_nothing(serve):
    """A connection is suspended a few turns after its request, and resumed for its reply."""
    node = serve(CONFIG)
    draw = random.Random(1)
    for _ in range(150):
        wires = [Wire(node) for _ in range(8)]
        for wire in wires:
            wire.send(request(f"/dispatch/one?{draw.choice(['', 'sleep=50us', 'hold=true'])}"))
        for wire in wires:
            time.sleep(draw.random() * 0.0002)
            wire.reset()
    wait_for_clients(node, 0)
    ledger = node.wait_for_dispatcher("one", running=0, queued=0)
    assert ledger["submitted"] == ledger["completed"] + ledger["cancelled"] > 0
    assert ledger["submitted"] == node.log().count("GET /dispatch/one ")
    assert gauge(node, "waiting") == 0


def test_a_reset_in_the_middle_of_a_long_reply_does_not_hold_up_a_drain(serve):
    node = serve({"server": {"drainTimeout": "1h"}, "dispatchers": MANY_DISPATCHERS})
    wire = Wire(node, request("/metrics") * 100, receive_buffer=4096)
    assert wire.input.peek(1)
    wire.reset()
    assert node.stop() == 0


def test_a_half_close_counts_as_leaving_and_the_client_is_told(node):
    wire = Wire(node, request("/dispatch/one?hold=true"))
    wire.socket.shutdown(socket.SHUT_WR)
    assert verdict(wire.reply()) == (499, "cancelled", "disconnect") and wire.has_ended()


def test_the_loop_rests_while_clients_and_work_keep_it_waiting(node):
    overflowing_chunk_header = request("/dispatch/one", CHUNKED, body=b"1;" + b"x" * 20000)
    stuck = [STAGES[stage] for stage in ("connected", "headers", "body", "continue", "held")]
    wires = [Wire(node, sent) for sent in [*stuck, STAGES["held"] * 500, overflowing_chunk_header]]
    node.wait_for_dispatcher("one", running=1, queued=1)
    wait_until(lambda: is_resting(node), "the loop to rest", timeout=3)
    for wire in wires:
        wire.reset()


def test_pipelined_requests_are_answered_in_order_one_at_a_time(node):
    targets = ["/dispatch/one?sleep=1ms", "/livez", "/nowhere", "/dispatch/one", "/health?%00"] * 60
    wire = Wire(node, request("/dispatch/one?hold=true"))
    wire.send(b"".join(
        request(target, f"X-Request-Id: {n}", "Content-Length: 2", body=b"{}")
        for n, target in enumerate(targets)))
    node.wait_for_dispatcher("one", running=1, queued=0)
    node.post("/admin/release")
    assert wire.reply().status == 200
    replies = [wire.reply() for _ in targets]
    assert [int(reply.headers["X-Request-Id"]) for reply in replies] == list(range(len(targets)))
    assert [reply.status for reply in replies] == [200, 200, 404, 200, 400] * 60
    wire.close()


def test_head_leaves_no_body_in_the_pipeline(node):
    wire = Wire(node, request("/dispatch/one?sleep=1ms", method="HEAD") + request("/nowhere"))
    assert wire.reply(with_body=False).status == 200 and wire.reply().status == 404
    wire.close()


def test_http_1_0_closes_unless_it_asks_to_stay(node):
    wire = Wire(node)
    kept = wire.ask("/dispatch/one?sleep=1ms", "Connection: keep-alive", version="1.0")
    assert kept.status == 200 and kept.headers["Connection"].lower() == "keep-alive"
    wire.send(b"GET /dispatch/one?sleep=1ms HTTP/1.0\n\n")  # As typed into netcat.
    assert verdict(wire.reply()) == (200, "completed", None) and wire.has_ended()


def test_a_target_may_be_a_whole_url(node):
    wire = Wire(node)
    assert wire.ask("http://localhost:9000/dispatch/one?sleep=2ms").json()["runMs"] >= 2
    wire.close()


def test_a_body_is_invited_only_if_it_will_be_taken(node):
    wire = Wire(node)
    assert wire.ask("/dispatch/one", "Content-Length: 1", "Expect: 100-continue").status == 100
    assert wire.send(b"x").reply().status == 200
    assert wire.ask("/health", "Content-Length: 9999999", "Expect: 100-continue").status == 413
    wire.close()


@pytest.mark.parametrize("target", [
    "/dispatch/one%00x", "/%00", "/dispatch/one?sleep=1ms%00x", "/dispatch/one?sleep%00x=1ms"])
def test_an_encoded_nul_does_not_cut_the_target_short(node, target):
    before = submitted(node)
    assert node.get(target).status == 400 and submitted(node) == before


def test_an_encoded_slash_does_not_separate_segments(node):
    assert node.get("/admin%2Fstate").status == node.get("/dispatch%2fone").status == 400
    assert node.get("/livez?next=%2F").status == 200


@pytest.mark.parametrize("headers, version", [
    (["Content-Length: 5", CHUNKED], "1.1"),
    ([CHUNKED, "content-length: 5"], "1.1"),
    (["Transfer-Encoding : chunked", "Content-Length: 5"], "1.1"),
    (["Content-Length: 5", "Content-Length: 0"], "1.1"),
    (["Transfer-Encoding: gzip, chunked"], "1.1"),
    (["Content-Length: -5"], "1.1"),
    ([CHUNKED, "Connection: keep-alive"], "1.0"),
], ids=str)
def test_a_body_with_no_clear_end_is_refused_and_nothing_after_it_runs(node, headers, version):
    before = submitted(node)
    sent = request("/dispatch/one", *headers, method="POST", version=version, body=b"0\r\n\r\n")
    wire = Wire(node, sent + request("/dispatch/one"))
    assert wire.reply().status in (400, 501)  # libmicrohttpd 1.0 answers some of these itself.
    assert b"Spillway-Outcome" not in wire.input.read() and submitted(node) == before
    wire.close()


def test_a_tunnel_is_refused_before_any_work(node):
    before = submitted(node)
    assert refusal(node.request("CONNECT", "/dispatch/one")) == (501, "not-implemented")
    assert submitted(node) == before


def test_a_reply_keeps_nothing_of_the_one_before_it(serve):
    """These bodies all have one length, which is when a response object is used again."""
    wire = Wire(serve(mode="prod"))
    for path, request_id in [("/a", "first"), ("/b", "second"), ("/c", None), ("/d", "last")]:
        reply = wire.ask(path, *([f"X-Request-Id: {request_id}"] if request_id else []))
        assert f"'{path}'" in reply.json()["detail"]
        assert reply.headers.get_all("X-Request-Id") == ([request_id] if request_id else None)
