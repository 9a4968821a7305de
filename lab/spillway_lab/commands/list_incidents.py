"""spillway-lab list: the incidents that come with Spillway."""

import argparse

from ..scenario.reader import INCIDENTS, incidents, load_scenario


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Each is a scenario file that you can copy, in {INCIDENTS}."


def run(args: argparse.Namespace) -> int:
    scenarios = {name: load_scenario(path) for name, path in incidents().items()}
    width = max(map(len, scenarios))
    for name, scenario in scenarios.items():
        needs_simulating = any(variant.simulated_only for variant in scenario.variants)
        note = " (with --simulate)" if needs_simulating else ""
        print(f"{name:{width}}  {scenario.title}{note}")
    return 0
