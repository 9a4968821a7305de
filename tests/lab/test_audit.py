"""`spillway-lab audit`. In services/java, a line that should be found ends in its rule's name."""

import re
import shutil
from pathlib import Path

import pytest
from spillway_lab.cli import main

JAVA = Path(__file__).parent / "services" / "java"
FIXED_POOL = "class A { Object pool = Executors.newFixedThreadPool(1); }"


def audit(capsys, *arguments):
    status = main(["audit", *map(str, arguments)])
    return status, *capsys.readouterr()


def findings(output):
    return re.findall(r"^\S*?(\w+\.java):(\d+): ([a-z-]+):", output, re.M)


def marked():
    return {
        (path.name, str(number), match[1])
        for path in JAVA.iterdir()
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := re.search(r"// ([a-z-]+)$", line))
    }


def test_it_finds_the_marked_lines_and_no_others(capsys):
    status, out, _ = audit(capsys, JAVA)
    assert status == 0 and sorted(findings(out)) == sorted(marked())
    assert out.endswith(f"{len(marked())} findings in 6 Java files\n")


def test_discards_with_submit_come_first_and_name_the_submit(capsys):
    first = audit(capsys, JAVA)[1].splitlines()[0]
    assert "Discards.java:5: discard-with-submit: DiscardPolicy" in first
    assert f"submit() at {JAVA}/Callers.java:10" in first


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: (text.replace('"""\n', '""" \n') + "// café").encode("latin-1"),
], ids=["windows", "latin-1"])
def test_the_way_a_file_was_saved_changes_nothing(capsys, tmp_path, save):
    for path in JAVA.iterdir():
        (tmp_path / path.name).write_bytes(save(path.read_text()))
    assert set(findings(audit(capsys, tmp_path)[1])) == marked()


def test_strict_fails_only_on_a_finding(capsys):
    assert audit(capsys, "--strict", JAVA / "Quiet.java")[:2] == (0, "0 findings in 1 Java file\n")
    assert audit(capsys, "--strict", JAVA / "Bounds.java")[0] == 1


def test_source_that_does_not_compile_is_still_read(capsys, tmp_path):
    for path in JAVA.iterdir():
        text = path.read_text()
        for cut in range(100, len(text), 211):
            (tmp_path / f"Head{path.stem}{cut}.java").write_text(text[:cut])
            (tmp_path / f"Tail{path.stem}{cut}.java").write_text(text[cut:])
    status, out, err = audit(capsys, tmp_path)
    assert (status, err) == (0, "") and findings(out)


def test_a_file_that_cannot_be_read_is_named_and_the_rest_go_on(capsys, tmp_path):
    shutil.copy(JAVA / "Quiet.java", tmp_path)
    (tmp_path / "Wide.java").write_text(FIXED_POOL, encoding="utf-16")
    (tmp_path / "Huge.java").write_text(" " * (2 << 20))
    (tmp_path / "loop").symlink_to(tmp_path)
    status, out, err = audit(capsys, "--strict", tmp_path)
    assert (status, out) == (1, "0 findings in 1 Java file\n")
    assert "Wide.java: holds NUL bytes, as UTF-16 does" in err and "Huge.java: larger" in err


@pytest.mark.parametrize("path, imports, is_test", [
    ("shop/src/test/java/A.java", "", True),
    ("src/integrationTest/java/A.java", "", True),
    ("test/A.java", "", True),
    ("src/A.java", "import org.junit.jupiter.api.Test;\n", True),
    ("src/main/java/shop/test/LoadTest.java", "", False),
    ("src/latest/A.java", "", False),
])
def test_test_code_is_read_only_when_asked_for(capsys, tmp_path, path, imports, is_test):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(imports + FIXED_POOL)
    status, out, _ = audit(capsys, "--strict", tmp_path)
    assert (status, "1 test file left out" in out) == (0 if is_test else 1, is_test)
    assert audit(capsys, "--strict", "--include-tests", tmp_path)[0] == 1
    assert audit(capsys, "--strict", tmp_path / path)[0] == 1


def test_a_file_name_stays_text(capsys, tmp_path):
    (tmp_path / "a\n\x1b[2J.java").write_text(FIXED_POOL)
    assert "a??[2J.java:1: executors-default" in audit(capsys, tmp_path)[1]


@pytest.mark.parametrize("name, message", [("", "no .java file"), ("gone", "no such directory")])
def test_a_directory_without_java_gets_one_line(capsys, tmp_path, name, message):
    status, out, err = audit(capsys, tmp_path / name)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
