"""`--backend cupy` from end to end, on the emulator."""

import json
import pickle
import runpy
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from conftest import PASSAGE
from emulator.arrays import limits, tally
from emulator.fixtures import compiler, gpu, stand_in  # noqa: F401

import pyseg
from benchmarks.models import random_model
from pyseg.cli import main
from pyseg.models import open_model
from pyseg.models.registry import RECIPES
from pyseg.text.vocabulary import Vocabulary
from pyseg.train.batches import Batches
from pyseg.train.checkpoint import TrainingRun, load_checkpoint
from pyseg.train.corpus import open_corpus
from pyseg.train.loop import GPU_LAG, Loop
from pyseg.train.trainer import Trainer
from pyseg.train.training import SAMPLE
from pyseg_kernels import reference

# ruff: noqa: F811
MODELS = [
    "default",
    "large",
    "bert-pretrain",
    "bert",
    "bert-bilstm-crf",
    "bilstm-crf",
    "bigru",
    "gru-lm",
    "crf",
]
TINY = "--layers 1 --width 32"
TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "train_large.py"))


def train(out, options):
    return main(["train", "--out", str(out), *options.split()])


def with_system(name, system):
    return replace(RECIPES[name], model=replace(RECIPES[name].model, system=system))


@pytest.fixture(scope="module")
def checks(gpu):
    return import_module("benchmarks.gpu.model_checks")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return open_corpus([SAMPLE], "utf-8", tmp_path_factory.mktemp("corpus"))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_and_runs_as_on_the_reference(checks, name):
    assert list(checks.SMALL) == MODELS
    checks.model_agrees(name)


@pytest.mark.parametrize("name", MODELS)
def test_no_step_waits_for_the_device(checks, corpus, name, tmp_path):
    model, settings = checks.small_run(name, corpus)
    settings = replace(settings, batch_size=50, int8=True, augment=RECIPES[name].settings.augment)
    loop = Loop(
        TrainingRun([], "utf-8", "", settings, 0, 9, None), model, corpus, tmp_path, "cupy", None
    )
    tally.clear()
    for _ in range(GPU_LAG + 1):
        loop._step()
    assert tally["launches"] and not tally["waits"]
    assert loop.figures["loss"] > 0


def test_a_step_in_parts_is_the_same_step(gpu, checks, corpus, monkeypatch):
    model, settings = checks.small_run("default", corpus)
    batch = Batches(corpus, model, settings, 0)[0]
    losses, launches = [], []
    for rows in ("999", "60"):
        monkeypatch.setenv("PYSEG_GPU_ROWS", rows)
        trainer = Trainer(gpu, model, settings, 0)
        tally.clear()
        losses.append([float(trainer.step(batch, step, 1.0)) for step in range(2)])
        launches.append(tally["launches"])
    assert launches[1] > launches[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.005)


def test_a_checkpoint_moves_between_the_gpu_and_the_cpu(gpu, tmp_path):
    def after(*backends):
        out = tmp_path / "-".join(backends)
        for steps, backend in enumerate(backends, 1):
            assert (
                train(out, f"{TINY} --backend {backend} --steps {steps} {'--resume' * (steps > 1)}")
                == 0
            )
        return load_checkpoint(out)

    (run, _, moved), (plain, _, expected) = (
        after("cupy", "numpy", "cupy"),
        after("numpy", "numpy", "numpy"),
    )
    assert (run.step, run.characters) == (plain.step, plain.characters)
    assert {n: (x.shape, x.dtype) for n, x in moved.items()} == {
        n: (x.shape, x.dtype) for n, x in expected.items()
    }
    for name in expected:
        if name.endswith("table:square"):  # a sum over all three steps
            assert moved[name].sum() == pytest.approx(expected[name].sum(), rel=0.2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_divergence_leaves_the_last_good_checkpoint(gpu, tmp_path, capsys):
    assert train(tmp_path, f"{TINY} --backend cupy --steps 6 --rate 1e30") == 1
    assert "not finite" in capsys.readouterr().err
    assert all(np.isfinite(value).all() for value in load_checkpoint(tmp_path)[2].values())


def test_the_shipped_model_punctuates(gpu):
    model = pickle.loads(pickle.dumps(pyseg.load(backend="cupy")))
    ours, theirs = model.predict(PASSAGE), pyseg.load(precision="fp32").predict(PASSAGE)
    assert "學而時習之，不亦說乎" in model.punctuate(PASSAGE)
    assert [gap.probability for gap in ours] == pytest.approx(
        [gap.probability for gap in theirs], abs=0.05
    )
    assert model.punctuate("") == ""


def test_a_small_batch_is_replayed_as_a_graph(gpu, checks):
    """With more shapes in between than the tables of lengths are remembered for."""
    model = random_model(checks.SMALL["default"])
    ours = pyseg.Segmenter(model, "cupy")
    batches = np.random.default_rng(0).integers(99, size=(3, 1, 12))
    tally.clear()
    ours.logits(batches[0])
    eager_launches = tally["launches"]
    ours.logits(batches[1])
    for length in range(1, 11):
        ours.logits(batches[0, :, :length])

    tally.clear()
    replayed = ours.logits(batches[2])
    assert tally["graphs"] == 1 and tally["launches"] < eager_launches / 3
    np.testing.assert_array_equal(replayed, pyseg.Segmenter(model, "cupy").logits(batches[2]))


def test_a_large_batch_takes_cublas_where_that_is_faster(gpu, checks, stand_in, monkeypatch):
    monkeypatch.setattr(stand_in.machine, "cublas_ticks", -0.5)  # rounding the bias takes a tick
    import_module("pyseg_kernels.gpu.autotune").autotuners.clear()
    for module in ("linear", "graphs"):
        monkeypatch.setattr(import_module(f"pyseg_kernels.gpu.{module}"), "FEW_ROWS", 10)
    model = random_model(checks.SMALL["bert"])
    ours = pyseg.Segmenter(model, "cupy")
    ids = np.random.default_rng(0).integers(99, size=(1, 12))
    expected = pyseg.Segmenter(model, "numpy", "fp32").logits(ids)
    for _ in range(9):
        tally.clear()
        assert ours.logits(ids) == pytest.approx(expected, abs=0.02)
    assert (tally["cublas"], tally["graphs"]) == (5, 0)  # a block's four products, and the head


def test_auto_never_takes_the_gpu(gpu, model_folder):
    tally.clear()
    assert pyseg.load(model_folder).punctuate(PASSAGE) != PASSAGE
    assert not tally


@pytest.mark.parametrize("command", ["punctuate {text} --model {model}", "train --out {model}/new"])
def test_refusals(gpu, model_folder, monkeypatch, capsys, command):
    (text := model_folder / "text.txt").write_text(PASSAGE, encoding="utf-8")

    def last_words(*options):
        assert (
            main(
                [
                    *command.format(text=text, model=model_folder).split(),
                    "--backend",
                    "cupy",
                    *options,
                ]
            )
            == 1
        )
        return capsys.readouterr().err.splitlines()[-1]

    assert "computes in bf16" in last_words("--precision", "fp32")
    monkeypatch.setattr(limits, "allocation", 9999)
    assert all(
        words in last_words() for words in ("too little memory", "PYSEG_GPU_ROWS below 98304")
    )
    monkeypatch.setenv("PYSEG_GPU_ROWS", "many")
    assert "PYSEG_GPU_ROWS is 'many'" in last_words()


def test_the_largest_recipe_fits_the_wheel():
    """Even uncompressed, and with a larger vocabulary than a hundred million characters give."""
    weights = (
        replace(RECIPES["grown"].model, vocabulary=Vocabulary([""] * 16_000))
        .network(reference)
        .weights()
    )
    assert sum(x.size + 4 * max(x.shape) for x in weights.values()) < TOOL["ROOM"]


def test_the_large_command_resumes_and_exports(gpu, tmp_path, monkeypatch, capsys):
    small = replace(
        RECIPES["large"].model.system, layers=1, width=32, heads=1, hidden=32, bigram_buckets=99
    )
    monkeypatch.setitem(RECIPES, "large", with_system("large", small))
    command = partial(
        TOOL["main"], ["--corpus", str(SAMPLE), "--minutes", "10", "--out", str(tmp_path)]
    )
    step = Loop._step

    def sitting(loop):
        step(loop)
        loop.run.seconds += 300
        if loop.run.step == 1:
            loop._save()
            raise KeyboardInterrupt

    monkeypatch.setattr(Loop, "_step", sitting)
    assert command() == 130
    assert not (tmp_path / "export").exists()
    assert command() == 0
    run = load_checkpoint(tmp_path)[0]
    assert run.step == 2 and run.minutes < 10
    trained, exported = open_model(tmp_path).weights, open_model(tmp_path / "export").weights
    assert exported["head.weight"] == pytest.approx(trained["head.weight"], abs=1e-3)
    assert "MB in a wheel" in capsys.readouterr().err


def test_the_benchmark_command(gpu, checks, tmp_path, monkeypatch, capsys):
    """On tiny sizes, with PyTorch on the CPU. One check stands for all the others."""
    torch = pytest.importorskip("torch")
    from benchmarks import __main__, models, timing
    from benchmarks.gpu import inference, kernels, report, training

    small = with_system("default", checks.SMALL["default"])
    for module in (inference, kernels, training):
        monkeypatch.setattr(module, "pytorch", lambda: (torch, "cpu:0"))
    for name, value in {
        "benchmarks.gpu.checks.CHECKS": [],
        "benchmarks.gpu.checks.crowded": report.checks.batches,
        "benchmarks.gpu.model_checks.SMALL": {},
        "benchmarks.gpu.kernels.layer_shapes": lambda: [(9, 8, 16)],
        "benchmarks.gpu.kernels.ATTENTIONS": [(2, 9, 1, 8)],
        "benchmarks.gpu.inference.CASES": [("default", 2, 9)],
        "benchmarks.gpu.timing.CALLS": 1,
    }.items():
        monkeypatch.setattr(name, value)
    monkeypatch.setattr(timing, "_turn", lambda function, seconds: 1.0)
    monkeypatch.setattr(__main__, "threadpool_limits", lambda *limits: None)
    monkeypatch.setitem(
        RECIPES, "default", replace(small, settings=replace(small.settings, batch_size=128))
    )
    monkeypatch.setitem(models.SYSTEMS, "default", small.model.system)
    command = [
        "--backend",
        "cupy",
        "--quick",
        "--json",
        "--out",
        str(table := tmp_path / "table.md"),
    ]
    __main__.main(command)
    rows = json.loads(capsys.readouterr().out)
    assert {(row["case"].split()[0], row["peer"]) for row in rows} == {
        ("product", "cublas"),
        ("attention", "cupy"),
        *((case, "pytorch") for case in ("attention", "training", "inference")),
    }
    assert table.read_text().startswith("An emulator; Python")
    assert len(table.read_text().splitlines()) == 4 + len(rows)

    monkeypatch.setattr(
        gpu, "bigram_buckets", lambda ids, *_: gpu.to_device(np.full((len(ids), 2), 9))
    )
    with pytest.raises(SystemExit, match="nothing is timed"):
        __main__.main(command)
