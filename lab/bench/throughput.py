"""Requests a second under wrk: an empty task, and a refusal."""

import re
from collections.abc import Iterator
from functools import partial

from spillway_lab.errors import RunError
from spillway_lab.stack import Client, Node
from spillway_lab.stack.locate import program
from spillway_lab.stack.processes import run_tool

from .figures import Plan, Table, rate, ratio, show_progress
from .servers import EMPTY_TASK, BareReply, RefusingNginx, Tomcat

CONNECTIONS = (64, 128, 1000)
CONFIG = {"dispatchers": {"full": {"threads": 1, "queue": 0}}}
REFUSAL = "/dispatch/full"


def measure(plan: Plan) -> Iterator[Table]:
    with Node(CONFIG) as node, Tomcat() as tomcat, BareReply() as bare, RefusingNginx() as nginx:
        show_progress("Warming up")
        wrk(node, EMPTY_TASK, 200, 64, 1)
        wrk(bare, EMPTY_TASK, 200, 64, 1)
        # Each number of connections takes Tomcat down paths that its compiler has yet to see.
        for connections in reversed(CONNECTIONS):
            wrk(tomcat, EMPTY_TASK, 200, connections, 8 * plan.seconds)

        for condition in plan.conditions():
            for connections in CONNECTIONS:
                yield empty_task(plan, condition, connections, node, tomcat, bare)
            yield refusal(plan, condition, node, bare, nginx)


def empty_task(
    plan: Plan, condition: str, connections: int, node: Node, tomcat: Tomcat, bare: BareReply
) -> Table:
    servers = {"Spillway": node, "Tomcat": tomcat, "Bare libmicrohttpd": bare}
    results = plan.interleave({
        name: partial(wrk, server, EMPTY_TASK, 200, connections, plan.seconds)
        for name, server in servers.items()
    })
    ours, tomcats, bares = (rate(*result) for result in results.items())
    return Table(f"Empty task, {connections:,} connections{condition}", [
        ours, tomcats, bares,
        ratio("Spillway / Tomcat", ours, tomcats, at_least=1.5),
        ratio("Spillway / bare", ours, bares, at_least=0.65),
    ])


def refusal(plan: Plan, condition: str, node: Node, bare: BareReply, nginx: RefusingNginx) -> Table:
    holder = node.send(f"{REFUSAL}?hold=true&deadline=1h")
    try:
        node.wait_for_dispatcher("full", running=1)
        results = plan.interleave({
            "Spillway": partial(wrk, node, REFUSAL, 503, 64, plan.seconds),
            "Bare libmicrohttpd": partial(wrk, bare, REFUSAL, 200, 64, plan.seconds),
            "nginx": partial(wrk, nginx, REFUSAL, 503, 64, plan.seconds),
        })
    finally:
        holder.disconnect()
    node.wait_for_dispatcher("full", running=0)
    ours, bares, nginxs = (rate(*result) for result in results.items())
    return Table(f"503 from a full dispatcher, 64 connections{condition}", [
        ours, bares, nginxs,
        ratio("Spillway / bare", ours, bares, at_least=0.85),
        ratio("Spillway / nginx", ours, nginxs),
    ])


def wrk(server: Client, path: str, status: int, connections: int, seconds: int) -> float:
    """Returns requests a second, having checked that they were answered with `status`.

    A script that read each status would slow wrk down. Without one it only counts those from 400
    up, so the exact status comes from one more request, and for Spillway from its ledger too.
    """
    counted_before = ledger_count(server, path, status)
    report = run_tool(
        [program("wrk", "wrk"), "--threads=1", f"--connections={connections}",
         f"--duration={seconds}s", "--timeout=30s", server.url + path],
        timeout=seconds + 60,
    )

    def read(pattern: str) -> float:
        found = re.search(pattern, report)
        return float(found[1]) if found else 0

    replies, errors = read(r"(\d+) requests in"), read(r"Non-2xx or 3xx responses: (\d+)")
    if not replies or "Socket errors" in report or errors != (replies if status >= 400 else 0):
        raise RunError(f"{server.url}{path} should always answer {status}; wrk saw:\n{report}")
    if isinstance(server, Node) and ledger_count(server, path, status) - counted_before < replies:
        raise RunError(f"the ledger of {path} does not account for wrk's {replies:.0f} replies")
    if (sample := server.get(path).status) != status:
        raise RunError(f"{server.url}{path} answered {sample}, not {status}")
    return read(r"Requests/sec: +([\d.]+)")


def ledger_count(server: Client, path: str, status: int) -> int:
    if not isinstance(server, Node):
        return 0
    ledger = server.state()["dispatchers"][path.removeprefix("/dispatch/")]
    return int(ledger["completed" if status == 200 else "rejected"])
