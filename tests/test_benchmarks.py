"""The benchmarks run, and their peers compute what pyseg does. No test looks at a time."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import python

from benchmarks import decoders, recurrent
from benchmarks.models import random_model
from benchmarks.timing import Bench, check
from pyseg import Segmenter
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.train.trainer import Trainer
from pyseg_kernels import cpu


def peers_checked(suite, case):
    """A suite raises unless its peers agree with pyseg. Nothing is timed here."""
    bench = Bench(quick=True, only=case)
    bench.race = lambda case, ours, peers, *_: (name.partition("/")[0] for name in peers)
    return set(suite.run(bench))


@pytest.mark.parametrize(
    ("suite", "case"),
    [("kernels", "509"), ("inference", "4x64"), ("end-to-end", "200 characters")],
)
def test_a_suite_prints_its_rows(suite, case, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    result = python("-m", "benchmarks", suite, "--quick", "--json", "--only", case)
    assert result.returncode == 0, result.stderr.decode()
    rows = json.loads(result.stdout)
    assert "numpy" in {row["peer"] for row in rows}
    assert all(
        case in row["case"] and row["ratio"] == row["peer_seconds"] / row["seconds"] for row in rows
    )


@pytest.mark.parametrize("case", ["lstm training fp32", "gru inference fp32"])
def test_the_recurrent_peers_compute_what_pyseg_does(case, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(recurrent, "SHAPES", [(3, 5, 7, 9)])
    assert "pytorch" in peers_checked(recurrent, case)


def test_the_peer_s_beam_search_finds_what_pyseg_s_does(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(decoders, "SEARCHES", [(6, 3, 20)])
    assert "pytorch" in peers_checked(decoders, "CLM6 fp32")


def test_crfsuite_and_pyseg_both_learn_the_sample():
    pytest.importorskip("pycrfsuite")
    assert "crfsuite" in peers_checked(decoders, "n-gram CRF")


@pytest.mark.parametrize("name", ["bert", "toy"])
def test_the_onnx_graphs_compute_what_pyseg_does(name, rng):
    pytest.importorskip("onnxruntime")
    from benchmarks import onnx_graph, onnx_peer

    model, ids = random_model(RECIPES[name].model.system), rng.integers(99, size=(2, 7))
    expected = Segmenter(model, "numpy", "fp32").logits(ids)
    for attention in (*onnx_peer.attentions(model), onnx_graph.STANDARD):
        logits = onnx_peer.predictor(model, "fp32", attention)(ids)
        np.testing.assert_allclose(logits, expected, atol=1e-4)


@pytest.mark.parametrize("result", [[1, 2.1], [1, np.nan]])
def test_a_wrong_result_is_not_timed(result):
    with pytest.raises(AssertionError, match="off by"):
        check("peer", result, [1, 2], 0.01)


@pytest.mark.parametrize("name", ["toy", "bert"])
def test_pytorch_trains_along_the_same_curve(name, rng):
    pytest.importorskip("torch")
    from benchmarks.torch_peer import TorchTrainer

    model = random_model(replace(RECIPES[name].model.system, dropout=0.0), pairs=True)
    settings = replace(RECIPES[name].settings, int8=False, distance_weight=0.0)
    labels = {name: rng.integers(-1, 5, size=4 * 37) for name in model.outputs}
    batch = Batch(rng.integers(99, size=4 * 37), np.full(4, 37), labels)
    ours, theirs = Trainer(cpu, model, settings, seed=0), TorchTrainer(model, settings)
    for step in range(6):
        assert ours.step(batch, step, 1.0) == pytest.approx(theirs.step(batch), rel=0.01)


def test_a_share_is_of_the_best_peak_during_its_own_race(monkeypatch):
    peaks = iter([1e9, 4e9, 2e9, 8e9, 8e9, 8e9])  # a quick race has three rounds
    monkeypatch.setattr("benchmarks.timing.peak", lambda precision: next(peaks))
    monkeypatch.setattr("benchmarks.timing._turn", lambda function, seconds: 1.0)
    bench = Bench(quick=True, only="")
    rows = [row for _ in range(2) for row in bench.race("case", int, {"peer": int}, 2e9)]
    assert [row.share_of_peak for row in rows] == [0.5, 0.25]
