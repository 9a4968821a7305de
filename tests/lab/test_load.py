"""The load that the engine sends: its timing in a simulation, and its handling of real replies."""

import json
import statistics
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from spillway_lab.engine import Clock, Outcome, Window, play, play_against, survey
from spillway_lab.scenario.load import Client, Retry, Route, Stage
from spillway_lab.scenario.model import Variant

HEALTH = {Route("/health"): 1}


def counts(edges, *stages, arrivals="even"):
    """How many requests are due between each edge and the next."""
    windows = [Window(start=start, end=end) for start, end in zip(edges, edges[1:])]
    result = play(Variant([Client("c", HEALTH, stages, arrivals)]), Clock.SIMULATED, windows)
    return [result.summaries[window].requests for window in windows]


@contextmanager
def scripted_server(answer):
    """`answer` gives a status, a reason and headers for each request to /work."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, reason, headers = answer() if self.path.startswith("/work") else (404, None, {})
            body = json.dumps({"reason": reason}).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def send(answer, stage=Stage(0.001, burst=1), route="/work", **options):
    client = Client("c", {Route(route): 1}, [stage], "even", **options)
    with scripted_server(answer) as url:
        return play_against(url, Variant([client])).summary


def answering(status, reason=None, **headers):
    return lambda: (status, reason, {key.replace("_", "-"): text for key, text in headers.items()})


def test_stages_follow_each_other():
    due = [0.25, 0.75, 2, 2.125, 2.375, 2.625, 2.875]
    edges = [edge for moment in due for edge in (moment - 0.001, moment + 0.001)]
    in_windows = counts(edges, Stage(1, 2), Stage(1, 0), Stage(1, 4, burst=2))
    assert (in_windows[::2], sum(in_windows)) == ([1, 1, 2, 1, 1, 1, 1], 8)


@pytest.mark.parametrize("rate, ramp_to, halves", [(0, 100, [125, 375]), (100, 0, [375, 125])])
def test_a_ramp_is_a_straight_line(rate, ramp_to, halves):
    assert counts([0, 5, 10], Stage(10, rate, ramp_to)) == halves


def test_a_ramp_may_start_from_nothing_just_as_a_request_is_due():
    assert sum(counts([0, 2.5], Stage(0.5, 5), Stage(2, 0, 20))) in (22, 23)


def test_poisson_counts_vary_as_much_as_their_mean():
    in_each_second = counts(range(101), Stage(100, 100), arrivals="poisson")
    assert statistics.mean(in_each_second) == pytest.approx(100, rel=0.04)
    assert statistics.stdev(in_each_second) == pytest.approx(10, rel=0.25)


def test_a_clients_load_depends_on_the_seed_and_on_no_other_client():
    client = Client("c", {Route("/a"): 9, Route("/b"): 1}, [Stage(20, 100)])
    alone = survey([client], 7)["clients"]["c"]
    assert survey([replace(client, name="other"), client], 7)["clients"]["c"] == alone
    assert survey([client], 8)["clients"]["c"] != alone
    assert alone["routes"]["/b"] / alone["requests"] == pytest.approx(0.1, abs=0.02)
    assert play(Variant([client], seed=7), Clock.SIMULATED).summary.requests == alone["requests"]


def test_requests_leave_without_waiting_for_replies():
    everyone = threading.Barrier(120, timeout=10)

    def answer_once_all_are_here():
        everyone.wait()
        return 200, None, {}

    assert send(answer_once_all_are_here, Stage(0.2, 600)).outcomes == {Outcome.OK: 120}


def test_a_path_outside_ascii_is_sent_encoded():
    assert send(answering(200), route="/work/caf\u00e9").outcomes == {Outcome.OK: 1}


@pytest.mark.parametrize("answer, outcome, sender_and_reason", [
    (answering(503, "queue-full", Spillway_Node="n"), Outcome.REFUSED, ("n", "queue-full")),
    (answering(504, "deadline", Spillway_Node="n"), Outcome.FAILED, ("n", "deadline")),
    (answering(502), Outcome.FAILED, ("server", "http-502")),
    (answering(302, Location="/", Spillway_Node="n"), Outcome.FAILED, ("n", "http-302")),
])
def test_a_reply_is_put_down_to_its_sender(answer, outcome, sender_and_reason):
    summary = send(answer)
    assert summary.outcomes == {outcome: 1}
    assert summary.refusals + summary.failures == {sender_and_reason: 1}


def test_each_attempt_has_the_whole_timeout():
    route = Route("/dispatch/default-dispatcher?sleep=1s")
    client = Client("c", {route: 1}, [Stage(0.001, burst=1)], timeout=0.05, retry=Retry(3))
    result = play(Variant([client], settle=0), Clock.SIMULATED)
    assert (result.summary.outcomes, result.summary.attempts) == ({Outcome.TIMEOUT: 1}, 3)
    assert result.figures["ended"] >= 0.15


@pytest.mark.parametrize("status, retry, attempts", [
    (503, Retry(3), 3),
    (500, Retry(3), 1),
    (500, Retry(3, frozenset({"failed"})), 3),
    (503, Retry(3, budget=0), 1),
])
def test_what_is_retried(status, retry, attempts):
    assert send(answering(status, Spillway_Node="n"), retry=retry).attempts == attempts


def test_retry_after_delays_the_retry_or_ends_the_request():
    retry, moments = Retry(2, obey_retry_after=True), []
    send(lambda: moments.append(time.monotonic()) or (503, None, {"Retry-After": 1}), retry=retry)
    assert moments[1] - moments[0] >= 0.99
    assert send(answering(503, Retry_After="3600"), retry=retry).attempts == 1
