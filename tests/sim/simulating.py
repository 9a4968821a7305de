"""Plays a scenario through the command, and returns what it reports."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import yaml
from spillway_lab import cli
from support import LAB


def command(directory, scenario, *options):
    path = directory / "scenario.yml"
    path.write_text(yaml.safe_dump(scenario))
    return [sys.executable, LAB, "run", path, *options]


def run(directory, scenario, *options):
    """In this process, which saves starting Python for each run."""
    arguments = [str(word) for word in command(directory, scenario, *options)[2:]]
    output, errors = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    with redirect_stdout(output), redirect_stderr(errors):
        status = cli.main(arguments)
    texts = (stream.buffer.getvalue().decode() for stream in (output, errors))
    return subprocess.CompletedProcess(arguments, status, *texts)


def variants(directory, scenario, *options):
    """Each variant's part of the JSON report. Every expectation must have held."""
    ended = run(directory, scenario, "--json", *options)
    assert ended.returncode in (0, 1) and ended.stdout, ended.stderr
    played = json.loads(ended.stdout)["variants"]
    missed = [(name, check) for name, variant in played.items()
              for check in variant["expectations"] if not check["passed"]]
    assert not missed
    return played


def simulate(directory, scenario):
    """For a scenario without variants."""
    (only,) = variants(directory, scenario, "--simulate").values()
    return only


def replies(variant):
    """How many attempts were refused or failed, by sender and reason."""
    return {(each["sentBy"], each["reason"]): each["count"]
            for each in variant["refusals"] + variant["errors"]}
