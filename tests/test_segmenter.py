"""The Python interface, and its promise to only ever insert."""

import pickle

import numpy as np
import pytest
import regex
from conftest import PASSAGE, bare

import pyseg
from pyseg.inference.evaluate import confusion, scores
from pyseg.inference.segmenter import BATCH
from pyseg.train.training import SAMPLE

BARE = bare(SAMPLE.read_text(encoding="utf-8"))


@pytest.mark.parametrize("text", ["", " ", "\n", "。", "abc"])
def test_text_without_chinese_comes_back_whole(text):
    assert pyseg.punctuate(text) == text
    assert pyseg.segment(text) == ([text] if text else [])


def test_the_shipped_model_punctuates_a_passage():
    result = pyseg.punctuate("林盡水源便得一山土地平曠屋舍儼然阡陌交通雞犬相聞黃髮垂髫並怡然自樂")
    assert "土地平曠，屋舍儼然" in result
    assert result.endswith("黃髮垂髫，並怡然自樂。")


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
    assert (
        pyseg.segment(PASSAGE)
        == regex.split("[，。？！、：；]", pyseg.punctuate(PASSAGE, pairs="none"))[:-1]
    )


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
    assert [gap[1:] for gap in model.predict(BARE, lines="paragraphs")] == alone


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int8", 0)])
def test_back_ends_agree(precision, tolerance):
    results = [
        pyseg.load(backend=name, precision=precision).predict(BARE) for name in ("numpy", "numba")
    ]
    np.testing.assert_allclose(
        *([gap.probability for gap in gaps] for gaps in results), rtol=0, atol=tolerance
    )


def test_logits_are_batched_like_single_rows(erratic_model, rng):
    model, ids = pyseg.Segmenter(erratic_model, "numba"), rng.integers(50, size=(13, 101))
    logits = model.logits(ids)
    assert logits.shape == (13, 101, 27)
    assert model.logits(ids[:, :0]).shape == (13, 0, 27)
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


@pytest.mark.parametrize(
    "option", [{"pairs": "round"}, {"lines": 21}, {"existing": ""}, {"threshold": 50}]
)
def test_bad_keywords_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        pyseg.punctuate(PASSAGE, **option)


def test_many_texts_get_what_each_gets_alone():
    model, texts = (
        pyseg.load(),
        ["", *BARE.splitlines()[:20], "\n", f"<TEI><body>{PASSAGE}</body></TEI>"],
    )
    assert list(model.punctuate_all(iter(texts), pairs="curly")) == [
        model.punctuate(t, pairs="curly") for t in texts
    ]
    with pytest.raises(TypeError, match="for one text"):
        next(model.punctuate_all(PASSAGE))


def test_a_higher_threshold_keeps_the_surer_breaks():
    model = pyseg.load()
    many, few = (
        {gap.offset for gap in model.predict(BARE, threshold=p) if gap.mark} for p in (0.1, 0.9)
    )
    assert few < many
    assert few == {gap.offset for gap in model.predict(BARE) if gap.probability > 0.9}


def test_the_shipped_model_finds_a_quotation_and_a_title():
    result = pyseg.punctuate("帝問曰卿讀何書對曰臣少讀春秋左氏傳帝大悅")
    assert "問曰：「卿讀何書？」對曰：「" in result
    assert "《春秋左氏傳》" in result


def test_finished_batches_are_given_before_a_failing_input_is_reported(model_folder):
    def texts():
        yield from [PASSAGE * 20] * (2 * BATCH // (20 * len(PASSAGE)))
        raise OSError("the disk is gone")

    results = []
    with pytest.raises(OSError, match="the disk is gone"):
        results.extend(pyseg.load(model_folder, backend="numpy").punctuate_all(texts()))
    assert len(results) >= BATCH // (20 * len(PASSAGE))
