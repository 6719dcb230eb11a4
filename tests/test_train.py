"""pyseg train."""

import json
import lzma
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
from conftest import PASSAGE, STORED, entropy, free_f1, last_loss, python, refusal

import pyseg
from pyseg.cli import main
from pyseg.inference.evaluate import confusion, scores
from pyseg.models import open_model
from pyseg.models.shared.marks import clause_distances
from pyseg.text.gaps import Gaps
from pyseg.train import train as train_function
from pyseg.train.checkpoint import load_checkpoint
from pyseg.train.corpus import open_corpus
from pyseg.train.trainer import Trainer
from pyseg.train.training import SAMPLE

TEXT = SAMPLE.read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()


def train(options):
    return main(["train", *options.split()])


def state(folder):
    return load_checkpoint(Path(folder))[2]


def test_with_no_arguments_it_trains_a_demonstration_that_learns(tmp_path):
    result = python("-m", "pyseg.train", TMPDIR=str(tmp_path))
    report = result.stderr.decode()
    assert (result.returncode, result.stdout) == (0, b"")
    assert all(
        words in report for words in ("demonstration", "loss", "characters/s", "held-out F1")
    )
    (folder,) = tmp_path.glob("pyseg-demo-*")
    assert scores(confusion(pyseg.load(folder), [TEXT]))["mark"]["f1"] > 80


@pytest.mark.parametrize("options", ["--precision int8", "--backend numpy"])
def test_the_loss_falls_below_what_the_labels_frequencies_give(options):
    assert train(f"--out m --steps 100 {options}") == 0
    assert last_loss("m") < 0.7 * entropy(Gaps(TEXT).labels)


def test_the_function_does_what_the_command_does():
    assert train(f"--corpus {SAMPLE} --out a --recipe toy --steps 3 --layers 1 --seed 4") == 0
    assert train_function(SAMPLE, "b", recipe="toy", steps=3, layers=1, seed=4) == Path("b")
    np.testing.assert_equal(state("a"), state("b"))


@pytest.mark.parametrize(
    "options", [{"steps": -1}, {"steps": 2, "minutes": 1}, {"width": 0}, {"tags": "bio"}]
)
def test_the_function_refuses_bad_arguments(options):
    with pytest.raises(pyseg.PysegError, match=next(iter(options))):
        train_function(SAMPLE, "m", **options)
    assert not Path("m").exists()


def test_somebody_else_s_log_is_not_deleted(capsys):
    Path("corpus/log.jsonl").write_text("mine")
    assert train("--out corpus --steps 1") == 1
    assert "--overwrite" in refusal(capsys)
    assert Path("corpus/log.jsonl").read_text() == "mine"


def test_a_second_run_into_one_folder_is_refused(capsys):
    assert train("--out m --steps 1") == 0
    with filelock.FileLock("m/.lock"):
        assert train("--out m --resume --steps 2") == train("--out m --overwrite") == 1
    assert capsys.readouterr().err.count("another run is training into m") == 2
    assert load_checkpoint(Path("m"))[0].step == 1
    assert Path("m/log.jsonl").exists()


def test_resuming_keeps_an_edited_threshold():
    assert train("--out m --steps 1") == 0
    description = json.loads(Path("m/model.json").read_bytes())
    Path("m/model.json").write_text(json.dumps(description | {"threshold": 0.7}))
    assert train("--out m --resume") == 0
    assert open_model("m").threshold == 0.7


def test_a_recipe_keeps_the_window_and_outputs_of_the_model_it_starts_from(model_folder):
    assert train("--init model --recipe default --out m --steps 1 --rate 1e-9") == 0
    before, after = open_model("model"), open_model("m")
    assert (after.window, after.layout) == (before.window, True)
    ids = [[1, 7, 8, 9, 2]]
    old, new = (pyseg.Segmenter(model, precision="fp32").logits(ids) for model in (before, after))
    np.testing.assert_allclose(new[..., : before.output_size], old, atol=1e-3)


def test_an_averaged_model_differs_from_its_weights_and_both_are_restored(model_folder):
    options = "--init model --recipe continued --batch-size 512 --steps"
    assert train(f"{options} 57 --out whole") == 0
    saved = state("whole")
    average = open_model("whole").weights["head.bias"]
    np.testing.assert_equal(average, saved["network.head.bias:average"])
    assert (average != saved["network.head.bias"]).any()
    assert train("--out whole --resume") == 0
    np.testing.assert_equal(state("whole"), saved)


def test_adapting_to_a_little_text_takes_enough_steps_to_warm_up(model_folder):
    assert train("--init model --out m") == 0
    run = load_checkpoint(Path("m"))[0]
    assert run.step >= run.settings.warmup_steps


def test_a_truncated_cache_is_made_again():
    assert train("--out m --steps 1") == 0
    Path("m/corpus-cache/tokens.bin").write_bytes(b"cut short")
    assert train("--out m --resume --steps 2") == 0
    assert load_checkpoint(Path("m"))[0].step == 2


def test_the_seed_decides_the_run():
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert train(f"--out {out} --steps 5 --seed {seed}") == 0
    a, b, c = (Path(out, "model.safetensors").read_bytes() for out in "abc")
    assert a == b != c


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_resuming_is_as_if_nothing_had_happened(name):
    assert train("--out whole --steps 300") == 0
    command = [
        sys.executable,
        "-m",
        "pyseg.train",
        "--out",
        "cut",
        "--steps",
        "300",
        "--checkpoint-seconds",
        "0.02",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not Path("cut/log.jsonl").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, name))
        report = process.communicate()[1].decode()
    assert 0 < load_checkpoint(Path("cut"))[0].step < 300
    assert ("--resume" in report, "Traceback" in report) == (name == "SIGINT", False)
    assert train("--out cut --resume") == 0
    np.testing.assert_equal(state("cut"), state("whole"))


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: "-".join(folder.parts[-2:]))
def test_a_checkpoint_stored_in_any_format_resumes(stored):
    shutil.copytree(stored, "old")
    before = state("old")
    assert train("--out old --resume --backend numpy") == 0
    np.testing.assert_equal(state("old"), before)
    assert train("--out old --resume --backend numpy --steps 41") == 0
    assert load_checkpoint(Path("old"))[0].step == 41


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(monkeypatch, capsys):
    step = Trainer.step

    def poisoned(trainer, batch, number, schedule):
        if number == 3:
            trainer.loss.network.head.bias.value[0] = np.nan
        return step(trainer, batch, number, schedule)

    monkeypatch.setattr(Trainer, "step", poisoned)
    assert train("--out m --steps 9 --checkpoint-seconds 1e-9") == 1
    assert "not finite at step 3" in capsys.readouterr().err
    assert load_checkpoint(Path("m"))[0].step == 3
    assert all(
        np.isfinite(value).all()
        for value in [*state("m").values(), *open_model("m").weights.values()]
    )


def test_a_model_is_overwritten_only_when_asked(model_folder, capsys):
    before = (model_folder / "model.safetensors").read_bytes()
    assert train("--out model --steps 1") == 1
    assert "holds a model already" in refusal(capsys)
    assert (model_folder / "model.safetensors").read_bytes() == before
    assert train("--out model --steps 1 --overwrite") == 0
    assert (model_folder / "model.safetensors").read_bytes() != before


def test_minutes_bound_a_run():
    assert train("--out m --minutes 0.002") == 0
    run = load_checkpoint(Path("m"))[0]
    assert (run.steps, run.minutes) == (None, 0.002)
    assert run.seconds >= 0.12


def test_fine_tuning_starts_from_the_model_and_improves_it(model_folder):
    assert train("--init model --out tuned --steps 150") == 0
    before, after = (
        scores(confusion(pyseg.load(name), [TEXT]))["break"]["f1"] for name in ("model", "tuned")
    )
    assert after > max(before, free_f1(TEXT)) + 10
    assert open_model("tuned").vocabulary == open_model("model").vocabulary


def test_a_corpus_is_read_as_it_comes(capsys):
    Path("corpus/論語/學而").mkdir(parents=True)
    Path("corpus/論語/學而/text.txt").write_bytes(
        "\ufeff◎卷一\r\n\r\n子曰: “巧言令色, 鮮矣仁!” \r\n".encode()
    )
    Path("corpus/book.txt.xz").write_bytes(lzma.compress("溫故而知新，可以為師矣。".encode()))
    Path("corpus/bare.txt").write_bytes(PASSAGE.encode())
    Path("corpus/gb.txt").write_bytes("學而時習之，不亦說乎？".encode("gb18030"))
    Path("corpus/bad.txt").write_bytes(TEXT.encode() + b"\xff")
    Path("corpus/empty.txt").touch()
    Path("corpus/cover.jpg").touch()
    assert train("--corpus corpus --recipe toy --out m --steps 2") == 0
    report = capsys.readouterr().err
    for note in (
        "bare.txt is not punctuated",
        "bad.txt is not valid UTF-8",
        "empty.txt has no Chinese",
        "cover.jpg is not",
    ):
        assert note in report
    assert "28 characters in 3 paragraphs" in report


def test_the_cache_is_used_until_the_corpus_changes(capsys):
    Path("corpus/a.txt").write_bytes(TEXT.encode())
    assert train("--corpus corpus --recipe toy --out m --steps 2") == 0
    (tokens,) = Path("m").rglob("tokens.bin")
    written = tokens.stat().st_mtime_ns
    assert train("--out m --resume --steps 3") == 0
    assert tokens.stat().st_mtime_ns == written
    Path("corpus/b.txt").write_bytes("天地玄黃，宇宙洪荒。".encode())
    capsys.readouterr()
    assert train("--out m --resume --steps 4") == 1
    assert "corpus has changed" in capsys.readouterr().err


def test_held_out_text_is_not_trained_on():
    corpus = open_corpus([SAMPLE], "utf-8", Path("cache"))
    training, held_out = (part.text().splitlines() for part in corpus.split())
    assert held_out
    assert sorted(training + held_out) == sorted(TEXT.splitlines())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, "--corpus missing --out m", "missing: no such file"),
        (None, "--corpus corpus --out m", "no .txt or .xml file"),
        (b"", "--corpus corpus --out m", "nothing to train on: .* has no Chinese"),
        (PASSAGE.encode(), "--corpus corpus --out m", "nothing to train on: .* is not punctuated"),
        (TEXT.encode("gb18030"), "--corpus corpus --out m --encoding utf-8", "not valid UTF-8"),
        (TEXT.encode(), "--corpus corpus", "add --out"),
        (None, "--out m --resume", "no .*checkpoint.safetensors to resume"),
        (None, "--out m --recipe gpt", "unknown recipe"),
    ],
    ids=range(8),
)
def test_bad_input_gets_one_line_and_no_output(content, options, message, capsys):
    if content is not None:
        Path("corpus/a.txt").write_bytes(content)
    assert train(options) == 1
    assert re.search(message, refusal(capsys))
    assert not Path("m").exists()


def test_clause_distances_count_to_the_nearest_breaks():
    ahead, behind = clause_distances(np.array([-1, 0, 1, 0, 0, 2, 0, -1]))
    assert ahead.tolist() == [-1, 1, 0, 2, 1, 0, -1, -1]
    assert behind.tolist() == [-1, -1, -1, 0, 1, 2, 0, -1]
