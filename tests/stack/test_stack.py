"""The lab's process handling, and its entry point."""

import os
import signal
import subprocess
import sys

import pytest
from spillway_lab.errors import LabError, RunError
from spillway_lab.interrupts import uninterrupted
from spillway_lab.stack import Node, Postgres, psql, wait_until
from spillway_lab.stack.processes import children_of, is_alive, is_stopped
from support import LAB


def test_a_cluster_survives_faults_and_goes_with_an_exception():
    with pytest.raises(ZeroDivisionError), Postgres(max_connections=2) as cluster:
        url = cluster.url
        psql(url, "create table kept as select 7")

        cluster.kill()
        with pytest.raises(RunError, match="refused"):
            psql(url, "select 1")
        cluster.start()
        assert psql(url, "table kept") == "7"

        pids = cluster.freeze()
        assert len(pids) > 1
        wait_until(lambda: all(map(is_stopped, pids)), "every process to freeze")
        cluster.thaw()
        assert cluster.query("show max_connections") == "5"

        pids = [cluster.pid, *children_of(cluster.pid)]
        cluster.freeze()
        raise ZeroDivisionError
    assert not any(map(is_alive, pids))
    assert not cluster.directory.exists()


def test_a_cluster_wants_its_password(postgres):
    with pytest.raises(RunError, match="password authentication failed"):
        psql(postgres.url.replace(postgres.password, "guess"), "select 1")


def test_a_node_that_cannot_start_raises_its_message_and_leaves_nothing():
    node = Node({"dispatchers": {"lab-abort": {"policy": "shrug"}}})

    with pytest.raises(LabError, match="policy") as caught, node:
        pass

    assert caught.value.exit_status == 2
    assert not node.directory.exists()


def test_a_signal_waits_for_an_uninterrupted_block():
    events = []
    previous = signal.signal(signal.SIGTERM, lambda *_: events.append("signal"))
    try:
        with uninterrupted():
            os.kill(os.getpid(), signal.SIGTERM)
            events.append("block")
    finally:
        signal.signal(signal.SIGTERM, previous)

    assert events == ["block", "signal"]


def without_debian_packages(*arguments):
    return subprocess.run([sys.executable, "-S", LAB, *arguments], capture_output=True, text=True)


def test_up_needs_the_standard_library_alone():
    run = without_debian_packages("up", "--help")

    assert run.returncode == 0 and "--balancer" in run.stdout


def test_a_missing_package_gets_one_line_on_what_to_install():
    run = without_debian_packages("list")

    assert run.returncode == 1
    assert "apt-get install python3-" in run.stderr and "python3-yaml" in run.stderr
    assert run.stderr.count("\n") == 1
