"""Other editions, an editor's words, and comparing two punctuations."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import bare, refusal
from oracle import EDITION, knowing

import pyseg
from pyseg.cli import main
from pyseg.decode.alignment import Aligner
from pyseg.models.shared.decoder import Labels
from pyseg.text.hints import MARK

MODERN = """\
太史公曰：“余读《汉书·艺文志》，未尝不废书而叹也。”于是退而深惟，作《五帝本纪》第一。
学者多称五帝，尚矣！然尚书独载尧以来；而百家言黄帝，其文不雅驯，荐绅先生难言之。
"""
OLD = """\
學者多稱五帝，尚矣！然尚書獨載堯以來；而百家言黄帝，其文不雅馴，縉紳先生難言之。
太史公曰：「余讀《漢書·藝文志》，未嘗不廢書而歎也。」扵是退而深惟，作《五帝本紀》第一。
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("editions").mkdir()
    Path("editions/modern.txt").write_bytes(MODERN.encode())
    Path("editions/bare.txt").write_bytes(bare(OLD).encode())


@pytest.fixture
def model(erratic_layout_model):
    return pyseg.Segmenter(erratic_layout_model)


def test_alignment_follows_variants_insertions_omissions_and_reordering(rng):
    source = rng.integers(3000, size=5000)
    places = np.r_[2500:5000, 0:1000, 1010:2500]
    places = np.insert(places, [700] * 9, -1)
    query = np.where(places >= 0, source[places], 9999)
    query[20:-20:37] = 7777
    found = Aligner(source).align(query, np.array([len(query)]))
    assert (found == places).mean() > 0.998
    assert (Aligner(source).align(rng.integers(3000, size=5000), np.array([5000])) == -1).all()


def test_signs_are_carried_across_script_variants_and_order(model):
    options = {"from_": "editions", "lines": "paragraphs"}
    assert model.punctuate(bare(OLD), **options) == OLD != model.punctuate(bare(OLD))
    assert model.punctuate(OLD, **options) == OLD


def test_the_model_does_the_rest_with_the_carried_marks_as_hints(oracle):
    quoted = OLD.splitlines()[0]
    result = oracle.punctuate(
        bare(f"{quoted}白日依山盡黃河入海流"), from_=pyseg.Editions("editions")
    )
    assert result == f"{quoted[:-1]}白日依山盡，黃河入海流。"
    assert oracle.labeller.hints[:, MARK].tolist()[:8] == [0, 0, 0, 0, 0, 1, 0, 4]


def test_an_unrelated_edition_changes_nothing(model):
    text = bare(EDITION) + "學者多稱五帝" + bare(EDITION)
    assert model.punctuate(text, from_=["editions"]) == model.punctuate(text)


def test_the_json_names_each_sign_s_source(capsys):
    Path("old.txt").write_bytes(bare(OLD + "\n是歲大旱").encode())
    assert main(["punctuate", "old.txt", "--format", "json", "--from", "editions"]) == 0
    result = json.loads(capsys.readouterr().out)
    source = str(Path("editions/modern.txt"))
    assert [gap.get("source") for gap in result["gaps"][-5:]] == [source, None, None, None, None]
    assert {(pair["source"], pair["probability"]) for pair in result["pairs"]} == {(source, 1)}


def test_a_changed_edition_makes_a_library_s_results_again():
    command = ["punctuate", "editions/bare.txt", "-o", "out/", "--from", "editions/modern.txt"]
    assert main(command) == 0
    Path("editions/modern.txt").write_bytes(MODERN.replace("！", "？").encode())
    assert main(command) == 0
    assert "尚矣？" in Path("out/bare.txt").read_bytes().decode()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--from editions/bare.txt", "no punctuated text"),
        ("--from missing", "no such file"),
        ("--words editions/modern.txt", "modern.txt, line 1"),
    ],
)
def test_a_useless_edition_or_list_is_refused(options, message, capsys):
    assert main(["punctuate", "editions/bare.txt", *options.split()]) == 1
    assert message in refusal(capsys)


def test_no_sign_splits_a_word_and_each_title_is_marked_in_either_script(model):
    Path("words.txt").write_bytes(
        "\ufeff# names\r\n太史公\r\n\r\n《汉书·艺文志》\r\n《漢書》".encode()
    )
    for text in (bare(OLD), bare(MODERN)):
        result = model.punctuate(text, words="words.txt")
        assert "太史公" in result and "太史公" not in model.punctuate(text)
        assert "《漢書·藝文志》" in result or "《汉书·艺文志》" in result
        assert model.punctuate(result, words="words.txt") == result


def test_a_break_that_a_word_rules_out_moves_to_its_edge(oracle):
    def label(*_):
        breaks = np.array([0, 0.7, 0.25, 0, 0, 0], "f")
        return Labels(np.ones(6, int), breaks, breaks > 0.5, {})

    oracle.labeller.label = label
    assert oracle.punctuate("司馬遷作史記", pairs="none") == "司馬，遷作史記"
    assert oracle.punctuate("司馬遷作史記", pairs="none", words=["司马迁"]) == "司馬遷，作史記"


def test_predict_gives_the_pairs(erratic_model):
    text = "始計第一\n\n子曰詩三百一言以蔽之曰思無邪"
    pairs = knowing(erratic_model).predict(text).pairs
    assert [(pair.kind, text[pair.start : pair.stop], pair.probability) for pair in pairs] == [
        ("quotation", "詩三百一言以蔽之曰思無邪", 1),
        ("title", "詩", 1),
        ("quotation", "思無邪", 1),
    ]


def test_compare_scores_and_lists_the_differences(capsys):
    changed = OLD.replace("尚矣！", "尚矣。").replace("惟，作《五帝本紀》", "惟作五帝本紀")
    Path("old.txt").write_bytes(changed.encode())
    assert main(["compare", "editions/modern.txt", "old.txt", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["aligned"] == 100
    assert result["break"] == pytest.approx(
        {"precision": 100, "recall": 1000 / 11, "f1": 2000 / 21, "gold": 11}
    )
    assert (result["mark"]["precision"], result["title"]["recall"]) == (90, 50)
    assert main(["compare", "editions/modern.txt", "old.txt", "--diff"]) == 0
    first, second = capsys.readouterr().out.splitlines()[:2]
    assert ":1: " in first and "深惟[，→∅]作" in first
    assert ":2: " in second and "尚矣[！→。]然" in second


def test_compare_refuses_texts_with_nothing_in_common(capsys):
    Path("other.txt").write_bytes(EDITION.encode())
    assert main(["compare", "editions/modern.txt", "other.txt"]) == 1
    assert "no text in common" in refusal(capsys)
