"""The papers' systems, through the commands that the default model uses."""

import json
import pickle
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from conftest import PASSAGE, entropy, free_f1, last_loss, refusal

import pyseg
from pyseg.cli import main
from pyseg.decode import marginals, viterbi
from pyseg.inference.evaluate import confusion, scores
from pyseg.inference.labeller import Labeller
from pyseg.models import open_model
from pyseg.models.gru_lm import LanguageModelLoss
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.models.shared.pretraining import mask, pair_passages
from pyseg.text.gaps import Gaps
from pyseg.text.tags import SCHEMES
from pyseg.train.batches import Batches
from pyseg.train.checkpoint import load_checkpoint
from pyseg.train.corpus import open_corpus
from pyseg.train.training import SAMPLE
from pyseg_kernels import reference
from pyseg_kernels.reference.softmax import log_softmax

TEXT = SAMPLE.read_text(encoding="utf-8")
SMALL_BERT = "--layers 1 --width 32 --rate 0.05"
SYSTEMS = {
    "bert-pretrain": SMALL_BERT,
    "bert": SMALL_BERT,
    "bert-crf": f"{SMALL_BERT} --tags punctuation",
    "bert-bilstm-crf": f"{SMALL_BERT} --tags six",
    "bilstm-crf": "--width 24 --rate 0.03",
    "bigru": "--width 24 --rate 0.03",
    "gru-lm": "--width 48 --rate 0.03 --marks 6 --classes 7",
    "crf": "",
}


def train(out, options):
    return main(["train", "--out", str(out), *options.split()])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("systems")
    for name, options in SYSTEMS.items():
        assert train(root / name, f"--recipe {name} --steps 50 {options}") == 0
    return root


def decoded(model, **changes):
    return replace(model, decoding=replace(model.decoding, **changes))


def label(model, text, backend="numba"):
    gaps = Gaps(text)
    return Labeller(model, backend, "fp32").label(gaps.codes, gaps.lengths)


def test_every_recipe_is_tried():
    assert {*SYSTEMS, "default", "large", "continued", "grown", "toy"} == set(RECIPES)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_learns_and_punctuates(trained, name):
    segmenter = pyseg.load(trained / name, backend="numba")
    if name != "bert-pretrain":  # which has a test of its own
        assert scores(confusion(segmenter, [TEXT]))["break"]["f1"] > 80 > 2 * free_f1(TEXT)
    text = f"{PASSAGE * 9}\n\n學\n\n{PASSAGE}"
    result = pickle.loads(pickle.dumps(segmenter)).punctuate(text)
    assert result != text == result.translate(dict.fromkeys(map(ord, "，。？！、：；")))
    assert segmenter.punctuate("") == ""
    assert segmenter.logits([[1, 7, 2]]).shape == (1, 3, segmenter.model.output_size)


def test_pretraining_restores_characters_better_than_their_frequencies_do(tmp_path):
    assert train(tmp_path, f"--recipe bert-pretrain {SMALL_BERT} --steps 300") == 0
    ids = open_model(tmp_path).vocabulary.encode("".join(map(chr, Gaps(TEXT).codes)))
    # A tenth of the characters are shown as they are, so copying saves a tenth at most.
    assert last_loss(tmp_path) < 0.85 * entropy(ids)


@pytest.mark.parametrize("name", SYSTEMS)
def test_labels_depend_on_neither_back_end_nor_batch(trained, name):
    model = open_model(trained / name)
    alone, among = (
        label(model, PASSAGE * 5, "numpy"),
        label(model, f"{PASSAGE * 5}\n子曰\n{PASSAGE}"),
    )
    assert alone.marks.min() > 0 and 0 <= alone.breaks.min() <= alone.breaks.max() <= 1
    for ours, theirs in zip(alone[:3], among[:3], strict=True):
        np.testing.assert_allclose(ours, theirs[: len(ours)], atol=1e-3)


@pytest.mark.parametrize("name", SYSTEMS)
def test_resuming_changes_nothing(name, tmp_path):
    options = f"--recipe {name} {SYSTEMS[name]}"
    assert train(tmp_path / "whole", f"{options} --steps 3") == 0
    assert train(tmp_path / "cut", f"{options} --steps 1") == 0
    assert train(tmp_path / "cut", "--resume --steps 3") == 0
    np.testing.assert_equal(*(load_checkpoint(tmp_path / out)[2] for out in ("whole", "cut")))


@pytest.mark.parametrize("name", ["bilstm-crf", "bigru"])
def test_taggers_decode_by_their_formulas(trained, name):
    model, scheme, text = open_model(trained / name), SCHEMES["six"], PASSAGE[::-1]
    ids = [1, *model.vocabulary.encode(text), 2]
    emissions = log_softmax(Labeller(model, "numpy", "fp32").logits([ids])[0, 1:-1])
    counts = np.array(model.decoding.tag_pairs) + 1
    moves = model.weights.get(
        "crf.transitions", 1.4 * np.log(counts / counts.sum(1)[:, None]) + 0.3 * scheme.opens
    )
    moves = np.where(scheme.allowed, moves, -np.inf)
    start, end = np.where([scheme.opens, scheme.closes], 0, -np.inf)
    path, _ = viterbi(emissions, moves, start=start, end=end)
    for variant in (model, decoded(model, beam=200)):
        np.testing.assert_array_equal(label(variant, text).chosen, scheme.closes[path])
    assert label(decoded(model, beam=1), text).chosen[-1]
    if model.crf:
        p = marginals(emissions, moves, start=start, end=end)
        np.testing.assert_allclose(label(model, text).breaks, p[:, scheme.closes].sum(1), atol=1e-4)


@pytest.mark.parametrize("penalty", [0, 0.65, 6])
def test_the_language_model_finds_the_insertion_with_the_best_score(trained, penalty):
    """Against every way to punctuate four characters, each scored by the training loss."""
    model, text = open_model(trained / "gru-lm"), "曰學乎有"
    task, ids = (
        LanguageModelLoss(reference, model),
        np.array([1, *model.vocabulary.encode(text), 2]),
    )
    task.network.use_weights(model.weights)

    def score(marks):
        batch = Batch(ids, np.array([6]), {"mark": np.array([-1, *marks, -1])})
        return penalty * np.count_nonzero(marks) - task(batch, 1.0, None)

    likely = (0, 1, 2, 3, 6)
    best = np.array(max(product(likely, likely, likely, likely[1:]), key=score))
    found = label(decoded(model, beam=343, history=0, length_penalty=penalty), text)
    assert score(found.marks * [*found.chosen[:-1], 1]) >= score(best) - 1e-4


def test_a_title_gets_no_final_mark_and_a_paragraph_does(trained):
    model = open_model(trained / "gru-lm")
    assert not label(decoded(model, length_penalty=-99), "學而第一").chosen.any()
    assert label(decoded(model, length_penalty=99), "學而第一").chosen.all()


def test_a_language_model_follows_a_weighty_partner(trained, tmp_path):
    options = (
        f"--recipe gru-lm --width 8 --steps 1 --combine {trained / 'crf'} --combine-weight 500"
    )
    assert train(tmp_path, options) == 0
    assert train(tmp_path, "--resume --length-penalty 0.2") == 0
    model = open_model(tmp_path)
    assert model.decoding.length_penalty == 0.2
    np.testing.assert_array_equal(
        label(model, TEXT).chosen, label(model.partner, TEXT).breaks > 0.5
    )
    (tmp_path / "partner" / "model.json").unlink()
    with pytest.raises(pyseg.PysegError, match="partner is missing"):
        open_model(tmp_path)


@pytest.mark.parametrize("keep", [1, 2])
def test_the_sliding_window_agrees_with_overlapping_ones(trained, erratic_model, keep):
    model, text = replace(open_model(trained / "crf"), window=24), TEXT.replace("\n", "", 9)
    assert (
        label(decoded(model, sliding=keep), text).chosen == label(model, text).chosen
    ).mean() > 0.98
    short = PASSAGE[:20]
    np.testing.assert_equal(
        label(decoded(erratic_model, sliding=keep), short), label(erratic_model, short)
    )


@pytest.mark.parametrize("recipe", ["bert", "bert-bilstm-crf --tags punctuation"])
def test_fine_tuning_starts_from_the_pretrained_encoder(trained, recipe, tmp_path):
    assert train(tmp_path, f"--init {trained / 'bert-pretrain'} --recipe {recipe} --steps 2") == 0
    before, after = open_model(trained / "bert-pretrain"), open_model(tmp_path)
    name = "encoder.blocks.0.feed_forward.up.weight"
    assert 0 < np.abs(after.weights[name] - before.weights[name]).max() < 1e-3
    assert after.crf == after.lstm == (recipe != "bert")
    assert not load_checkpoint(tmp_path)[0].settings.pretrain


def test_a_head_for_new_tags_learns_faster_than_the_body_would_let_it(trained, tmp_path):
    assert train(tmp_path, f"--init {trained / 'bigru'} --tags punctuation --steps 20") == 0
    assert scores(confusion(pyseg.load(tmp_path), [TEXT]))["break"]["f1"] > free_f1(TEXT) + 6


def first_batch(model, cache):
    corpus = open_corpus([SAMPLE], "utf-8", cache)
    return Batches(corpus, model, RECIPES["bert"].settings, 0)[0]


@pytest.mark.parametrize("name", SCHEMES)
def test_a_cut_window_has_the_tags_of_its_whole_paragraph(erratic_model, name, tmp_path):
    batch, gaps = first_batch(replace(erratic_model, window=5, tags=name), tmp_path), Gaps(TEXT)
    ids = erratic_model.vocabulary.encode("".join(map(chr, gaps.codes)))
    expected = sorted(zip(ids, SCHEMES[name].encode(gaps.labels, gaps.lengths), strict=True))
    assert (
        sorted(pair for pair in zip(batch.ids, batch.targets["tag"], strict=True) if pair[1] >= 0)
        == expected
    )


def test_pretraining_masks_and_swaps_its_share(erratic_model, rng, tmp_path):
    model = replace(erratic_model, window=12, tags="bi")
    pairs = pair_passages(first_batch(model, tmp_path), model, rng)
    shown, asked = mask(pairs, 0, rng)
    assert len(asked) / (pairs.tags >= 0).sum() == pytest.approx(0.15, abs=0.03)
    known = pairs.ids[asked] > 0
    assert (shown[asked][known] == 0).mean() == pytest.approx(0.8, abs=0.12)
    assert pairs.follows.mean() == pytest.approx(0.5, abs=0.15)
    assert pairs.lengths.max() <= 15
    separators = np.flatnonzero(np.diff(pairs.segments) == 1)
    assert pairs.ids[separators].tolist() == [model.vocabulary.end] * len(pairs.lengths)


@pytest.mark.parametrize(("option", "ids"), [("", 1), ("--no-fold 㑹", 2), ("--no-fold", 3)])
def test_folding_can_be_turned_off(option, ids, tmp_path):
    (tmp_path / "a.txt").write_text("会會㑹，会會㑹。\n", encoding="utf-8")
    assert (
        train(tmp_path / "m", f"--recipe crf --steps 1 --corpus {tmp_path / 'a.txt'} {option}") == 0
    )
    found = open_model(tmp_path / "m").vocabulary.encode("会會㑹")
    assert len(set(found)) == ids and found.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--recipe gru-lm --tags six", "language model .* no tags"),
        ("--recipe gru-lm --beam 0", "needs a beam"),
        ("--recipe gru-lm --length-penalty nan", "finite"),
        ("--recipe gru-lm --combine-weight 2", "add --combine"),
        ("--recipe crf --layers 2", "no --layers"),
        ("--recipe crf --marks 6", "takes --tags"),
        ("--recipe bert --width 100", "multiple of 64"),
        ("--length-penalty 1", "needs a tag scheme"),
        ("--recipe crf --combine {0}/crf", "only a language model"),
        ("--recipe bert --init {0}/bigru", "recurrent network"),
        ("--init {0}/bigru --width 8", "leave out --width"),
    ],
)
def test_options_that_do_not_go_together_are_refused(trained, options, message, tmp_path, capsys):
    capsys.readouterr()
    assert train(tmp_path / "m", options.format(trained)) == 1
    assert re.search(message, refusal(capsys))
    assert not (tmp_path / "m").exists()


def test_resuming_cannot_change_the_network(tmp_path, capsys):
    assert train(tmp_path, "--recipe bigru --width 8 --steps 1") == 0
    capsys.readouterr()
    assert train(tmp_path, "--resume --width 16") == 1
    assert "cannot change --width" in refusal(capsys)
    assert train(tmp_path, "--resume --recipe bigru --width 8 --steps 2") == 0


@pytest.mark.parametrize(
    "change", [{"tags": "bio"}, {"system": "cnn"}, {"decoding": {"beam": 1.5}}]
)
def test_a_description_that_makes_no_sense_is_named(trained, change, tmp_path):
    description = json.loads(Path(trained, "bigru", "model.json").read_bytes())
    (tmp_path / "model.json").write_text(json.dumps(description | change))
    with pytest.raises(pyseg.PysegError, match="does not describe a model"):
        open_model(tmp_path)
