"""The Python interface, and its promise to only ever insert."""

import pickle
import random

import numpy as np
import pytest
import regex
from conftest import PASSAGE

import pyseg
from pyseg.evaluate import confusion, scores
from pyseg.text.characters import MARKS
from pyseg.text.gaps import Gaps
from pyseg.train.command import SAMPLE

AWKWARD = [
    *"\n\r \u3000\t\ufeff\x00，。,.「」《》…⿰⿲\u200d\ufe00\u0301\ud800𠀀□aZ9",
    "\r\n",
    "http://",
    "👨‍👩‍👧",
    "🇨🇳",
]
BARE = Gaps(SAMPLE.read_text(encoding="utf-8")).without_marks()


def arbitrary_text(seed):
    rng = random.Random(seed)
    sources = [
        lambda: PASSAGE[rng.randrange(30) :][: rng.randrange(1, 30)],
        lambda: rng.choice(AWKWARD),
        lambda: chr(rng.randrange(0x110000)),
        lambda: chr(rng.randrange(0x3400)),
    ]
    return "".join(rng.choices(sources, [2, 4, 1, 1])[0]() for _ in range(rng.randrange(40)))


def test_only_marks_are_inserted_into_arbitrary_unicode(erratic_model):
    model, added = pyseg.Segmenter(erratic_model, "numba"), 0
    for seed in range(1500):
        text = arbitrary_text(seed)
        result, marked = model.punctuate(text), [gap for gap in model.predict(text) if gap.mark]
        remaining = list(result)
        for gap in marked:
            assert remaining.pop(gap.offset) == gap.mark, seed
        assert "".join(remaining) == text, seed
        assert "".join(model.segment(text)) == text, seed
        assert {gap.offset for gap in marked} <= {cluster.end() for cluster in regex.finditer(r"\X", text)}, (
            seed
        )
        assert all(text[gap.offset : gap.offset + 1] not in MARKS[1:] for gap in marked), seed
        added += len(marked)
    assert added > 10_000


@pytest.mark.parametrize("text", ["", " ", "\n", "。", "abc"])
def test_text_without_chinese_comes_back_whole(text):
    assert pyseg.punctuate(text) == text
    assert pyseg.segment(text) == ([text] if text else [])


def test_the_shipped_model_punctuates_a_passage():
    result = pyseg.punctuate("先帝創業未半而中道崩殂今天下三分益州疲弊此誠危急存亡之秋也")
    assert "今天下三分，益州疲弊，此誠" in result
    assert result.endswith("之秋也。")


def test_the_shipped_model_scores_well_on_the_sample():
    assert scores(confusion(pyseg.load(), [SAMPLE.read_text(encoding="utf-8")]))["break"]["f1"] > 85


def test_scripts_get_the_same_marks():
    texts = (
        "高祖与诸将会于远郊论功德之高下",
        "高祖與諸將會於遠郊論功德之高下",
        "髙祖與諸將㑹扵逺郊論功徳之髙下",
    )
    simplified, traditional, woodblock = map(pyseg.load(backend="numba").predict, texts)
    assert simplified == traditional == woodblock


def test_segment_and_punctuate_break_at_the_same_gaps():
    assert pyseg.segment(PASSAGE) == regex.split("[，。？！、：；]", pyseg.punctuate(PASSAGE))[:-1]


def test_a_second_pass_changes_nothing(erratic_model):
    model = pyseg.Segmenter(erratic_model)
    once = model.punctuate(BARE)
    assert model.punctuate(once) == once != BARE


def test_a_long_line_is_punctuated_to_its_end():
    clauses = pyseg.segment(PASSAGE * 1000)
    assert "".join(clauses) == PASSAGE * 1000
    assert max(map(len, clauses)) < 20


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_paragraph_does_not_depend_on_its_batch_mates(backend):
    model = pyseg.load(backend=backend)
    alone = [gap[1:] for line in BARE.splitlines() for gap in model.predict(line)]
    assert [gap[1:] for gap in model.predict(BARE)] == alone


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int8", 0)])
def test_back_ends_agree(precision, tolerance):
    results = [pyseg.load(backend=name, precision=precision).predict(BARE) for name in ("numpy", "numba")]
    np.testing.assert_allclose(
        *([gap.probability for gap in gaps] for gaps in results), rtol=0, atol=tolerance
    )


def test_logits_are_batched_like_single_rows(erratic_model, rng):
    model, ids = pyseg.Segmenter(erratic_model, "numba"), rng.integers(50, size=(13, 101))
    logits = model.logits(ids)
    assert logits.shape == (13, 101, len(MARKS))
    assert model.logits(ids[:, :0]).shape == (13, 0, len(MARKS))
    np.testing.assert_array_equal(logits, [model.logits([row])[0] for row in ids.tolist()])


@pytest.mark.parametrize("ids", [[1, 2], [[0.5]], [[-1]], [[10**6]], [[1] * 129]])
def test_bad_ids_are_refused(erratic_model, ids):
    with pytest.raises(ValueError, match="ids must"):
        pyseg.Segmenter(erratic_model).logits(ids)


def test_bytes_are_refused():
    with pytest.raises(TypeError, match="not bytes; decode it"):
        pyseg.punctuate(PASSAGE.encode())


@pytest.mark.parametrize("option", [{"backend": "tpu"}, {"precision": "int4"}])
def test_unknown_options_are_refused(option):
    with pytest.raises(ValueError, match="choose one of"):
        pyseg.load(**option)


def test_a_model_can_be_pickled(erratic_model):
    model = pyseg.Segmenter(erratic_model, "numba", "fp32")
    expected = model.predict(PASSAGE)
    assert pickle.loads(pickle.dumps(model)).predict(PASSAGE) == expected


def test_scores_on_a_worked_example():
    class Fixed:
        def punctuate(self, text):
            assert text == "甲乙「丙丁」戊己"
            return "甲，乙，「丙丁」戊，己。"

    result = scores(confusion(Fixed(), ["甲乙：「丙丁。」戊己。"]))
    assert result["break"] == pytest.approx({"precision": 50, "recall": 200 / 3, "f1": 400 / 7, "gold": 3})
    assert result["mark"]["f1"] == pytest.approx(200 / 7)
    assert result["。"] == pytest.approx({"precision": 100, "recall": 50, "f1": 200 / 3, "gold": 2})
