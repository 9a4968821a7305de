"""The settings that `spillway-lab size` prints, tried on the real JDK, Tomcat and server."""

import json
import re
import subprocess
import textwrap
from pathlib import Path
from string import Template

import pytest
from spillway_lab.cli import main
from spillway_lab.sizing import simulation
from spillway_lab.sizing.frameworks import settings
from spillway_lab.sizing.goal import Sizes
from spillway_lab.stack import server_binary

TOMCAT = "/usr/share/java/tomcat10-embed-core.jar"


@pytest.fixture(autouse=True)
def short_simulations(monkeypatch):
    """These tests need settings to try, not the very smallest."""
    monkeypatch.setattr(simulation, "REQUESTS", 20_000)


def printed_settings(capsys, options):
    assert main(["size", "--no-verify", *options.split()]) == 0
    sections = re.findall(r"^([A-Z][\w ]+)\n((?:    .*\n)+)", capsys.readouterr().out, re.M)
    return {title: textwrap.dedent(text) for title, text in sections}


def numbers(text, *keys):
    return ", ".join(re.search(rf"{key} ?[=:] ?(\d+)", text)[1] for key in keys)


@pytest.mark.parametrize("burst, options", [
    (50, "--rate 20 --service 50ms --p99 240ms"),
    pytest.param(300, "--rate 200 --service 50ms --db 20ms --p99 2s", marks=pytest.mark.torture),
])
def test_no_jvm_executor_overflows_in_the_burst(capsys, tmp_path, burst, options):
    printed = printed_settings(capsys, f"{options} --burst {burst}")
    spring, pekko = printed["Spring Boot"], printed["Pekko"]
    source = tmp_path / "Bursts.java"
    source.write_text(Template(Path(__file__).with_name("Bursts.java.in").read_text()).substitute(
        burst=burst,
        jdk=printed["ThreadPoolExecutor"],
        tomcat=numbers(spring, "min-spare", "threads.max", "max-queue-capacity"),
        task_executor=numbers(spring, "core-size", "pool.queue-capacity"),
        pekko=numbers(pekko, "fixed-pool-size", "task-queue-size"),
        permits=re.search(r"(\d+) permits", pekko)[1],
        spillway=numbers(printed["Spillway"], "threads", "queue"),
    ))

    output = subprocess.check_output(["java", "-cp", TOMCAT, source], text=True, timeout=120)

    overflowed = {name: int(count) for name, count in map(str.split, output.splitlines())}
    # Spillway's own queue is too short on the JDK whenever it is shorter than the burst.
    assert overflowed.pop("unadjusted") >= burst - int(numbers(printed["Spillway"], "queue"))
    assert overflowed == {"jdk": 0, "tomcat": 0, "async": 0, "pekko": 0}


@pytest.mark.parametrize("burst", [16_000, 40_000])
def test_a_large_burst_raises_the_limits_in_front_of_the_queue(serve, burst):
    printed = settings(Sizes(7, burst, 60, 0, 60), burst)
    waiting, connections = (
        int(numbers(printed["Spillway"], key)) for key in ("maxWaiting", "maxConnections")
    )

    assert burst <= waiting <= 0.9 * connections
    assert serve(printed["Spillway"]).get("/livez").status == 200
    assert int(numbers(printed["Spring Boot"], "max-connections")) >= burst
    assert int(numbers(printed["Spring Boot"], "accept-count")) == burst


def test_max_waiting_is_printed_from_just_past_the_servers_default():
    schema = json.loads(subprocess.check_output([server_binary(), "schema"]))
    defaults = schema["properties"]["server"]["properties"]
    waiting, connections = (defaults[key]["default"] for key in ("maxWaiting", "maxConnections"))

    at, past = (settings(Sizes(threads, waiting - 1, 1, 0, 1))["Spillway"] for threads in (1, 2))

    assert "server:" not in at
    assert f"server: {{maxWaiting: {waiting + 1}, maxConnections: {connections}}}" in past


def test_the_spring_settings_name_the_version_that_they_need(capsys):
    spring = printed_settings(capsys, "--rate 20 --service 50ms --p99 1s")["Spring Boot"]

    assert re.search(r"Spring Boot 3\.3.*\n.*max-queue-capacity", spring)


@pytest.mark.parametrize("service", ["100us", "100micros", "100000ns"])
def test_the_shortest_service_time_is_taken_in_any_unit(capsys, service):
    goal = "--rate 5000 --p99 2ms --service"

    assert printed_settings(capsys, f"{goal} {service}") == printed_settings(
        capsys, f"{goal} 0.1ms"
    )
