"""Many files, reruns and pipes."""

import lzma
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from conftest import PASSAGE

import pyseg
from pyseg.cli import main


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch, model_folder):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in "abc":
        Path(f"in/{name}.txt").write_bytes(PASSAGE.encode())


def punctuate(arguments):
    return main(["punctuate", "--model", "model", *arguments.split()])


def expected(text=PASSAGE, **options):
    return pyseg.load("model").punctuate(text, **options).encode()


def test_a_bad_file_is_reported_and_the_rest_go_on(capsys):
    Path("in/b.txt").write_bytes(PASSAGE.encode() * 9000 + b"\xff")
    Path("in/b.xml").write_bytes(b"<TEI><body></TEI>")
    Path("in/empty.txt").touch()
    assert punctuate("in -o out") == 1
    first, second = capsys.readouterr().err.splitlines()
    assert f"b.txt is not valid UTF-8 at byte {27_000 * len(PASSAGE)}; name its encoding" in first
    assert "b.xml: the XML is not well formed" in second
    results = {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}
    assert results == {"a.txt": expected(), "c.txt": expected(), "empty.txt": b""}
    assert not list(Path("out").glob("*partial"))


def test_a_rerun_does_only_what_is_missing_or_out_of_date(capsys):
    assert punctuate("in -o out") == 0
    Path("out/b.txt").unlink()
    Path("in/c.txt").write_bytes(PASSAGE[:9].encode())
    with Path("out/.pyseg-journal").open("a") as journal:
        journal.write('\n["cut sho')
    kept = Path("out/a.txt").stat().st_ino
    assert punctuate("in -o out") == 0
    assert "1 of 3 files were done already" in capsys.readouterr().err
    assert Path("out/a.txt").stat().st_ino == kept
    assert [Path(f"out/{name}.txt").read_bytes() for name in "bc"] == [
        expected(),
        expected(PASSAGE[:9]),
    ]
    assert punctuate("in -o out --pairs none") == 0
    assert Path("out/a.txt").read_bytes() == expected(pairs="none") != expected()


def test_a_result_that_the_user_has_edited_is_not_lost(capsys):
    assert punctuate("in -o out") == 0
    Path("out/a.txt").write_bytes(b"proofread")
    assert punctuate("in -o out") == 0
    assert punctuate("in -o out --threshold 0.9") == 1
    assert "a.txt was edited" in capsys.readouterr().err
    assert Path("out/a.txt").read_bytes() == b"proofread"
    assert punctuate("in -o out --overwrite") == 0
    assert Path("out/a.txt").read_bytes() == expected()


def test_an_input_is_overwritten_only_when_asked():
    os.link("in/a.txt", "link.txt")
    assert punctuate("in -o in") == punctuate("in/a.txt -o link.txt") == 1
    assert Path("in/a.txt").read_bytes() == PASSAGE.encode()
    assert punctuate("in -o in --overwrite") == 0
    assert Path("in/a.txt").read_bytes() == expected()


def test_results_inside_the_input_folder_are_not_read_again():
    assert punctuate("in -o in/out") == punctuate("in -o in/out") == 0
    assert sorted(path.name for path in Path("in/out").rglob("[!.]*")) == [
        "a.txt",
        "b.txt",
        "c.txt",
    ]


def test_files_in_the_way_are_not_lost(capsys):
    Path("in/old").mkdir()
    Path("in/old/a.txt").write_bytes(b"original")
    assert punctuate("in -o in/old") == punctuate("in/a.txt missing.txt in/b.txt -o in/old") == 1
    assert "missing.txt: No such file" in capsys.readouterr().err
    assert (Path("in/old/a.txt").read_bytes(), Path("in/old/b.txt").read_bytes()) == (
        b"original",
        expected(),
    )


def test_a_replaced_file_keeps_its_mode_and_its_compression():
    (path := Path("長" * 80 + ".txt.xz")).write_bytes(lzma.compress(PASSAGE.encode()))
    path.chmod(0o600)
    assert punctuate(f"{path} -o {path} --overwrite") == 0
    assert (lzma.decompress(path.read_bytes()), path.stat().st_mode & 0o777) == (expected(), 0o600)


def test_other_formats_get_their_own_suffix():
    assert punctuate("in/a.txt -o out/ --format html") == 0
    assert Path("out/a.txt.html").read_bytes().startswith(b"<!DOCTYPE html>")


def test_files_on_standard_output_do_not_share_a_line(capsysbinary):
    assert punctuate("in") == 0
    assert capsysbinary.readouterr().out == b"\n".join([expected()] * 3)


def test_a_pipe_streams_and_ends_quietly_when_its_reader_goes():
    command = [sys.executable, "-m", "pyseg", "punctuate", "--model", "model"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(f"{PASSAGE}\n\n".encode())
        assert process.stdout.readline() == expected() + b"\n"
        process.stdout.close()
        process.stdin.write(f"{PASSAGE}\n\n".encode())
        assert (process.wait(60), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_taken_for_done():
    os.mkfifo("pipe")
    for text in (PASSAGE, PASSAGE[:9]):
        threading.Thread(target=Path("pipe").write_bytes, args=[text.encode()], daemon=True).start()
        assert punctuate("pipe -o out/") == 0
        assert Path("out/pipe").read_bytes() == expected(text)


def test_on_standard_output_too_the_other_files_go_on(capsys):
    Path("a.xml").write_bytes(f"<TEI><body><p>{PASSAGE}</p></body></TEI>".encode())
    assert (
        main(["segment", "--model", "model", "--separator", "<", "a.xml", "in/b.txt", "-o", "-"])
        == 1
    )
    out, err = capsys.readouterr()
    assert out.replace("<", "") == PASSAGE
    assert "a.xml: < would break the XML" in err


def test_standard_input_cannot_go_into_a_folder(capsys):
    assert punctuate("-o new/") == 1
    assert "give -o a file" in capsys.readouterr().err
    assert not Path("new").exists()
