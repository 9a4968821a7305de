"""What the server tells other programs about configs: `schema` and `check --json`."""

import json
import subprocess

import pytest
import yaml
from jsonschema import Draft202012Validator
from spillway_lab.stack import server_binary
from support import ROOT


def spillway(*arguments, config=None):
    done = subprocess.run([server_binary("dev"), *arguments], input=config, capture_output=True,
                          text=True, env={"DATABASE_URL": "postgresql://app:hunter2@127.0.0.1/a"})
    assert done.stderr == ""
    return done.returncode, json.loads(done.stdout)


def check(config, *flags):
    return spillway("check", "--json", "--config", "/dev/stdin", *flags, config=config)


@pytest.fixture(scope="module")
def schema():
    status, printed = spillway("schema")
    assert status == 0
    Draft202012Validator.check_schema(printed)
    return printed


@pytest.mark.parametrize("text, valid", [
    *(((ROOT / "config" / f"{name}.yml").read_text(), True) for name in ("default", "dev", "prod")),
    ("", True),
    ("dispatchers: {lab-abort: null, web: {threads: 1, max-threads: '2', queue: unbounded}}", True),
    ("server: {drainDelay: 0, retryAfter: 500micros, unreadyAfter: none, drain_timeout: 1hr}",
     True),
    ("routes: {/r: {work: [{pg_sleep: 1ms, pool: main}, {fail: {}}, {chance: {share: 2%, work: "
     "[{sleep: {distribution: histogram, buckets: {1s: 5}}}]}}]}}", True),
    ("dispatcher: {}", False),
    ("dispatchers: {web: {treads: 1}}", False),
    ("dispatchers: {web: {threads: 5000, queue: 1}}", False),
    ("dispatchers: {a b: {threads: 1, queue: 1}}", False),
    ("dispatchers: {web: {threads: 1, queue: 1, policy: drop}}", False),
    ("server: {drainDelay: 5}", False),
    ("routes: {r: {}}", False),
    ("routes: {/r: {work: [{sleep: 1s, cpu: 1s}]}}", False),
    ("routes: {/r: {work: [{withLock: {lock: a, work: [{slep: 1s}]}}]}}", False),
], ids=lambda value: str(value)[:40])
def test_the_schema_and_the_server_agree(schema, text, valid):
    assert Draft202012Validator(schema).is_valid(yaml.safe_load(text)) == valid
    assert check(text)[1]["valid"] == valid


def settings_in(part):
    if isinstance(part, dict):
        yield from part.get("properties", {}).items()
    for inner in part.values() if isinstance(part, dict) else part if type(part) is list else ():
        yield from settings_in(inner)


def test_every_setting_has_help_and_is_in_the_manual(schema):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    settings = list(settings_in(schema))
    assert len(settings) > 50
    assert [key for key, value in settings if key != "server" and "description" not in value] == []
    assert [key for key, _ in settings if key not in manual] == []
    assert [reason for reason in schema["x-reasons"] if f"`{reason}`" not in manual] == []


def test_an_error_has_its_file_path_and_message():
    status, report = check("routes: {/a.b: {work: [{sleep: 1s}, {cpu: 5}]}}")
    [error] = report["errors"]
    assert (status, report["config"], error["file"]) == (2, None, "/dev/stdin")
    assert error["path"] == ["routes", "/a.b", "work", 1, "cpu"]
    assert error["message"].startswith("'5' has no unit")


def test_the_resolved_config_reads_back_the_same_and_has_no_secret(schema):
    text = """
    dispatchers: {web: {THREADS: 3, queue: unbounded}}
    routes: {/r: {dispatcher: web, fallbackWork: [{pg_sleep: 1ms}]}}"""
    status, report = check(text)
    assert (status, check(text, "--strict")[0], report["usesDatabase"]) == (0, 1, True)
    assert report["warnings"][0]["path"] == ["dispatchers", "web", "queue"]
    resolved = report["config"]
    assert resolved["dispatchers"]["web"]["maxThreads"] == 3
    assert resolved["routes"]["/r"]["deadline"] == "30s"
    assert "hunter2" not in json.dumps(report)
    Draft202012Validator(schema).validate(resolved)
    assert check(json.dumps(resolved))[1]["config"] == resolved
    assert check("")[1]["usesDatabase"] is False
