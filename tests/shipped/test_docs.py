"""The manual's commands run, its examples load, and its links lead somewhere."""

import re
import subprocess

import pytest
from spillway_lab.scenario.reader import load_scenario
from spillway_lab.stack import server_binary
from support import LAB, ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [text for kind, text in FENCE.findall(page.read_text()) if kind == language]


def examples(language, wanted=lambda text: True):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in PAGES for number, text in enumerate(blocks(page, language), 1) if wanted(text)
    ]


def shell(script):
    done = subprocess.run(["bash", "-ec", script], cwd=ROOT, capture_output=True, text=True,
                          timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shows(output, excerpt):
    """Whether the output has the excerpt's lines, where `...` stands for any others."""
    return re.search(".*".join(map(re.escape, excerpt.split("...\n"))), output, re.DOTALL)


def test_the_first_screen_of_the_readme(launch):
    session = "".join(blocks(README, "console"))
    run, *curls, test = re.findall(r"^\$ (.*?) +#.*\n([^$]*)", session, re.MULTILINE)
    assert (run[0], test[0]) == ("make run", "make test")  # The second is what runs this.
    make = launch(*run[0].split(), "INSTALL_PACKAGES=no", "LISTEN=127.0.0.1:0")
    url = make.client().url
    assert shows(make.output(), run[1].replace("http://127.0.0.1:9000", url))
    assert len(curls) == 3
    for command, excerpt in curls:
        output = shell(command.replace("localhost:9000", url))
        assert shows(output, excerpt), output


@pytest.mark.parametrize("command", [
    # The verdict of `size` is a measurement, so it needs the machine to itself.
    pytest.param(line, id=line.split()[1], marks=[pytest.mark.torture] if " size " in line else [])
    for text in blocks(README, "sh") for line in text.splitlines()
])
def test_the_other_commands_of_the_readme(command):
    assert shell(command)


@pytest.fixture(scope="module")
def node(serve_for_module, postgres):
    return serve_for_module(database=postgres)


def is_for_one_node(text):
    return "localhost:9000" in text and text not in blocks(ROOT / "docs" / "balancer.md", "sh")


@pytest.mark.parametrize("script", examples("sh", is_for_one_node))
def test_curl_examples_are_understood(node, script):
    noting = r"""curl() { command curl -w '\nstatus %{http_code}\n' "$@"; }; """
    output = shell(noting + script.replace("localhost:9000", node.url))
    statuses = re.findall(r"^status (\d+)$", output, re.MULTILINE)
    assert len(statuses) >= script.count("curl ")
    assert set(statuses) <= {"200", "503"}, output


@pytest.mark.parametrize("text", examples("yaml"))
def test_yaml_examples_load(tmp_path, text):
    file = tmp_path / "application.yml"
    file.write_text(text)
    if text.startswith("# application"):
        assert "dispatchers:" in shell(f"{LAB} import {file}")
    elif text.startswith("# scenario"):
        assert load_scenario(file).variants
    else:
        assert shell(f"{server_binary()} check --config {file}").startswith("valid")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page == README or f"docs/{page.name}" in README.read_text()
