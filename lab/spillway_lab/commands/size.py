"""`spillway-lab size`: threads, queue and connections for a goal, checked on a real server."""

import argparse
import sys
import textwrap
from collections.abc import Callable

from ..errors import LabError
from ..limits import MAX_DURATION
from ..sizing import frameworks, report
from ..sizing.model import Work
from ..sizing.prediction import Goal, Prediction
from ..sizing.search import Unreachable, next_smaller, smallest
from ..sizing.trial import Measured, Trial
from ..units import parse_duration, parse_percentage, parse_rate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    time = _within(parse_duration, "0.1ms", f"{MAX_DURATION}s")
    count = _within(_parse_count, "1", "100000")
    add = parser.add_argument
    add("--rate", type=_within(parse_rate, "0.001/s", "10000000/s"), required=True,
        help="requests a second at the peak, over all nodes")
    add("--service", type=time, required=True, metavar="TIME",
        help="the mean time that a request works on its thread, --db included")
    add("--db", type=_within(parse_duration, "0s", f"{MAX_DURATION}s"), default=0, metavar="TIME",
        help="the part of --service in which it holds a database connection")
    add("--p99", type=time, required=True, metavar="TIME", help="the latency to keep within")
    add("--max-refused", type=_within(parse_percentage, "0%", "50%"), default=0.01, metavar="SHARE",
        help="how many requests may be refused (default: 1%%)")
    add("--burst", type=_within(_parse_count, "0", "100000"), default=0, metavar="N",
        help="also serve this many that arrive at once, within the same p99")
    add("--nodes", type=count, default=1, metavar="N", help="nodes that share the load")
    add("--max-connections", type=count, metavar="N", help="connections allowed over all nodes")
    add("--duration", type=_within(parse_duration, "1s", "10m"), default=30, metavar="TIME",
        help="how long to measure (default: 30s)")
    add("--seed", type=count, default=1, metavar="N", help="another sample of the same load")
    add("--no-verify", action="store_true", help="predict only, and start no server")


def run(args: argparse.Namespace) -> int:
    if args.db > args.service:
        raise LabError("--db is longer than --service; give --service the whole, --db included")
    if 0 < args.max_refused < parse_percentage("0.001%"):
        raise LabError("--max-refused is finer than the model; use 0.001% or more")
    goal = Goal(
        Work(args.rate, args.service, args.db), args.p99, args.max_refused,
        int(args.burst), int(args.nodes), args.max_connections and int(args.max_connections),
    )
    print(report.describe_goal(goal))
    try:
        answer = smallest(goal)
    except Unreachable as limit:
        print(f"\nThe goal cannot be met: {limit}")
        return 1
    print(report.describe_answer(answer), end="\n\n", flush=True)
    candidates = [answer, *filter(None, [next_smaller(answer)])]
    measured = [] if args.no_verify else _verify(goal, candidates, args.duration, int(args.seed))
    print(report.comparison(goal, candidates, measured))
    is_missed = bool(measured) and report.verdict(goal, measured[0]) is report.Verdict.MISSED
    if is_missed:
        print("\nThe server missed the goal with these sizes. If this machine was busy, try again;"
              " if not, add a thread.")
    for title, text in frameworks.settings(answer.sizes, goal.burst).items():
        print(f"\n{title}\n{textwrap.indent(text, '    ')}")
    return int(is_missed)


def _verify(goal: Goal, candidates: list[Prediction], duration: float, seed: int) -> list[Measured]:
    trial = Trial(goal, candidates, duration)
    if obstacle := trial.obstacle():
        print(f"Not checked: {obstacle}.\n")
        return []
    print(
        f"Checking one node for {trial.seconds:.0f}s, {report.describe_speed(trial.speed)}"
        " (--no-verify skips this).\n", file=sys.stderr,
    )
    measured = trial.run(seed)
    if trial.warning:
        print(trial.warning, end="\n\n")
    return measured


def _parse_count(text: object) -> float:
    if not str(text).isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return float(str(text))


def _within(parse: Callable[[object], float], least: str, most: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        return round(parse(text), 12)  # Unrounded, 100us is a hair less than 0.1ms.

    def convert(text: str) -> float:
        try:
            value = read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        if not read(least) <= value <= read(most):
            raise argparse.ArgumentTypeError(f"{text!r} is out of range; use {least} to {most}")
        return value

    return convert
