"""When a scenario's requests are due, as the engine counts them."""

import statistics
from dataclasses import replace

import pytest
from spillway_lab.engine import Clock, Outcome, Window, play, survey
from spillway_lab.scenario.load import Client, Route, Stage
from spillway_lab.scenario.model import Variant

HEALTH = {Route("/health"): 1}


def counts(edges, *stages, arrivals="even"):
    """How many requests are due between each edge and the next."""
    windows = [Window(start=start, end=end) for start, end in zip(edges, edges[1:])]
    result = play(Variant([Client("c", HEALTH, stages, arrivals)]), Clock.SIMULATED, windows)
    return [result.summaries[window].requests for window in windows]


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


def test_a_path_outside_ascii_keeps_its_spelling_in_the_result():
    route = Route("/caf\u00e9")
    result = play(Variant([Client("c", {route: 1}, [Stage(1, burst=2)])]), Clock.SIMULATED)
    assert result.summaries[Window(route=route)].outcomes == {Outcome.FAILED: 2}
    assert result.warnings == ["2 requests for /caf\u00e9 got 404: the server has no such route."]
