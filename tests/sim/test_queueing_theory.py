"""Simulated runs against formulas. The seed is fixed, so the bounds can be tight."""

import math

import pytest
from simulating import simulate

REQUESTS = 600_000
EXPONENTIAL = {"distribution": "exponential", "mean": "100ms"}
MEAN = 0.1


def measures(directory, erlangs, dispatcher, step, **more):
    rate = erlangs / MEAN
    pools = {"main": {"size": more.pop("connections", 1)}}
    return simulate(directory, more | {
        "config": {
            "dispatchers": {"web": dispatcher},
            "pools": pools,
            "routes": {"/work": {"dispatcher": "web", "deadline": "1h", "work": [step]}},
        },
        "clients": {"users": {
            "routes": ["/work"], "timeout": "5m",
            "stages": [{"rate": f"{rate}/s", "duration": f"{min(REQUESTS / rate, 86_400):.0f}s"}],
        }},
    })["measures"]


def erlang_b(servers, erlangs):
    loss = 1
    for count in range(1, servers + 1):
        loss = erlangs * loss / (count + erlangs * loss)
    return loss


def erlang_c(servers, erlangs):
    loss = erlang_b(servers, erlangs)
    return loss / (1 - erlangs / servers * (1 - loss))


def share_slower_than(time, servers, erlangs):
    """In M/M/c. A wait, if there is one, is exponential, and the service follows it."""
    waits, service, drain = erlang_c(servers, erlangs), 1 / MEAN, (servers - erlangs) / MEAN
    after_waiting = (drain * math.exp(-service * time) - service * math.exp(-drain * time)) / (
        drain - service)
    return (1 - waits) * math.exp(-service * time) + waits * after_waiting


@pytest.mark.parametrize("time", [EXPONENTIAL, "100ms"], ids=["exponential", "constant"])
def test_without_a_queue_the_loss_is_erlang_b_whatever_the_distribution(tmp_path, time):
    seen = measures(tmp_path, 9, {"threads": 10, "queue": 0}, {"sleep": time})
    assert seen["refused"] / seen["requests"] == pytest.approx(erlang_b(10, 9), abs=0.002)


@pytest.mark.parametrize("threads, step", [
    (10, {"sleep": EXPONENTIAL}), (1000, {"sql": "select 1", "takes": EXPONENTIAL}),
], ids=["for a thread", "for a connection"])
def test_waits_follow_erlang_c(tmp_path, threads, step):
    seen = measures(tmp_path, 8, {"threads": threads, "queue": "unbounded"}, step,
                    connections=10)
    assert seen["succeeded"] == seen["requests"]
    assert share_slower_than(seen["p50"], 10, 8) == pytest.approx(0.5, abs=0.01)
    assert share_slower_than(seen["p99"], 10, 8) == pytest.approx(0.01, rel=0.15)


def test_one_thread_is_m_m_1(tmp_path):
    seen = measures(tmp_path, 0.7, {"threads": 1, "queue": "unbounded"}, {"sleep": EXPONENTIAL})
    mean = MEAN / (1 - 0.7)
    assert seen["p50"] == pytest.approx(mean * math.log(2), rel=0.02)
    assert seen["p99"] == pytest.approx(mean * math.log(100), rel=0.04)


@pytest.mark.parametrize("time", [EXPONENTIAL, "100ms"], ids=["exponential", "constant"])
def test_shared_cores_lose_what_processor_sharing_says_whatever_the_distribution(tmp_path, time):
    """First come, first served would lose far less of the constant work."""
    threads, cores, erlangs = 6, 2, 1.8
    weights = [1]
    for running in range(1, threads + 1):
        weights.append(weights[-1] * erlangs / min(running, cores))
    seen = measures(tmp_path, erlangs, {"threads": threads, "queue": 0}, {"cpu": time}, cores=cores)
    refused = seen["refused"] / seen["requests"]
    assert refused == pytest.approx(weights[-1] / sum(weights), abs=0.003)


@pytest.mark.parametrize("cores, takes", [(1, 0.8), (2, 0.4), (16, 0.1), (None, 0.1)])
def test_a_burst_shares_the_cores_and_ends_together(tmp_path, cores, takes):
    seen = simulate(tmp_path, {
        "cores": cores,
        "config": {"dispatchers": {"web": {"threads": 8, "queue": 0}}},
        "clients": {"users": {"routes": ["/dispatch/web?cpu=100ms"],
                              "stages": [{"burst": 8, "duration": "2s"}]}},
    })["measures"]
    assert seen["p50"] == seen["p99"] == pytest.approx(takes, abs=0.001)
