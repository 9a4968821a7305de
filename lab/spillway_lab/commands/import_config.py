"""`spillway-lab import`: a JVM service's config files and metrics as a config or a scenario."""

import argparse
import sys
from pathlib import Path

from ..errors import LabError
from ..importer.convert import Options, convert
from ..importer.notes import Notes
from ..importer.render import as_yaml
from ..text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE",
                        help="config files (.conf, .yml, .properties), and one or two Prometheus"
                             " scrapes of the running service; either may be left out")
    parser.add_argument("--scenario", action="store_true",
                        help="write a scenario, with the scrape's rate and mix of routes")
    parser.add_argument("--profile", action="append", default=[], metavar="NAME[,NAME]",
                        help="the active Spring profiles (default: those the file activates)")
    parser.add_argument("--cores", type=int, metavar="N",
                        help="cores that the JVM sees in production (default: the scrape's, or"
                             " this machine's)")
    parser.add_argument("--executor", action="append", default=[], metavar="PREFIX",
                        help="where the service keeps an executor's sizes; may be repeated")
    parser.epilog = (
        "The result goes to stdout, and what was measured, assumed or left out to stderr."
    )


def run(args: argparse.Namespace) -> int:
    if args.cores is not None and not 1 <= args.cores <= 10_000:
        raise LabError(f"--cores is {args.cores}; use 1 to 10000")
    profiles = [name.strip() for text in args.profile for name in text.split(",") if name.strip()]
    executors = list(dict.fromkeys(prefix.strip(".-_") for prefix in args.executor))
    notes = Notes()
    result = convert(args.files, Options(profiles, executors, args.cores, args.scenario), notes)
    names = printable(", ".join(path.name for path in args.files))
    command = "run FILE" if args.scenario else "up --config FILE"
    print(f"# Imported from {names}. Run it: spillway-lab {command}")
    print(as_yaml(result), end="", flush=True)
    for line in notes.lines():
        print(printable(line), file=sys.stderr)
    return 0
