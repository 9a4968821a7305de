"""A probe's time and memory are bounded while it is queued, and while its report is unread."""

import json

import pytest
from spillway_lab.stack import wait_until
from wire import Wire, refusal, request

pytestmark = pytest.mark.torture


def test_a_probe_that_is_still_queued_ends_at_its_time_limit(serve):
    node = serve({"dispatchers": {"lab-coordinator": {"threads": 1, "queue": 1}}})
    holder = node.send("/dispatch/lab-coordinator?hold=true&deadline=1h")
    node.wait_for_dispatcher("lab-coordinator", running=1)
    wire = Wire(node)
    wire.socket.settimeout(70)
    assert refusal(wire.ask("/async/pekko")) == (504, "deadline")
    node.wait_for_dispatcher("lab-coordinator", queued=0, expired=1)
    holder.disconnect()


def test_unread_reports_count_against_the_probes_memory(serve):
    """The largest script needs nine tenths of that memory, and its report is megabytes long."""
    node = serve({"server": {"clientTimeout": "10m"}}, mode="prod")
    body = json.dumps({"dispatcher": {"threads": 1, "queue": 0},
                       "steps": [{"op": "submit"}] * 2000}).encode()
    script = request("/async/script", f"Content-Length: {len(body)}", method="POST", body=body)
    unread = []
    for _ in range(8):
        wire = Wire(node, script, receive_buffer=4096)
        wait_until(wire.has_input, "a reply", timeout=60)
        if b" 200 " not in wire.input.peek()[:16]:
            break
        unread.append(wire)
    assert unread and refusal(wire.reply()) == (503, "probe-busy")
    for wire in unread:
        wire.reset()
    assert Wire(node, script).reply().status == 200
