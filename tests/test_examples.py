"""The scripts in docs/examples/ run, and do what they say."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


@pytest.fixture
def run(capsys, monkeypatch):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return run


def f1_and_baseline(output, name):
    return map(int, re.search(rf"{name} F1 (\d+), against (\d+)", output).groups())


def test_the_tagger_finds_breaks_in_text_that_it_has_not_seen(run):
    learnt, baseline = f1_and_baseline(run("train_tagger.py"), "held-out")
    assert learnt > baseline + 10


@pytest.mark.parametrize("mixer", ["alone", "attention", "rotary", "forward-gru", "gru"])
def test_the_tagger_learns_with_each_mixer(run, mixer):
    output = run("train_tagger.py", "--mixer", mixer, "--steps", 40)
    learnt, baseline = f1_and_baseline(output, "training")
    assert learnt > baseline + 10


def test_the_decoders_beat_judging_each_throw_alone(run):
    alone, viterbi, marginals = map(int, re.findall(r"(\d+)% right", run("loaded_die.py")))
    assert min(viterbi, marginals) > alone + 5


def test_the_pandas_pipeline_punctuates_and_counts(run):
    pytest.importorskip("pandas")
    output = run("pandas_pipeline.py")
    assert "學而時習之，不亦說乎" in output
    assert re.search(r"Analects +33 ", output)


def test_the_pandas_pipeline_reads_a_table_with_an_empty_cell(run, tmp_path):
    pytest.importorskip("pandas")
    table = tmp_path / "table.csv"
    table.write_text("book,text\nblank,\nfirst,學而時習之不亦說乎\n", encoding="utf-8")
    assert re.search(r"first +9 ", run("pandas_pipeline.py", table))
