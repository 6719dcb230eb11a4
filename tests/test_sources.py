"""Files through the command: Word, encodings, and suffixes that tell the truth."""

import tracemalloc
import zipfile
from pathlib import Path

import pytest
from conftest import PASSAGE, bare, python, refusal
from word_files import members, paragraph, run, word_file

import pyseg
from pyseg.cli import commands, main
from pyseg.documents.formats import word
from pyseg.documents.sources import Source

VERSE = "白日依山盡，黃河入海流。"
NOTE = "一作邪，非是。"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, oracle):
    monkeypatch.chdir(tmp_path)
    oracle.labeller.precision = "int8"
    monkeypatch.setattr(commands, "load", lambda *args, **options: oracle)


def punctuate(options):
    return main(["punctuate", *options.split()])


def book(written):
    """`written` is applied to the text that pyseg should punctuate."""
    body = (
        paragraph(
            run(written("白日依")),
            run(written("山盡，"), "<w:b/>"),
            '<w:r><w:footnoteReference w:id="1"/></w:r>',
            '<w:del w:id="2"><w:r><w:delText>白日依山盡黃河</w:delText></w:r></w:del>',
            f'<w:ins w:id="3">{run("黃河入")}</w:ins>',
            "<w:r><w:instrText>XE 白日依山盡黃河</w:instrText></w:r>",
            run(written("海流。")),
        )
        + f"<w:tbl><w:tr><w:tc>{paragraph(run(written(NOTE)))}</w:tc></w:tr></w:tbl>"
    )
    return word_file(
        body,
        footnotes=f"<w:footnote>{paragraph(run(written(NOTE)))}</w:footnote>",
        endnotes=f"<w:endnote>{paragraph(run(written(VERSE)))}</w:endnote>",
        comments=f"<w:comment>{paragraph(run(bare(VERSE)))}</w:comment>",
    )


def test_a_word_file_gets_its_marks_and_nothing_else(capsys):
    Path("a.docx").write_bytes(book(bare))
    assert punctuate("a.docx -o b.docx") == 0
    assert members(Path("b.docx").read_bytes()) == members(book(str))
    assert punctuate("a.docx --format reading") == 0
    assert capsys.readouterr().out.split() == [VERSE, NOTE, NOTE, VERSE]


def field(instruction, result=""):
    begin, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{result}{end}"


@pytest.mark.parametrize(
    "character",
    [
        field(r"EQ \* jc2 \o\ad(\s\up 9(jìn),盡)"),
        field("REF a", run("盡")),
        f"<w:hyperlink>{run('盡')}</w:hyperlink>",
        f"<w:r><w:ruby><w:rt>{run('近')}</w:rt><w:rubyBase>{run('盡')}</w:rubyBase></w:ruby></w:r>",
    ],
    ids=["phonetic guide", "field", "link", "ruby"],
)
def test_a_mark_beside_a_field_gets_a_run_of_its_own(character):
    def text(mark, ending):
        number = run("1", '<w:rStyle w:val="a5"/>')
        return word_file(paragraph(run("白日依山"), character, mark, number, run(ending)))

    Path("a.docx").write_bytes(text("", "黃河入海流"))
    assert punctuate("a.docx -o b.docx") == 0
    expected = text("<w:r><w:t>，</w:t></w:r>", "黃河入海流。")
    assert members(Path("b.docx").read_bytes()) == members(expected)


def test_two_small_lines_are_a_note_and_a_symbol_is_a_character(capsys):
    small = '<w:eastAsianLayout w:combine="1"/>'
    runs = run("白日"), run("一作", small), run("邪非是", small), run("依山盡黃河入海流")
    symbol = paragraph(run("始計"), '<w:r><w:sym w:char="E000"/></w:r>')
    Path("a.docx").write_bytes(word_file(paragraph(*runs) + symbol))
    assert punctuate("a.docx --format reading") == 0
    assert capsys.readouterr().out == f"白日（{NOTE}）依山盡，黃河入海流。\n始計□\n"


def test_a_word_file_is_known_by_its_content_and_can_be_scored(capsys):
    Path("gold").write_bytes(book(str))
    assert main(["eval", "gold", "--json"]) == 0
    assert '"mark": {"precision": 100.0, "recall": 100.0' in capsys.readouterr().out


def test_a_word_file_that_unpacks_too_far_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(word, "LARGEST_TEXT", 10**6)
    monkeypatch.setattr(zipfile.ZipExtFile, "read", lambda *_: pytest.fail("it was unpacked"))
    Path("a.docx").write_bytes(word_file(" " * 10**6))
    assert punctuate("a.docx -o b.docx") == 1
    assert "unpacks to more than 1 MB" in refusal(capsys)


def test_reading_a_word_file_takes_memory_in_proportion():
    Path("a.docx").write_bytes(word_file("<w:p/>"))
    tracemalloc.start()
    Source(Path("a.docx")).text()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**7


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.docx", book(bare)[:-99], "-o b.docx", "not a whole .docx"),
        ("a.docx", book(bare), "-o b.txt", "cannot be called b.txt"),
        ("a.docx", book(bare), "--format html -o b.html", "has no --format html"),
        ("a.doc", b"\xd0\xcf\x11\xe0", "", "cannot read .doc files; save it as .docx"),
        ("a.xlsx", book(bare), "", "save it as .csv"),
        ("a.txt", b"%PDF-1.7", "", "cannot read .pdf"),
        ("a.txt", PASSAGE.encode(), "-o b.docx", "cannot be called b.docx"),
        ("a.txt", PASSAGE.encode(), "-o b.html", "cannot be called b.html"),
        ("a.txt", PASSAGE.encode(), "--format json -o b.csv", "cannot be called b.csv"),
        ("a.txt", PASSAGE.encode() * 99 + b"\xff", "-o b.txt", "not valid UTF-8 at byte 9504"),
    ],
    ids=range(10),
)
def test_a_refusal_names_its_cause_and_writes_nothing(name, content, options, message, capsys):
    Path(name).write_bytes(content)
    assert punctuate(f"{name} {options}") == 1
    assert message in refusal(capsys)
    assert not list(Path().glob("b.*"))


@pytest.mark.parametrize(
    ("encoding", "start"),
    [
        ("gbk", ""),
        ("gb18030", "𠀀"),
        ("cp950", "恒裏"),
        ("utf-8", "\ufeff"),
        ("utf-16-le", "\ufeff"),
        ("utf-16-be", "\ufeff"),
    ],
)
def test_an_encoding_needs_no_option_and_is_kept(encoding, start):
    expected = f"{start}\r\n\r\n{VERSE}\r\n欲窮千里目，更上一層樓。\r\n"
    Path("a.txt").write_bytes(bare(expected).encode(encoding))
    assert punctuate("a.txt -o b.txt") == 0
    assert Path("b.txt").read_bytes() == expected.encode(encoding)


def test_gb_2312_gets_its_own_middle_dot():
    text = "事见汉书艺文志".encode("gb2312")
    result = python("-m", "pyseg", "punctuate", "--encoding", "gb2312", stdin=text)
    assert result.stdout.decode("gb2312") == pyseg.punctuate("事见汉书艺文志").replace("·", "・")


def test_a_folder_stands_for_its_documents_or_else_its_tables():
    files = {"a.md": f"{VERSE}`{bare(VERSE)}`", "b.html": VERSE, "c.csv": f"經\n{VERSE}"}
    Path("in").mkdir()
    for name, text in files.items():
        Path("in", name).write_bytes(bare(text).encode())
    Path("in/~$a.docx").write_bytes(b"a lock")
    for options, names in (("-o one", ["a.md", "b.html"]), ("--column 經 -o two", ["c.csv"])):
        assert punctuate(f"in {options}") == 0
        results = Path(options.split()[-1]).glob("[!.]*")
        assert {path.name: path.read_bytes().decode() for path in results} == {
            name: files[name] for name in names
        }


def test_as_overrides_the_suffix(capsys):
    Path("a.md").write_bytes(f"    {bare(VERSE)}".encode())
    assert punctuate("a.md") == punctuate("a.md --as text") == 0
    assert capsys.readouterr().out.split() == [bare(VERSE), VERSE]
