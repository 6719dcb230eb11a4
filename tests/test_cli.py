"""pyseg punctuate, segment and eval."""

import json
import lzma
import re
from importlib import metadata
from pathlib import Path

import pytest
from conftest import PASSAGE, python, refusal

import pyseg
from pyseg.cli import main
from pyseg.models.registry import RECIPES
from pyseg.train.training import SAMPLE


@pytest.fixture(autouse=True)
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book.txt").write_bytes(PASSAGE.encode())


def test_standard_streams_keep_every_byte_whatever_the_locale():
    layout = "\ufeff\u3000{0}\r\n\r\n{0}\t\r{0}"
    result = python(
        "-m", "pyseg", "punctuate", stdin=layout.format(PASSAGE).encode(), PYTHONIOENCODING="ascii"
    )
    assert (result.stdout.decode(), result.stderr) == (layout.format(pyseg.punctuate(PASSAGE)), b"")


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "big5", "utf-16"])
def test_output_has_the_encoding_of_the_input(encoding):
    Path("book.txt").write_bytes(PASSAGE.encode(encoding))
    assert main(["punctuate", "book.txt", "-o", "out.txt", "--encoding", encoding]) == 0
    assert Path("out.txt").read_bytes() == pyseg.punctuate(PASSAGE).encode(encoding)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"pyseg {metadata.version('pyseg-guwen')}\n"


def test_the_help_lists_every_registered_recipe(capsys, monkeypatch):
    monkeypatch.setitem(RECIPES, "newcomer", RECIPES["toy"])
    with pytest.raises(SystemExit, match="0"):
        main(["train", "--help"])
    assert ",".join(RECIPES) in "".join(capsys.readouterr().out.split())


def test_a_folder_is_mirrored():
    Path("in/卷一").mkdir(parents=True)
    Path("in/卷一/a.txt.xz").write_bytes(lzma.compress(PASSAGE.encode()))
    assert main(["punctuate", "in", "book.txt", "-o", "out"]) == 0
    for name in ("卷一/a.txt", "book.txt"):
        assert Path("out", name).read_bytes().decode() == pyseg.punctuate(PASSAGE)


def test_segment_marks_breaks_only(capsys):
    assert main(["segment", "book.txt"]) == 0
    assert capsys.readouterr().out == re.sub(
        "[，？！、：；]", "。", pyseg.punctuate(PASSAGE, pairs="none")
    )
    assert main(["segment", "book.txt", "--separator", " "]) == 0
    assert capsys.readouterr().out.split() == pyseg.segment(PASSAGE)


def test_json(capsys):
    assert main(["punctuate", "book.txt", "--format", "json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [pyseg.Gap(**gap) for gap in result["gaps"]] == pyseg.load().predict(PASSAGE)
    assert result["text"] == PASSAGE
    assert "".join(pair["sign"] for pair in result["pairs"]) == re.sub(
        "[^「」『』《》]", "", pyseg.punctuate(PASSAGE)
    )
    assert main(["segment", "book.txt", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == pyseg.segment(PASSAGE)


def test_eval(capsys):
    Path("own.txt").write_bytes(pyseg.punctuate(PASSAGE).encode())
    assert main(["eval", "own.txt"]) == 0
    mark_row = capsys.readouterr().out.splitlines()[2]
    assert mark_row.split()[:4] == ["mark", "100.00", "100.00", "100.00"]
    assert main(["eval", str(SAMPLE), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert list(result) == ["break", "mark", *"，。？！、：；", "quotation", "title", "confidence"]
    assert result["？"]["gold"] == SAMPLE.read_text(encoding="utf-8").count("？")
    assert result["mark"]["f1"] < result["break"]["f1"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("punctuate missing.txt -o out", "missing.txt: no such file"),
        ("punctuate gb.txt -o out --encoding utf-8", "gb.txt is not valid UTF-8 .*--encoding"),
        ("punctuate book.txt gb.txt --format html", "add -o DIR"),
        ("punctuate book.txt --format json --reflow", "leave out --reflow"),
        ("punctuate book.txt --threshold 2 -o out", "between 0 and 1"),
        ("punctuate book.txt ./book.txt -o out", "two inputs"),
        ("punctuate cut.txt.xz -o out", "cut.txt.xz is not a whole"),
        ("punctuate book.txt -o book.txt", "would overwrite an input"),
        ("punctuate book.txt -o .", "would overwrite an input"),
        ("punctuate empty -o out", "no .txt, .xml, .* file in empty"),
        ("segment book.txt --model empty -o out", "empty is not a model"),
        ("eval book.txt", "no marks to score"),
        ("eval broken.txt", "cuts a description"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(command, message, capsys):
    Path("gb.txt").write_bytes(PASSAGE.encode("gb18030"))
    Path("cut.txt.xz").write_bytes(lzma.compress(PASSAGE.encode())[:-9])
    Path("broken.txt").write_bytes("⿰木，目。".encode())
    Path("empty").mkdir()
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert main(command.split()) == 1
    assert re.search(message, refusal(capsys))
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before
    assert not Path("out").exists()
