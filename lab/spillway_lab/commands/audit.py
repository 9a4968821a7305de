"""`spillway-lab audit`: the pools in Java sources that can lose or hide work."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from ..audit.rules import examine
from ..audit.tree import read_tree
from ..text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="a source tree, or one file")
    parser.add_argument("--strict", action="store_true",
                        help="exit 1 if anything is found, or a file could not be read")
    parser.add_argument("--include-tests", action="store_true", help="read test code as well")


def run(args: argparse.Namespace) -> int:
    tree = read_tree(args.directory, args.include_tests)
    findings = examine(tree.sources)
    for each in findings:
        print(printable(f"{each.path}:{each.line}: {each.rule.name}: {each.message}"))
    if findings:
        print()
    for rule, count in Counter(each.rule for each in findings).items():
        print(f"{count:4} {rule.name:20} {rule.fix}")
    print(f"{_count(len(findings), 'finding')} in {_count(tree.files_read, 'Java file')}")
    if tree.tests_skipped:
        print(f"{_count(tree.tests_skipped, 'test file')} left out; --include-tests reads them")
    for reason in tree.skipped:
        print(printable(f"skipped {reason}"), file=sys.stderr)
    return 1 if args.strict and (findings or tree.skipped) else 0


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
