"""docker-compose.yml and the Dockerfile, as far as they can be tried without a Docker engine."""

import json
import os
import re
import shutil
import socket
import stat
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from socketserver import BaseRequestHandler, UDPServer

import pytest
import yaml
from spillway_lab.stack import Address, Client, wait_until
from spillway_lab.stack.locate import program
from spillway_lab.stack.service import reserve
from support import ROOT


def compose_services(**variables):
    command = ["docker-compose", "--profile", "lab", "config"]
    env = {"PATH": os.environ["PATH"], **variables}
    return yaml.safe_load(subprocess.check_output(command, cwd=ROOT, env=env))["services"]


def dockerfile_stages():
    """Maps each stage's name to its (instruction, argument) pairs."""
    stages = {}
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        instruction, _, argument = line.partition(" ")
        if instruction == "FROM":
            stage = stages[argument.split()[-1]] = []
        elif instruction.isupper():
            stage.append((instruction, argument))
    return stages


STAGES = dockerfile_stages()


@pytest.fixture(scope="module")
def services():
    return compose_services()


def test_only_haproxy_is_published_and_only_on_loopback(services):
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}

    assert published == {"haproxy": ["127.0.0.1:9000:9000/tcp"]}


def test_each_service_waits_for_the_health_of_the_one_behind_it(services):
    chain = ["lab", "haproxy", "node", "postgres"]

    for name, behind in zip(chain, chain[1:]):
        assert services[name]["depends_on"] == {behind: {"condition": "service_healthy"}}
    assert "healthcheck" in services["postgres"] and "healthcheck" in services["haproxy"]
    assert "HEALTHCHECK" in dict(STAGES["server"])


@pytest.mark.parametrize("service", ["node", "lab"])
def test_the_images_do_not_run_as_root(services, service):
    stage = dict(STAGES[services[service]["build"]["target"]])

    assert int(stage["USER"].partition(":")[0]) > 0


def test_the_documented_command_leaves_a_running_stack_alone():
    pages = [ROOT / "docker-compose.yml", ROOT / "README.md", *ROOT.glob("docs/*.md")]
    commands = re.findall(r"docker compose run .*", "".join(map(Path.read_text, pages)))

    assert commands and all("--no-deps" in command for command in commands)


def write_awkward_context(context):
    """Writes what .dockerignore lets through, as Git for Windows would under umask 077."""
    for pattern in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        for file in [*ROOT.glob(pattern), *ROOT.glob(f"{pattern}/**/*")]:
            if file.is_file() and "__pycache__" not in file.parts:
                copy, data = context / file.relative_to(ROOT), file.read_bytes()
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data if b"\0" in data else data.replace(b"\n", b"\r\n"))
    subprocess.run(["chmod", "-R", "go=", context], check=True)


def build_natively(directory):
    """Follows COPY and RUN into directory/STAGE, with this machine's packages for the image's."""
    write_awkward_context(directory / "context")
    for name, stage in STAGES.items():
        root = workdir = directory / name
        for instruction, argument in stage:
            if instruction == "WORKDIR":
                workdir = root / argument.lstrip("/")
            elif instruction == "COPY":
                *sources, destination = argument.split()
                origin = directory / "context"
                if sources[0].startswith("--from="):
                    origin = directory / sources.pop(0).removeprefix("--from=")
                target = (root if destination.startswith("/") else workdir) / destination.strip("/")
                target.mkdir(parents=True, exist_ok=True)
                for source in sources:
                    if (path := origin / source.lstrip("/")).is_dir():
                        shutil.copytree(path, target, dirs_exist_ok=True)
                    else:
                        shutil.copy(path, target)
            elif instruction == "RUN" and "apt-get" not in argument:
                command = argument.replace("install-packages", "install-packages --list")
                env = {"PATH": os.environ["PATH"], "CFLAGS": "-O0"}  # A third of the time.
                subprocess.run(command, shell=True, cwd=workdir, env=env, check=True, umask=0o022)


def packages_linked_by(binary):
    headers = subprocess.check_output(["objdump", "-p", binary], text=True)
    patterns = [f"*/{library}" for library in re.findall(r"NEEDED +(\S+)", headers)]
    owners = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True)
    return {line.partition(":")[0] for line in owners.splitlines() if line.startswith("lib")}


@contextmanager
def process_group():
    """Gives a function that starts a process. All are stopped together, as Compose does it."""
    started = []
    try:
        yield lambda command, env: started.append(subprocess.Popen(command, env=env))
    finally:
        for process in started:
            process.terminate()
        for process in started:
            process.wait(30)


@contextmanager
def name_server(hosts):
    """Answers every question for an A record with `hosts`, as Docker's does for a service."""

    class Handler(BaseRequestHandler):
        def handle(self):
            query, channel = self.request
            question = query[12 : query.index(b"\0", 12) + 5]
            found = hosts if question.endswith(b"\0\1\0\1") else []
            header = query[:2] + struct.pack("!5H", 0x8180, 1, len(found), 0, 0)
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 60, 4)
            records = b"".join(record + socket.inet_aton(host) for host in found)
            channel.sendto(header + question + records, self.client_address)

    with UDPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield Address(*server.server_address)
        finally:
            server.shutdown()


def test_the_topology_builds_and_runs_natively(tmp_path, postgres):
    """Each container's command runs here, with its paths and addresses moved."""
    services = compose_services(SPILLWAY_MODE="prod", SPILLWAY_ADMIN_TOKEN="sesame")
    build_natively(tmp_path)
    images = [tmp_path / each["build"]["target"] for each in services.values() if "build" in each]
    files = [path for image in images for path in image.rglob("*") if path.is_file()]
    assert [file for file in files if not file.stat().st_mode & stat.S_IROTH] == []
    assert not any("volumes" in each for each in services.values()), "a mount keeps the host's mode"
    installed = set(dict(STAGES["server"])["RUN"].split())
    assert packages_linked_by(tmp_path / "server/usr/local/bin/spillway") - {
        "libc6", "libc6-i386", "libc6-x32"} <= installed

    def command_of(service, moves):
        stage = services[service]["build"]["target"]
        words = json.loads(dict(STAGES[stage])["ENTRYPOINT"]) + services[service]["command"]
        return [f"{tmp_path / stage}{w}" if w[0] == "/" else moves.get(w, w) for w in words]

    with ExitStack() as stack:
        front, node = (Address(*stack.enter_context(reserve(Address())).getsockname())
                       for _ in range(2))
        start = stack.enter_context(process_group())
        hosts = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
        health_check = json.loads(dict(STAGES["server"])["HEALTHCHECK"].partition("CMD")[2])
        for host in hosts:
            address = f"{host}:{node.port}"
            env = services["node"]["environment"]
            start(
                command_of("node", {"0.0.0.0:9000": address}),
                {**env, "DATABASE_URL": postgres.url, "SPILLWAY_NODE": host},
            )
            check = [word.replace("127.0.0.1:9000", address) for word in health_check]
            wait_until(lambda: subprocess.call([*check, "--noproxy", "*"]) == 0, f"{host}'s health")

        image = tmp_path / services["haproxy"]["build"]["target"]
        shipped = image / "usr/local/etc/haproxy/haproxy.cfg"
        assert shipped.read_bytes() == (ROOT / "config" / "haproxy.cfg").read_bytes()
        resolver = f"nameserver test {stack.enter_context(name_server(hosts))}"
        config = tmp_path / "haproxy.cfg"
        config.write_text(shipped.read_text().replace("parse-resolv-conf", resolver))
        env = {
            name: {"0.0.0.0:9000": str(front), "node:9000": f"node:{node.port}"}[value]
            for name, value in services["haproxy"]["environment"].items()
        }
        start([program("haproxy", "haproxy"), "-db", "-f", config], env)

        client = Client(f"http://{front}")

        def nodes_that_answer():
            try:
                return {client.get("/livez").headers["Spillway-Node"] for _ in hosts}
            except ConnectionError:
                return None

        wait_until(nodes_that_answer, "HAProxy to find the nodes", holds=lambda s: s == set(hosts))
        assert client.state()["mode"] == "prod"
        token = {"Authorization": "Bearer sesame"}
        assert client.post("/admin/release", headers=token).status == 200

        lab = command_of("lab", {
            "python3": sys.executable, "http://haproxy:9000": client.url,
            services["node"]["environment"]["DATABASE_URL"]: postgres.url,
        })
        table = subprocess.check_output([*lab, "--only", "pekko"], cwd=tmp_path, text=True)
        assert table.endswith("\n4 passed, 0 failed\n")
