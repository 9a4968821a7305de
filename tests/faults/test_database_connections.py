"""The ways to reach PostgreSQL: a Unix socket, TLS, several hosts and PgBouncer."""

import socket
import subprocess
import time

import pytest
from spillway_lab.stack import Postgres
from spillway_lab.stack.locate import program
from spillway_lab.stack.service import Address, Service
from support import verdict
from wire import frozen

CONFIG = """
dispatchers: {wide: {threads: 8, queue: 100}}
routes:
  /flood:
    dispatcher: wide
    work:
      - sql: update t set i = i + 1; select repeat('x', 1000), generate_series(1, 1000000000)
  /update: {dispatcher: wide, deadline: 10s, work: [{sql: update t set i = i}]}
"""
QUICK = "/dispatch/wide?pgSleep=1ms"
SLEEPING = "wait_event = 'PgSleep'"
COMPLETED = (200, "completed", None)
UNAVAILABLE = (503, "failed", "database-unavailable")


class PostgresWithSocketAndTls(Postgres):
    def _prepare(self):
        super()._prepare()
        with (self.directory / "data/pg_hba.conf").open("a") as rules:
            rules.write("local all all scram-sha-256\n")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=db", "-keyout",
                        self.directory / "data/server.key", "-out", self.certificate],
                       check=True, capture_output=True, **self._process_options())

    def _command(self):
        return [*super()._command(), f"--unix_socket_directories={self.directory}", "--ssl=on"]

    @property
    def certificate(self):
        return self.directory / "data/server.crt"

    def at(self, host, port, options=""):
        return (f"user=spillway password={self.password} dbname=postgres "
                f"host={host} port={port} {options}")


class PgBouncer(Service):
    def __init__(self, database):
        super().__init__("PgBouncer", Address())
        self.database = database

    def _prepare(self):
        self.directory.chmod(0o755)
        (self.directory / "users").write_text(f'"spillway" "{self.database.password}"\n')
        (self.directory / "ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.database.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\npool_mode = session\n"
            f"auth_type = scram-sha-256\nauth_file = {self.directory}/users\n")

    def _command(self):
        return [program("pgbouncer", "pgbouncer"), self.directory / "ini"]

    def _process_options(self):
        return self.database._process_options()


@pytest.fixture(scope="module")
def database():
    with PostgresWithSocketAndTls() as cluster:
        cluster.query("create table t as select 0 as i; grant all on t to spillway")
        yield cluster


@pytest.mark.parametrize("transport", ["unix", "tcp", "tls"])
def test_a_cancelled_query_that_is_sending_rows_lets_go_of_its_locks(serve, database, transport):
    host = database.directory if transport == "unix" else "127.0.0.1"
    options = "sslmode=require" if transport == "tls" else "sslmode=disable"
    node = serve(CONFIG, database=database.at(host, database.port, options))
    request = node.send("/flood")
    database.wait_for_sessions(1, "backend_xid is not null")
    with frozen(node):
        database.wait_for_sessions(1, "wait_event = 'ClientWrite'")
        request.disconnect()
    node.wait_for_pool("main", active=0)
    database.wait_for_sessions(0)
    assert verdict(node.get("/update")) == COMPLETED
    assert database.query("select i from t") == "0"


@pytest.mark.parametrize("options, cause", [
    ("sslmode=verify-ca sslrootcert=/nonexistent/ca.crt", "TLS CA file is missing"),
    ("sslmode=verify-full sslrootcert={certificate}", "for another host name"),
    ("options='-c no_such_setting=1'", "refused a setting in the URL"),
    ("options='-c work_mem=lots'", "refused a setting in the URL"),
    ("dbname=absent", "database or the role does not exist"),
    ("dbname='too many passwords'", "database or the role does not exist"),
    ("password=wrong", "did not accept the user and password"),
])
def test_a_failure_to_connect_names_its_cause(serve, database, options, cause):
    options = options.format(certificate=database.certificate)
    reply = serve(CONFIG, database=database.at("127.0.0.1", database.port, options)).get(QUICK)
    assert verdict(reply) == UNAVAILABLE and cause in reply.json()["detail"], reply.text
    assert database.password not in reply.text


def test_silent_hosts_are_passed_over(serve, database):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        ports = [host.getsockname()[1] for host in (refusing, silent, silent)] + [database.port]
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        node = serve(CONFIG + "pools: {main: {connectTimeout: 500ms}}",
                     database=database.url.replace(str(database.address), hosts))
        assert verdict(node.get(QUICK)) == COMPLETED


def test_behind_session_pooling_cancels_reach_the_database(serve, database):
    with PgBouncer(database) as pooler:
        node = serve(CONFIG, database=database.at("127.0.0.1", pooler.port))
        for _ in range(2):
            queries = [node.send("/dispatch/wide?pgSleep=1h") for _ in range(2)]
            database.wait_for_sessions(2, SLEEPING)
            for query in queries:
                query.disconnect()
            database.wait_for_sessions(0, SLEEPING)
        assert verdict(node.get(QUICK)) == COMPLETED
        node.stop()


def test_told_to_wait_a_borrower_outlasts_an_outage_or_its_timeout(serve, database):
    node = serve(CONFIG + "pools: {main: {whenDown: wait, acquireTimeout: 400ms}}",
                 database=database)
    with frozen(database):
        began = time.monotonic()
        assert verdict(node.get(QUICK)) == UNAVAILABLE
        assert 0.4 <= time.monotonic() - began < 4  # connectTimeout is 5 s.
    database.stop()
    reply = node.get(QUICK)
    assert verdict(reply) == UNAVAILABLE and reply.json()["poolMs"] >= 400
    assert "nothing is listening" in reply.json()["detail"]
    node.patch("/admin/pools/main", {"acquireTimeout": "30s"})
    waiting = [node.send(QUICK) for _ in range(3)]
    node.wait_for_pool("main", active=2, waiters=1)
    database.start()
    assert [verdict(query.reply()) for query in waiting] == [COMPLETED] * 3
