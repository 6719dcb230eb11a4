"""python -m experiments, on a corpus made of the built-in sample."""

import re
from pathlib import Path

import pytest

import pyseg
from experiments.command import main
from experiments.lab import Score
from experiments.markdown import finding
from pyseg.inference.evaluate import confusion, scores
from pyseg.train.checkpoint import load_checkpoint
from pyseg.train.training import SAMPLE

TEXT = SAMPLE.read_text(encoding="utf-8")
GOLD = "".join(TEXT.splitlines(keepends=True)[:3])


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        f"dev/{name}.txt": GOLD for name in ("yuewei", "history", "daozang", "woodblock", "cclue/a")
    } | {
        "train/a.txt": TEXT,
        "manifest.tsv": "path\tgenre\tera\tscript\ntrain/a.txt\tclassics\tancient\ttraditional\n",
        "variants.tsv": "variant\tsimplified\n髙\t高\n",
    }
    for name, text in files.items():
        Path("corpus", name).parent.mkdir(parents=True, exist_ok=True)
        Path("corpus", name).write_text(text, encoding="utf-8")


def run(options):
    return main(f"corpus --split dev --minutes 0.001 {options}".split())


def test_it_reports_what_it_trained_and_does_nothing_twice(capsys):
    assert run("--only crf gru-lm BERT_base") == 0
    page = Path("docs/results.md").read_text(encoding="utf-8")
    f1 = scores(confusion(pyseg.load("runs/experiments/crf"), [GOLD]))["break"]["f1"]
    assert f"| `crf` | `dev/yuewei.txt` | 74.59 | {f1:.2f} |" in page
    assert "| `bigru` | `dev/yuewei.txt` | 74.72 | – | – |" in page
    assert Path("docs", re.search(r"!\[.*\]\((.*)\)", page)[1]).read_bytes().startswith(b"\x89PNG")
    assert "leaving out BERT_base" in capsys.readouterr().err
    assert run("--only crf gru-lm") == 0
    assert not re.search("training|scoring", capsys.readouterr().err)
    assert Path("docs/results.md").read_text(encoding="utf-8") == page
    spent = load_checkpoint(Path("runs/experiments/crf"))[0].seconds
    assert run(f"--only crf --budget crf={(spent + 0.01) / 60}") == 0
    assert re.search("training crf.*scoring crf", capsys.readouterr().err, re.DOTALL)


def test_a_corpus_that_lacks_something_is_named(capsys):
    assert run("--only CLM1-J") == 1
    assert "no training books for 'later'" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        run("--split test")
    assert re.search("there is no corpus.test", capsys.readouterr().err)


def test_a_finding_is_judged_by_the_figures():
    low, high = Score(0, 0, 70.0, 1), Score(0, 0, 70.4, 1)
    cases = [(high, low), (low, high), (low, high, 0.5), (high, low, 0.3), (high, None)]
    verdicts = ["holds", "does not hold", "holds", "does not hold", "not run"]
    assert [finding("", *case)[2] for case in cases] == verdicts
