"""The benchmarks' yardsticks and verdicts. No speed is measured here."""

import pytest
from bench.figures import Figure, Plan, rate, ratio
from bench.overload import ideal_loss


def test_the_ideal_pool_refuses_what_erlang_b_says():
    assert ideal_loss(seconds=400, seed=1) == pytest.approx(0.285, abs=0.005)


def test_a_ratio_pairs_the_rounds_and_is_judged_by_its_median():
    figure = ratio("a / b", rate("a", [10, 20, 90]), rate("b", [5, 20, 100]), at_least=1.5)
    assert figure.cells() == ["a / b", "1.00", "0.90 to 2.00", "at least 1.50", "MISSED"]
    assert Figure("memory", [14, 15, 99], "{}", at_most=15).met


def test_the_order_reverses_each_round():
    turns = iter(range(6))
    plan = Plan(rounds=3, seconds=1, quiet=True, busy=False)
    results = plan.interleave({"a": turns.__next__, "b": turns.__next__})
    assert results == {"a": [0, 3, 4], "b": [1, 2, 5]}
