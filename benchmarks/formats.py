"""The same words in each layout and through each interface, beside plain paragraphs."""

import json
import os
import random
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, takewhile
from pathlib import Path

import pyseg
from pyseg.cli import main
from pyseg.documents.reader import FORMATS
from pyseg.text.characters import SIGNS
from pyseg.train.training import SAMPLE

from .timing import Bench, Contenders, Row

COLUMN, PAGE = 21, 8  # characters, and columns
RUN = 40  # characters in one of Word's runs
SHORT = 30  # characters in a short string, or a small file


def unpunctuated(text: str) -> str:
    return text.translate(dict.fromkeys(map(ord, SIGNS)))


def paragraphs(size: int) -> list[str]:
    """Real sentences, since line ends are judged by their words, in random paragraphs."""
    rng, text = random.Random(0), SAMPLE.read_text(encoding="utf-8")
    sentences = [unpunctuated(sentence) for sentence in re.findall("[^。？！\n]+", text)]
    found = ["".join(rng.choices(sentences, k=rng.randrange(2, 24))) for _ in range(size // 50)]
    return found[: len(list(takewhile(size.__gt__, accumulate(map(len, found)))))]


def _columns(paragraph: str, width: int = COLUMN) -> list[str]:
    return [paragraph[start : start + width] for start in range(0, len(paragraph), width)]


def _layouts(found: list[str]) -> dict[str, str]:
    columns = [column for paragraph in found for column in _columns(paragraph)]
    segments = (
        "".join(f'\n  <seg type="root"><lb n="1"/>{c}</seg>' for c in _columns(p)) for p in found
    )
    runs = (
        "".join(f"<w:r><w:rPr><w:b/></w:rPr><w:t>{c}</w:t></w:r>" for c in _columns(p, RUN))
        for p in found
    )
    word_body = "".join(f"<w:p>{paragraph}</w:p>" for paragraph in runs)
    marked_up = [f"{p[:9]}{{0}}{p[9:13]}{{1}}{p[13:]}" for p in found]  # one link to a paragraph
    return {
        "docx": f'<w:document xmlns:w="w"><w:body>{word_body}</w:body></w:document>\0',
        "html": "".join(f"<p>{p.format('<a href=a>', '</a>')}</p>\n" for p in marked_up),
        "markdown": "\n\n".join(p.format("[", "](a.md)") for p in marked_up),
        "wiki": "\n\n".join(p.format("[[a|", "]]") for p in marked_up),
        "csv": "id,text\n" + "".join(f"{n},{p}\n" for n, p in enumerate(found)),
        "jsonl": "".join(json.dumps({"text": p}, ensure_ascii=False) + "\n" for p in found),
        "wrapped": "\n".join(columns),
        "wrapped with blank lines": "\n\n".join(
            "\n".join(_columns(paragraph)) for paragraph in found
        ),
        "kanripo": "".join(
            f"<pb:KR1_WYG_001-{n}a>¶\n" * (n % PAGE == 0) + f"{c}¶\n" for n, c in enumerate(columns)
        ),
        "notes": re.sub("(.{20})(.{20})", r"\1【\2】", "\n".join(found)),
        "tei": f"<TEI><text><body>{''.join(f'<p>{s}</p>' for s in segments)}</body></text></TEI>",
    }


def _beside_plain(bench: Bench, plain: Callable[[], object], cases: Contenders) -> Iterator[Row]:
    """All take turns in one race. A row's ratio is the case's rate as a share of the plain one."""
    if cases := {case: run for case, run in cases.items() if bench.wants(case)}:
        for row in bench.race("", plain, cases):
            yield row.turned(row.peer, "plain-text")


def _command(*arguments: object) -> None:
    """In this process, so without Python's start, but with the loading of the model."""
    if main(["punctuate", "--backend", "numba", *map(str, arguments)]):
        raise AssertionError(f"punctuate {arguments} failed")


def run(bench: Bench) -> Iterator[Row]:
    model, found = pyseg.load(backend="numba"), paragraphs(3000 if bench.quick else 20_000)
    text, layouts = "\n".join(found), _layouts(found)
    cases: Contenders = {}
    for name, layout in layouts.items():
        case = f"format {name}"
        cases[case] = partial(model.punctuate, layout, as_=name if name in FORMATS else None)
        if bench.wants(case):
            result = cases[case]()
            if result == layout or unpunctuated(result) != layout:
                raise AssertionError(f"{name} did not come back with marks")
    cases |= {
        f"interface {method.__name__}": partial(method, text)
        for method in (model.segment, model.predict)
    }
    yield from _beside_plain(bench, partial(model.punctuate, text), cases)

    with tempfile.TemporaryDirectory() as folder:
        book, out = (Path(folder, name) for name in ("book.txt", "out"))
        book.write_bytes(text.encode())
        plain = partial(_command, book, "-o", out, "--overwrite")
        cases = {
            f"interface --format {name}": partial(plain, "--format", name)
            for name in ("reading", "json", "html")
        }
        yield from _beside_plain(bench, plain, cases)

    yield from _short_strings(bench, model, 100 if bench.quick else 2000)
    for count in (100,) if bench.quick else (100, 2000):
        yield from _small_files(bench, count)


def _short_texts(count: int) -> tuple[list[str], str]:
    """So many of them, and a book that is as long as they all are."""
    shorts = _columns("".join(paragraphs((SHORT + 1) * count)), SHORT)[:count]
    return shorts, "\n".join(paragraphs(SHORT * count))


def _short_strings(bench: Bench, model: pyseg.Segmenter, count: int) -> Iterator[Row]:
    shorts, book = _short_texts(count)
    cases: Contenders = {
        f"{count} strings, punctuate_all": lambda: list(model.punctuate_all(shorts)),
        f"{count} strings, a call each": lambda: list(map(model.punctuate, shorts)),
    }
    yield from _beside_plain(bench, partial(model.punctuate, book), cases)


def _small_files(bench: Bench, count: int) -> Iterator[Row]:
    """The files and the book both go through the command, which loads the model each time."""
    shorts, book = _short_texts(count)
    with tempfile.TemporaryDirectory() as folder:

        def convert(name: str, texts: list[str]) -> Callable[[], None]:
            library = Path(folder, name)
            library.mkdir()
            for number, text in enumerate(texts):
                (library / f"{number}.txt").write_bytes(text.encode())

            def run() -> None:
                results = tempfile.mkdtemp(dir=folder)
                _command(library, "-o", results)
                if len(os.listdir(results)) != len(texts) + 1:  # and the journal
                    raise AssertionError("a file is missing")

            return run

        cases: Contenders = {f"{count} files": convert("library", shorts)}
        yield from _beside_plain(bench, convert("book", [book]), cases)
