"""Many files, reruns and pipes."""

import io
import json
import lzma
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from conftest import PASSAGE, refusal

import pyseg
from pyseg.cli import main
from pyseg.files import read_text, write_bytes, write_stream

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs sh and named pipes")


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
    assert f"b.txt is not valid UTF-8 at byte {27_000 * len(PASSAGE)}; mend it" in first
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


@needs_posix
def test_a_pipe_is_never_taken_for_done():
    os.mkfifo("pipe")
    for text in (PASSAGE, PASSAGE[:9]):
        threading.Thread(target=Path("pipe").write_bytes, args=[text.encode()], daemon=True).start()
        assert punctuate("pipe -o out/") == 0
        assert Path("out/pipe").read_bytes() == expected(text)


def test_on_standard_output_too_the_other_files_go_on(capsys):
    Path("a.xml").write_bytes(f"<TEI><body><p>{PASSAGE}</p></body></TEI>".encode())
    command = ["segment", "--model", "model", "--separator", "<", "a.xml", "in/b.txt", "-o", "-"]
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert out.replace("<", "") == PASSAGE
    assert "a.xml: < would break the XML" in err


def test_standard_input_cannot_go_into_a_folder(capsys):
    assert punctuate("-o new/") == 1
    assert "give -o a file" in capsys.readouterr().err
    assert not Path("new").exists()


def shell(command):
    """Run a line of sh, in which `pyseg` punctuates with the test's model."""
    function = f'pyseg() {{ "{sys.executable}" -m pyseg punctuate --model model "$@"; }}'
    return subprocess.run(["sh", "-c", f"{function}; {command}"], capture_output=True, timeout=120)


def test_two_writers_of_one_file_leave_one_whole_result():
    def interrupted():
        yield b"first " * 9000
        write_bytes(Path("out.txt"), b"second")
        assert Path("out.txt").read_bytes() == b"second"
        yield b"end"

    write_stream(Path("out.txt"), interrupted())
    assert Path("out.txt").read_bytes() == b"first " * 9000 + b"end"
    assert not list(Path().glob("*partial"))


def test_the_result_of_another_input_with_the_same_name_is_not_lost(capsys):
    Path("a.txt").write_bytes(PASSAGE[:9].encode())
    assert punctuate("in/a.txt -o out/") == 0
    assert punctuate("a.txt -o out/") == 1
    assert f"result of another input, {Path('in/a.txt')}" in refusal(capsys)
    assert Path("out/a.txt").read_bytes() == expected()
    assert punctuate("a.txt -o out/ --overwrite") == 0
    assert Path("out/a.txt").read_bytes() == expected(PASSAGE[:9])


def test_a_moved_input_is_still_the_same_input():
    assert punctuate("in -o out") == 0
    Path("in").rename("moved")
    assert punctuate("moved -o out --pairs none") == 0
    assert Path("out/a.txt").read_bytes() == expected(pairs="none")


def test_a_journal_that_names_no_inputs_is_still_read(capsys):
    assert punctuate("in -o out") == 0
    journal = Path("out/.pyseg-journal")
    entries = [json.loads(line) for line in journal.read_text().splitlines() if line]
    journal.write_text("\n".join(json.dumps(entry[:3]) for entry in entries))
    Path("in/c.txt").write_bytes(PASSAGE[:9].encode())
    assert punctuate("in -o out") == 0
    assert "2 of 3 files were done already" in capsys.readouterr().err
    assert Path("out/c.txt").read_bytes() == expected(PASSAGE[:9])


@pytest.mark.parametrize("source", ["in/a.txt", "-"])
@pytest.mark.parametrize("name", ["out.txt", "new/out.txt.xz"])
def test_a_file_is_replaced_only_while_it_is_an_untouched_result(source, name, capsys, monkeypatch):
    def run(options=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PASSAGE.encode())))
        return punctuate(f"{source} -o {name} {options}")

    out = Path(name)
    assert run() == run() == run("--pairs none") == 0
    assert read_text(out).encode() == expected(pairs="none")
    out.write_bytes(b"proofread")
    assert run("--pairs none") == 1
    assert "was edited" in refusal(capsys)
    assert out.read_bytes() == b"proofread"
    assert run("--overwrite") == run() == 0
    assert read_text(out).encode() == expected()


def test_only_an_empty_file_gives_way_if_it_cannot_be_made_again():
    Path("empty.txt").touch()
    assert punctuate("in/a.txt -o empty.txt") == 0
    assert Path("empty.txt").read_bytes() == expected()
    assert punctuate("in/a.txt -o in/b.txt") == 1
    assert Path("in/b.txt").read_bytes() == PASSAGE.encode()
    assert punctuate("in/a.txt -o in/a.txt --overwrite") == 0
    assert punctuate("in/b.txt -o in/a.txt --pairs none") == 1
    assert Path("in/a.txt").read_bytes() == expected()


@pytest.mark.parametrize("out", ["out/a.txt", "out/"])
def test_a_read_only_result_is_replaced_only_when_asked(out, capsys):
    assert punctuate(f"in/a.txt -o {out}") == 0
    Path("out/a.txt").chmod(0o444)
    assert punctuate(f"in/a.txt -o {out} --pairs none") == 1
    assert "is read-only" in refusal(capsys)
    assert Path("out/a.txt").read_bytes() == expected()
    assert punctuate(f"in/a.txt -o {out} --pairs none --overwrite") == 0
    assert Path("out/a.txt").read_bytes() == expected(pairs="none")


@needs_posix
@pytest.mark.parametrize("redirection", ["/dev/stdout >> log", "/dev/fd/3 3>> log"])
def test_a_descriptor_s_name_appends_as_the_shell_asked(redirection):
    Path("log").write_bytes(b"earlier\n")
    assert shell(f"pyseg in/a.txt -o {redirection}").returncode == 0
    assert Path("log").read_bytes() == b"earlier\n" + expected()


@needs_posix
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in >> in/a.txt", b"both an input and the output"),
        ("in/a.txt --overwrite -o /dev/fd/3 3>> in/a.txt", b"both an input and the output"),
        ("< in/a.txt >> in/a.txt", b"are one file"),
        ("-o in/a.txt < in/a.txt", b"would overwrite an input"),
        ("<&-", b"standard input is closed"),
        ("in >&-", b"standard output is closed"),
        ("in/a.txt 1< in/b.txt", b"Bad file descriptor"),
    ],
)
def test_a_bad_redirection_gets_one_line(arguments, message):
    result = shell(f"pyseg {arguments}")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert message in line
    assert Path("in/a.txt").read_bytes() == PASSAGE.encode()


@needs_posix
def test_a_closed_stream_that_is_not_needed_does_no_harm():
    assert shell("pyseg in/a.txt -o out.txt <&- >&- 2>&-").returncode == 0
    assert Path("out.txt").read_bytes() == expected()
    result = shell("pyseg missing.txt in/a.txt 2>&-")
    assert (result.returncode, result.stdout) == (1, expected())


@needs_posix
def test_a_late_bad_byte_in_a_pipe_fails_that_pipe_alone(capsys):
    os.mkfifo("pipe")
    data = f"{PASSAGE}\n\n".encode() * 3000 + b"\xff"
    threading.Thread(target=Path("pipe").write_bytes, args=[data], daemon=True).start()
    assert punctuate("in/a.txt pipe in/b.txt -o out --backend numpy") == 1
    assert "pipe is not valid UTF-8" in refusal(capsys)
    results = {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}
    assert results == {"a.txt": expected(), "b.txt": expected()}


def test_a_failure_of_the_model_is_not_blamed_on_one_file(capsys, monkeypatch):
    run = pyseg.Segmenter.run

    def failing(self, documents, options):
        yield next(run(self, documents, options))
        raise pyseg.PysegError("out of memory")

    monkeypatch.setattr(pyseg.Segmenter, "run", failing)
    assert punctuate("in -o out") == 1
    assert refusal(capsys) == "pyseg: out of memory\n"
    assert not list(Path("out").iterdir())


def test_wildcards_that_the_shell_left_are_expanded(capsys):
    Path("in/[宋]甲.txt").write_bytes(PASSAGE.encode())
    assert punctuate("in/?.txt in/[宋]*.txt -o out") == 0
    names = {path.name for path in Path("out").glob("[!.]*")}
    assert names == {"a.txt", "b.txt", "c.txt", "[宋]甲.txt"}
    assert punctuate("in/*.xml") == 1
    assert "*.xml: no such file" in refusal(capsys)
    Path("gold.txt").write_bytes(expected())
    assert main(["eval", "--model", "model", "g*.txt"]) == 0
