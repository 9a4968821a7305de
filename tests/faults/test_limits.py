"""The limits on a request, at their edges, in the optimised build under a memory cap."""

import fcntl
import re
import termios
import time
from email.utils import parsedate_to_datetime

import pytest
from spillway_lab.stack import wait_until
from support import PROD_SERVER, verdict
from wire import Wire, chunk, loop_is_asleep, loop_seconds, refusal, request, wait_for_clients

MIB = 2**20
CHUNKED = "Transfer-Encoding: chunked"
TOKEN = {"Authorization": "Bearer secret"}
TOO_LARGE = (413, "too-large")


def capped(serve, megabytes, config=None):
    """A sanitizer reserves terabytes of address space, so SPILLWAY_BINARY has no say here."""
    return serve(config, mode="prod", binary=PROD_SERVER,
                 wrapper=["prlimit", f"--as={megabytes * MIB}"],
                 env={"SPILLWAY_ADMIN_TOKEN": "secret"})


@pytest.fixture(scope="module")
def node(serve_for_module):
    return capped(serve_for_module, 128, {"routes": {"/r": {"dispatcher": "lab-abort"}}})


def retune(node, body, name="dispatchers/lab-abort"):
    return node.patch(f"/admin/{name}", body, TOKEN)


def submitted(node):
    return node.state()["dispatchers"]["lab-abort"]["submitted"]


def test_a_body_may_have_a_mebibyte(node):
    assert node.post("/r", b"x" * MIB).status == 200
    assert Wire(node).ask("/r", CHUNKED, body=chunk(b"x" * MIB) + chunk(b"")).status == 200
    before = submitted(node)
    assert refusal(node.post("/r", b"x" * (MIB + 1))) == TOO_LARGE
    assert refusal(node.post("/r", b"x" * 20 * MIB)) == TOO_LARGE
    # Neither of these is ever finished, so the refusal cannot have waited for its end.
    assert refusal(Wire(node).ask("/r", f"Content-Length: {2**62}")) == TOO_LARGE
    reply = Wire(node).ask("/r", CHUNKED, body=chunk(b"x" * MIB) + chunk(b"x"))
    assert refusal(reply) == TOO_LARGE and "1048576" in reply.text
    assert submitted(node) == before


def start_uploads(node, count):
    """Each lacks its last byte, and so keeps its memory."""
    unfinished = request("/livez", f"Content-Length: {MIB}", body=b"x" * (MIB - 1))
    wires = []
    for _ in range(count):
        wires.append(Wire(node, unfinished))
        wait_until(lambda: has_read_everything(node, wires[-1]), "the upload to be read")
    return wires


def has_read_everything(node, wire):
    unacknowledged = fcntl.ioctl(wire.socket, termios.TIOCOUTQ, bytes(4))
    return not any(unacknowledged) and loop_is_asleep(node)


@pytest.mark.parametrize("megabytes, kept", [(256, [64]), (56, range(1, 56))],
                         ids=["limit", "memory"])
def test_bodies_share_64_mebibytes_or_what_memory_there_is(serve, megabytes, kept):
    node = capped(serve, megabytes)
    wires = start_uploads(node, 66)
    assert node.get("/livez").status == 200
    refused = [wire for wire in wires if wire.has_input()]
    assert len(wires) - len(refused) in kept
    assert {refusal(wire.reply()) for wire in refused} == {(503, "server-busy")}
    assert {wire.send(b"x").reply().status for wire in wires if wire not in refused} == {200}
    assert node.post("/dispatch/lab-abort", b"x" * MIB).status == 200


def head_of(size, *headers):
    bare = request("/r", *headers, "X-Pad: ")
    return request("/r", *headers, "X-Pad: " + "x" * (size - len(bare)))


def test_a_head_may_have_8_kibibytes_and_100_fields(node):
    wire = Wire(node)
    fields = [f"X-Field-{n}: value" for n in range(98)]
    for headers in ([], fields, ["Cookie: a=" + "x" * 5000], ["X-Request-Id: " + "\xff" * 8000]):
        assert wire.send(head_of(8192, *headers)).reply().status == 200
    reply = wire.send(head_of(8193)).reply()
    assert refusal(reply) == (431, "too-large") and "8192" in reply.text and wire.has_ended()
    reply = Wire(node, head_of(8192, *fields, "One: more")).reply()
    assert refusal(reply) == (431, "too-large") and "100 headers" in reply.text
    assert Wire(node, b"GET /r HTTP/1.1\r\nX-Endless: " + b"x" * 20000).reply().status == 431
    assert Wire(node, b"GET /" + b"x" * 20000).reply().status == 414


@pytest.mark.parametrize("header, status", [
    (f"Content-Length: {MIB + 1}", 413), ("X-Pad: " + "x" * 8192, 431), ("Host: other", 400),
], ids=["body", "head", "two-hosts"])
def test_a_request_that_is_turned_away_gets_a_date_and_head_gets_no_body(node, header, status):
    reply = Wire(node).ask("/r", header)
    assert refusal(reply)[0] == status
    assert abs(parsedate_to_datetime(reply.headers["Date"]).timestamp() - time.time()) < 60
    wire = Wire(node, request("/r", header, method="HEAD"))
    head = wire.reply(with_body=False)
    assert (head.status, int(head.headers["Content-Length"])) == (status, len(reply.body))
    assert wire.has_ended()


@pytest.mark.parametrize("pipelined", [b"", request("/livez") * 400], ids=["alone", "pipelined"])
def test_however_a_head_fills_the_connections_memory_work_that_runs_is_answered(node, pipelined):
    before, statuses = submitted(node), []
    for size in (3000, 8192):
        for count in range(0, 280, 3):
            headers = ["X-Request-Id: " + "x" * 255, *["A: b"] * count]
            wire = Wire(node, head_of(size, *headers) + pipelined)
            statuses.append(wire.reply().status)
            wire.reset()
    assert set(statuses) == {200, 431} and submitted(node) - before == statuses.count(200)


@pytest.mark.parametrize("body, status, message", [
    (b"[" * 2048 + b"]" * 2048, 400, "expected a map"),
    (b"[" * 2049 + b"]" * 2049, 400, "nested more than 2048 deep"),
    (b'{"a":' * 90_000, 400, "nested more than 2048 deep"),
    (b"[" + b"0," * 99_999 + b"0]", 400, "expected a map"),
    (b"[" + b"0," * 100_000 + b"0]", 413, "more than 100000 JSON values"),
    (b"[" + b"{}," * 349_000 + b"{}]", 413, "more than 100000 JSON values"),
    (b'{"' + b"k" * 1_000_000 + b'": 1}', 400, "unknown key 'kkk"),
    (b'{"policy": "' + b"a." * 500_000 + b'"}', 400, "policy: 'a.a."),
    (b'{"threads": ' + b"9" * 1_000_000 + b"}", 400, "too big"),
    (b'{"threads": 1e999}', 400, "overflow"),
], ids=lambda value: repr(value)[:24])
def test_json_is_read_up_to_its_limits(node, body, status, message):
    reply = retune(node, body)
    assert reply.status == status and message in reply.json()["detail"] and len(reply.body) < 1000


@pytest.mark.parametrize("name, key, most, too_much", [
    ("dispatchers/lab-blocking-dispatcher", "threads", 4096, 4097),
    ("dispatchers/lab-blocking-dispatcher", "maxThreads", 4096, 2**32 + 4096),
    ("dispatchers/lab-blocking-dispatcher", "queue", 1_000_000, 1_000_001),
    ("dispatchers/lab-blocking-dispatcher", "permits", 1_000_000, "9" * 30),
    ("dispatchers/lab-blocking-dispatcher", "keepAlive", "3600s", "3600.001s"),
    ("dispatchers/lab-blocking-dispatcher", "queueTimeout", "3600s", "9" * 400 + "h"),
    ("pools/main", "size", 1000, 1001),
    ("pools/main", "maxWaiters", 1_000_000, 2**32 - 1),
    ("pools/main", "statementTimeout", "3600s", "61m"),
], ids=lambda value: str(value)[-16:])
def test_a_setting_may_reach_its_limit_and_the_refusal_states_it(node, name, key, most, too_much):
    assert retune(node, {key: most}, name).json()["settings"][key] == most
    reply = retune(node, {key: too_much}, name)
    assert refusal(reply) == (400, "bad-request")
    assert re.search(rf"{key}: .* to {most}\b", reply.json()["detail"])


@pytest.mark.parametrize("parameter", ["cpu", "sleep", "pgSleep", "deadline"])
def test_a_duration_in_a_query_may_not_pass_an_hour(node, parameter):
    reply = node.get(f"/dispatch/lab-abort?{parameter}=3601s")
    assert reply.status == 400 and re.match(f"{parameter}: .* to 3600s", reply.json()["detail"])


def test_more_threads_than_memory_allows_is_a_refusal_and_not_the_end(serve):
    node = capped(serve, 96, {"dispatchers": {"huge": {"threads": 4096, "queue": 0}}})
    wires = [Wire(node) for _ in range(300)]
    wait_for_clients(node, len(wires))
    for wire in wires:
        wire.send(request("/dispatch/huge?hold=true"))
    node.wait_for_dispatcher("huge", submitted=len(wires))
    assert node.post("/admin/release", headers=TOKEN).status == 200
    assert {verdict(wire.reply()) for wire in wires} == {
        (200, "completed", None), (503, "rejected", "no-thread")}
    assert node.get("/dispatch/huge").status == 200


def test_when_work_fills_the_address_space_operations_still_answer(serve):
    node = capped(serve, 64, {"dispatchers": {"huge": {"threads": 4096, "queue": 0},
                                              "deep": {"threads": 1, "queue": 10_000}}})
    assert node.get("/dispatch/deep").status == 200  # This starts its thread.
    wires, refusals = [], []
    for name in ("huge", "deep"):  # First threads take the room, and then queued requests.
        while True:
            wire = Wire(node, request(f"/dispatch/{name}?hold=true"))
            assert [node.get("/livez").status for _ in range(2)] == [200, 200]
            if wire.has_input():
                break
            wires.append(wire)
        refusals.append(verdict(wire.reply())[2])
    assert refusals == ["no-thread", "server-busy"]
    node.wait_for_log("address space")
    assert node.get("/admin/state").status == 200
    assert node.post("/admin/release", headers=TOKEN).json() == {"released": len(wires)}
    assert {wire.reply().status for wire in wires} == {200}


def json_keys(scale):
    body = b"{" + b",".join(b'"key%d": 1' % n for n in range(1000 * scale)) + b"}"
    return request("/admin/pools/main", f"Content-Length: {len(body)}",
                   "Authorization: Bearer secret", method="PATCH", body=body), 1


INPUTS = {
    "body": lambda scale: (
        request("/r", f"Content-Length: {100_000 * scale}", body=b"x" * 100_000 * scale), 1),
    "chunks": lambda scale: (
        request("/r", CHUNKED, body=chunk(b"x") * 10_000 * scale + chunk(b"")), 1),
    "headers": lambda scale: (request("/r", *[f"X-{n}: {'x' * 50}" for n in range(9 * scale)]), 1),
    "pipeline": lambda scale: (request("/livez") * 40 * scale, 40 * scale),
    "json": json_keys,
}


@pytest.mark.parametrize("kind", INPUTS)
def test_ten_times_the_input_costs_about_ten_times_as_much(node, kind):
    """In CPU time, the least of several tries. A quadratic cost would be a hundred times."""
    def cost(scale):
        sent, replies = INPUTS[kind](scale)
        wire, before = Wire(node), loop_seconds(node)
        for _ in range(10 // scale):
            wire.send(sent)
            assert {wire.reply().status for _ in range(replies)} <= {200, 400}
        wait_until(lambda: loop_is_asleep(node), "the loop to sleep, which settles its CPU time")
        return (loop_seconds(node) - before) / (10 // scale)

    small, large = map(min, zip(*[(cost(1), cost(10)) for _ in range(5)]))
    assert 0 < large < 40 * small
