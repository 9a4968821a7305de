"""Fails the Nth allocation and the Nth thread start in a request's path, for every N.

A request must then get its usual reply, a refusal that names the shortage, or a closed connection.
The ledger must agree with that reply, and the server must end with nothing leaked.
"""

import itertools
import re
import signal
import socket
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import pytest
from building import make
from checked import checked_node
from ledgers import OUTCOMES, ledgers_at_rest
from shortage import map_shortages
from spillway_lab.errors import RunError
from spillway_lab.stack import Node, Postgres, server_binary, wait_until
from support import SANITIZER_REPORT, hold
from wire import descriptors

# With a thread a task, every request has threads to start.
CONFIG = """
dispatchers:
  default-dispatcher: &fresh {threads: 2, queue: 4, threadPerTask: true}
  front: *fresh
  back: *fresh
  full: {threads: 1, queue: 0}
  inline: {threads: 1, queue: 0, policy: caller-runs}
  blocking: {threads: 1, queue: 0, policy: block, blockTimeout: 1ms}
  diverting: {threads: 1, queue: 0, policy: fallback, fallback: back}
pools:
  main: {size: 1}
routes:
  /steps:
    dispatcher: front
    work:
      - cpu: 10us
      - sleep: {distribution: exponential, mean: 10us}
      - submit: {dispatcher: inline, work: [{submit: {dispatcher: back}}]}
      - call: {dispatcher: back, work: [{sleep: 10us}]}
  /queries:
    dispatcher: front
    work: [{sql: select 1}, {withConnection: {work: [{pgSleep: 10us}, {sql: select 2}]}}]
  /bad-query: {dispatcher: front, work: [{sql: select 1 / 0}]}
  # The pool closes a session that comes back inside a transaction.
  /new-session: {dispatcher: front, work: [{sql: begin}]}
  /degraded: {dispatcher: full, fallbackWork: [{cpu: 10us}]}
"""
FULL = ("full", "inline", "blocking", "diverting")
TOKEN = {"Authorization": "Bearer secret"}
SHORTAGES = {"server-busy", "no-thread", "database-unavailable", "connection-lost"}
SCRIPT = {"dispatcher": {"threads": 1, "queue": 1, "policy": "block", "queueTimeout": "1h"},
          "steps": [{"op": "submit"}, {"op": "submit"}, {"op": "resize", "threads": 2},
                    {"op": "fail", "task": 1}, {"op": "shutdown-now"}]}


class Case(NamedTuple):
    path: str
    status: int = 200
    ledgers: tuple = ()  # Exactly one of these dispatchers counts the request's outcome.
    method: str = "GET"
    body: object = None
    starts_threads: bool = False
    refusals: set = SHORTAGES
    long: bool = False  # Makes so many allocations that only `make torture` has the time.


def route(path, status, *ledgers, **options):
    return Case(path, status, ledgers, starts_threads=True, **options)


def patch(path, body, status=200, **options):
    return Case(f"/admin/{path}", status, method="PATCH", body=body, **options)


def probe(name, status=200, long=True, **options):
    return Case(f"/async/{name}", status, starts_threads=True, long=long, **options)


CASES = {
    "health": route("/health", 200, "default-dispatcher"),
    "dispatch": route("/dispatch/front?cpu=10us&sleep=10us&idempotent=true", 200, "front"),
    "steps": route("/steps", 200, "front", method="POST", body=bytes(20000)),
    "queries": route("/queries", 200, "front"),
    "sql-error": route("/bad-query", 500, "front"),
    "new-session": route("/new-session", 200, "front", long=True),
    "deadline": route("/dispatch/front?sleep=1h&deadline=2ms", 504, "front"),
    "refusal": Case("/dispatch/full", 503, ("full",)),
    "caller-runs-hop": route("/dispatch/inline", 200, "inline"),
    "block-hop": route("/dispatch/blocking", 503, "blocking"),
    "fallback": route("/dispatch/diverting", 200, "diverting", "back"),
    "degraded": route("/degraded", 200, refusals=SHORTAGES | {"queue-full"}),
    "bad-parameter": Case("/dispatch/front?slep=1s", 400),
    "not-found": Case("/nothing", 404),
    "wrong-method": Case("/livez", 405, method="DELETE"),
    "readyz": Case("/readyz"),
    "metrics": Case("/metrics"),
    "index": Case("/", long=True),
    "state": Case("/admin/state", long=True),
    "retune": patch("dispatchers/back", {"keepAlive": "1s"}, long=True),
    # These two end a string and a number just as jansson's lexer has to grow its buffer.
    "retune-pool": patch("pools/main", {"acquireTimeout": "9s"}),
    "long-number": patch("pools/main", 123456789012345, 400),
    "bad-retune": patch("dispatchers/back", {"threads": "many"}, 400, long=True),
    "placement": probe("placement"),
    "cpu": probe("cpu?n=10"),
    "pekko": probe("pekko"),
    "abort": probe("abort", 503, long=False),
    "policies": probe("policies?tasks=3"),
    "batch": probe("batch?tasks=1010&policy=fallback"),
    "permits": probe("permits"),
    "script": probe("script", method="POST", body=SCRIPT),
    "bad-script": probe("script", 400, method="POST", body={**SCRIPT, "steps": [{"op": "sing"}]}),
    "contention": probe("contention?sleep=1ms"),
    "connection-pool": probe("connection-pool?threads=2&connections=1&tasks=2&sleep=1ms"),
    **{variant: probe(f"limit?variant={variant}&limit=2&tasks=4") for variant in (
        "blocking", "semaphore-in-task", "semaphore-before-submit", "queue", "nested")},
}


def sweeps():
    for name, case in CASES.items():
        yield pytest.param(case, "memory", id=f"{name}-memory",
                           marks=[pytest.mark.torture] if case.long else [])
        if case.starts_threads:
            yield pytest.param(case, "threads", id=f"{name}-threads")


ONCE_AND_LASTING = pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])


@pytest.fixture(scope="module")
def database():
    """Takes plain passwords, because SCRAM makes thousands of allocations inside OpenSSL."""
    with Postgres() as cluster:
        (cluster.directory / "data/pg_hba.conf").write_text("host all all 127.0.0.1/32 password\n")
        cluster.query("select pg_reload_conf()")
        yield f"{cluster.url}?sslmode=disable&gssencmode=disable"


@pytest.fixture(scope="module")
def binary():
    return make(f"{server_binary('dev')}-with-shortages")


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    return tmp_path_factory.mktemp("shortages") / "orders"


@pytest.fixture(scope="module")
def shortages(orders):
    return map_shortages(orders)


@pytest.fixture(scope="module")
def options(binary, database, orders, shortages):
    env = {"SHORTAGE_FILE": str(orders), "SPILLWAY_ADMIN_TOKEN": "secret"}
    return {"binary": binary, "database": database, "env": env}


@pytest.fixture(scope="class")
def crowded(options):
    """A node on which each of the FULL dispatchers is."""
    with checked_node(CONFIG, mode="prod", **options) as node:
        held = [node.send(f"/dispatch/{name}?hold=true&deadline=1h") for name in FULL]
        ledgers_at_rest(node, len(FULL))
        yield node
        node.post("/admin/release", headers=TOKEN)
        assert [request.reply().status for request in held] == [200] * len(FULL)


def read(request):
    """The reply, or None if the server closed the connection without one."""
    with suppress(ConnectionError):
        return request.reply()


def attempt(node, case):
    with suppress(ConnectionError):
        return read(node.send(case.path, case.method, case.body, TOKEN))


def shape(reply):
    """What two replies to one request share: all but the values."""
    def keys(value):
        return {key: keys(value[key]) for key in value} if isinstance(value, dict) else None

    if "json" in reply.headers["Content-Type"]:
        body = keys(reply.json()), reply.json().get("reason")
    else:
        body = [line for line in reply.text.splitlines() if line.startswith("#")]
    return reply.status, sorted(reply.headers.keys()), body


def judge(case, reply, usual):
    if reply is None:
        return "closed"
    if shape(reply) == shape(usual):
        return "usual"
    problem = reply.json()
    assert reply.status in (500, 503) and problem.get("reason") in case.refusals, reply.text
    assert problem["retryable"] == (reply.status == 503) == ("Retry-After" in reply.headers)
    return "refused"


def assert_counted(case, reply, before, after):
    counted = [outcome for name in case.ledgers for outcome in OUTCOMES if outcome != "diverted"
               for _ in range(after[name][outcome] - before[name][outcome])]
    if reply and (outcome := reply.headers["Spillway-Outcome"]):
        assert counted == [outcome]
    else:
        assert len(counted) <= (0 if reply else 1)


def sweep_request(node, case, shortage, lasting, held=0):
    """Returns how many attempts ended in each way."""
    usual = attempt(node, case)
    assert usual.status == case.status, usual.text
    before, open_before = ledgers_at_rest(node, held), descriptors(node)
    verdicts = Counter()
    for reply in shortage.sweep(lambda: attempt(node, case), lasting):
        verdicts[judge(case, reply, usual)] += 1
        if case.ledgers:
            after = ledgers_at_rest(node, held)
            assert_counted(case, reply, before, after)
            before = after
    assert judge(case, attempt(node, case), usual) == "usual", node.log()[-4000:]
    ledgers_at_rest(node, held)
    wait_until(lambda: descriptors(node), "descriptors to close", holds=lambda n: n <= open_before)
    return verdicts


class TestOnOneNode:
    @ONCE_AND_LASTING
    @pytest.mark.parametrize("case, resource", sweeps())
    def test_a_request(self, crowded, shortages, case, resource, lasting):
        verdicts = sweep_request(crowded, case, shortages[resource], lasting, len(FULL))
        if resource == "memory":
            assert verdicts["closed"], "the shortage never reached libmicrohttpd"
        else:
            assert verdicts["refused"] and not verdicts["closed"]


@ONCE_AND_LASTING
def test_dev_mode_which_parses_each_reply_again_to_indent_it(serve, options, shortages, lasting):
    node = serve(mode="dev", **options)
    case = route("/dispatch/default-dispatcher?sleep=1h&deadline=1ms", 504)
    assert sweep_request(node, case, shortages["memory"], lasting)["refused"] or lasting


@ONCE_AND_LASTING
def test_a_release_and_a_disconnect_need_no_memory_to_free_a_worker(
        serve, options, shortages, lasting):
    node = serve(CONFIG, mode="prod", **options)

    def hold_two():
        return [request for name in ("front", "back") for request in hold(node, name, running=1)]

    def let_go():
        leaving.connection.sock.shutdown(socket.SHUT_WR)
        replies = [read(leaving), attempt(node, Case("/admin/release", method="POST"))]
        return replies + [read(staying) if replies[1] else None]

    staying, leaving = hold_two()
    for rounds, replies in enumerate(shortages["memory"].sweep(let_go, lasting), 1):
        for reply, statuses in zip(replies, ([499], [200, 503], [200])):
            assert reply is None or reply.status in statuses
        node.post("/admin/release", headers=TOKEN)
        ledgers = ledgers_at_rest(node)
        assert (ledgers["front"]["completed"], ledgers["back"]["cancelled"]) == (rounds, rounds)
        staying, leaving = hold_two()
    node.post("/admin/release", headers=TOKEN)


def settings(node):
    state = node.state()
    return {name: part["settings"] for kind in ("dispatchers", "pools")
            for name, part in state[kind].items()}


def test_a_retune_that_cannot_start_its_timer_thread_changes_nothing(serve, options, shortages):
    node = serve(CONFIG, mode="prod", **options)
    before = settings(node)
    case = patch("dispatchers/back", {"queue": 9, "queueTimeout": "1s"})
    sweep = shortages["threads"].sweep(lambda: attempt(node, case), lasting=True)
    assert next(sweep).json()["reason"] == "server-busy" and settings(node) == before
    assert [reply.json()["settings"]["queue"] for reply in sweep] == [9]


OLD = """
server: {seed: ROUND}
dispatchers: {kept: {threads: 1, queue: 1, queueTimeout: 1h}, dropped: {threads: 1, queue: 1}}
"""
NEW = """
dispatchers:
  kept: &timed {threads: 1, queue: 1, queueTimeout: 1ms}
  added: {<<: *timed, policy: fallback, fallback: kept}
  warned-of-ROUND: {<<: *timed, policy: discard}
pools: {second: {size: 1}}
routes:
  /added/{id}: {dispatcher: added, work: [{call: {dispatcher: kept, work: [{sleep: 1ms}]}}]}
"""


def begin_reload(node, config, number=0):
    node.write_config(config.replace("ROUND", str(number)))
    node.send_signal(signal.SIGHUP)


@pytest.mark.torture
@ONCE_AND_LASTING
def test_a_reload_applies_all_of_a_file_or_none(serve, options, shortages, lasting):
    node, memory = serve(OLD.replace("ROUND", "0"), mode="prod", **options), shortages["memory"]
    old, rounds = settings(node), itertools.count(1)

    def reload():
        """The shortage can cost the log its verdict, so this waits only until it has struck."""
        number = next(rounds)
        begin_reload(node, NEW, number)
        wait_until(lambda: memory.struck or f"warned-of-{number}" in node.log(), "the reload")
        return number

    results = []
    for number in memory.sweep(reload, lasting):
        results.append({name.removesuffix(f"-{number}"): v for name, v in settings(node).items()})
        begin_reload(node, OLD, number)
        wait_until(lambda: node.state()["server"]["seed"] == number, "the old config")
    new = results[-1]
    assert results[0] == old != new and all(result in (old, new) for result in results)
    causes = set(re.findall(r'the old settings stay: (?:\S+: )?([^"]*)', node.log()))
    assert causes and all("memory" in cause for cause in causes), causes
    ledgers_at_rest(node)


@pytest.mark.parametrize("nth", [1, 2, 3], ids=["reader", "first-timer", "second-timer"])
def test_a_reload_that_cannot_start_a_thread_costs_no_queued_request(
        serve, options, shortages, nth):
    node = serve(OLD.replace("ROUND", "0"), mode="prod", **options)
    old, held = settings(node), hold(node, "kept", running=1, queued=1)
    with shortages["threads"].failing(nth, nth):
        begin_reload(node, NEW)
        node.wait_for_log("reload refused")
    assert settings(node) == old
    node.post("/admin/release", headers=TOKEN)
    assert [request.reply().status for request in held] == [200, 200]
    begin_reload(node, NEW)
    node.wait_for_log("reloaded")


@pytest.mark.parametrize("resource", ["threads", pytest.param("memory", marks=pytest.mark.torture)])
def test_a_server_either_starts_whole_or_says_why_not_and_exits_1(options, shortages, resource):
    shortage = shortages[resource]
    node = Node("dispatchers: {timed: {threads: 1, queue: 1, queueTimeout: 1s}}", mode="dev",
                binary=options["binary"], env=options["env"])

    def start():
        with suppress(RunError):
            node.start()

    with node:
        usual = settings(node)
        node.stop()
        for _ in shortage.sweep(start, lasting=False):
            if node.running:
                assert settings(node) == usual and node.stop() == 0
            else:
                assert node.wait() == 1
        log = node.log()
    assert not SANITIZER_REPORT.search(log), log
    assert "spillway: cannot start" in log
