"""python -m experiments, on a corpus made of the built-in sample."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from emulator.fixtures import compiler, gpu, stand_in  # noqa: F401

import pyseg
from experiments.command import main
from experiments.markdown import finding
from experiments.plan import GPU_SYSTEMS, SYSTEMS
from experiments.protocol import piece_lengths, score_pieces
from experiments.records import Score
from experiments.yu import CLAIMS
from pyseg.cli.commands import train_keywords
from pyseg.cli.parser import make_parser
from pyseg.inference.evaluate import confusion, scores
from pyseg.train.checkpoint import load_checkpoint
from pyseg.train.training import SAMPLE

TEXT = SAMPLE.read_text(encoding="utf-8")
GOLD = "".join(TEXT.splitlines(keepends=True)[:3])


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ("yuewei", "history", "daozang", "woodblock", "cclue/a")
    files = {f"dev/{name}.txt": GOLD for name in names}
    files |= {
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
    assert re.search(rf"\| crf \| 78.56 \| 71.00 \| 74.59 \|.*\| {f1:.2f} \|\n", page)
    assert "| 73.81 | 75.64 | 74.72 | – | – | – |" in page
    assert Path("docs", re.search(r"!\[.*\]\((.*)\)", page)[1]).read_bytes().startswith(b"\x89PNG")
    assert "leaving out BERT_base" in capsys.readouterr().err
    assert run("--only crf gru-lm") == 0
    assert not re.search("training|scoring", capsys.readouterr().err)
    assert Path("docs/results.md").read_text(encoding="utf-8") == page

    shutil.move("runs", "elsewhere")
    assert main(["--split", "dev"]) == 0
    assert Path("docs/results.md").read_text(encoding="utf-8") == page
    shutil.move("elsewhere", "runs")

    spent = load_checkpoint(Path("runs/experiments/crf"))[0].seconds
    assert run(f"--only crf --budget crf={(spent + 0.01) / 60}") == 0
    assert re.search("training crf.*scoring crf", capsys.readouterr().err, re.DOTALL)


def test_the_published_page_is_what_its_scores_say():
    docs = Path(__file__).parents[1] / "docs"
    shutil.copy(docs / "results.json", "results.json")
    assert main(["--out", "results.md"]) == 0
    assert Path("results.md").read_bytes() == (docs / "results.md").read_bytes()


def test_compared_systems_have_equal_time():
    for claim in CLAIMS:
        first, second = SYSTEMS[claim.first], SYSTEMS[claim.second]
        pretraining = SYSTEMS[first.init].share if "in all" in claim.words else 0
        assert first.share + pretraining == second.share, claim.words


def test_pieces_are_whole_clauses_of_at_most_64():
    clauses = [30, 34, 1, 70, 5, 6]
    labels = np.concatenate([[0] * (length - 1) + [1] for length in clauses])
    assert piece_lengths(labels, np.array([140, 6])).tolist() == [64, 1, 70, 5, 6]


def test_their_protocol_scores_the_tag_that_opens_a_clause():
    gold = "天之蒼蒼，其正色邪？\n"

    def score(breaks, marks, with_marks):
        predicted = SimpleNamespace(chosen=np.isin(range(8), breaks), marks=np.array(marks))
        labeller = SimpleNamespace(label=lambda codes, lengths: predicted)
        return score_pieces(SimpleNamespace(labeller=labeller), [gold], with_marks)["f1"]

    assert score([7], [2] * 8, with_marks=False) == pytest.approx(200 / 3)  # the first is given
    assert score([3, 7], [2] * 8, with_marks=False) == 100
    assert score([3, 7], [1, 2, 2, 2, 2, 3, 3, 3], with_marks=True) == 50


def test_a_corpus_that_lacks_something_is_named(capsys):
    assert run("--only CLM1-J") == 1
    assert "no training books for 'later'" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        run("--split test")
    assert re.search("there is no corpus.test", capsys.readouterr().err)


def test_the_options_on_the_page_mean_what_each_system_is_given():
    for system in [*SYSTEMS.values(), *GPU_SYSTEMS.values()]:
        parsed = train_keywords(make_parser().parse_args(["train", *system.options.split()]))
        assert {name: parsed[name] for name in system.keywords} == system.keywords


def test_a_finding_is_judged_by_the_figures():
    low, high = Score(70.0), Score(70.4)
    cases = {
        "holds": [(high, low, 0.3), (low, high, 0, 0.5)],
        "does not hold": [(low, high, 0.3), (high, low, 0.1, 0.2)],
        "not resolved at this scale": [(high, low, 0.5), (low, high, 0.5), (low, high, 0.2, 0.5)],
        "not run": [(high, None, 0)],
    }
    for verdict, arguments in cases.items():
        assert {finding("", *case)[2] for case in arguments} == {verdict}


@pytest.mark.usefixtures("gpu")
def test_the_gpu_s_plan_runs_and_is_kept_apart(monkeypatch):
    """On the emulator, and so at a tiny size."""
    system = GPU_SYSTEMS["BERT_A6-long"]
    tiny = system.keywords | {"layers": 1, "width": 16, "batch_size": 128}
    monkeypatch.setitem(GPU_SYSTEMS, "BERT_A6-long", system._replace(keywords=tiny))
    assert run("--backend cupy --only BERT_A6-long") == 0
    page = Path("docs/results-gpu.md").read_text(encoding="utf-8")
    assert re.search(r"\| BERT_A6-long \| 89.52 \| 90.42 \| 89.97 \| \d", page)
    assert "| An emulator |" in page
    assert not Path("docs/results.json").exists()
