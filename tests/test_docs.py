"""The manual's examples print what it says, and what it points to exists."""

import re
from pathlib import Path

import pytest

from benchmarks import page, records

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])


def read(path):
    return path.read_text(encoding="utf-8")


def examples(path):
    return "\n".join(re.findall(r"```python\n(.*?)```", read(path), re.DOTALL))


def prose(path):
    return re.sub(r"```.*?```", "", read(path), flags=re.DOTALL)


def anchors(path):
    titles = re.findall("(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def name(path):
    return str(path.relative_to(ROOT))


@pytest.mark.parametrize("path", list(filter(examples, PAGES)), ids=name)
def test_examples_print_what_they_say(path, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(examples(path), path.name, "exec"), {})
    assert capsys.readouterr().out.splitlines() == re.findall("(?m)^# (.*)", examples(path))


@pytest.mark.parametrize("path", PAGES, ids=name)
def test_links_lead_somewhere(path):
    for link in re.findall(r"\]\(([^)]+)\)", prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_each_of_the_decoders_examples_asserts_something():
    found = re.findall(r"```python\n(.*?)```", read(ROOT / "docs" / "decoders.md"), re.DOTALL)
    assert all("assert" in example for example in found)


def test_the_tests_that_the_manual_names_exist():
    defined = set(re.findall(r"def (test_\w+)", "".join(map(read, ROOT.glob("tests/*.py")))))
    named = set(re.findall(r"`(test_\w+)`", "".join(map(read, PAGES))))
    assert named
    assert named <= defined


def test_the_benchmarks_page_is_what_its_records_say():
    assert read(ROOT / "docs" / "benchmarks.md") == page.text(
        records.read_all(ROOT / records.FOLDER)
    )
