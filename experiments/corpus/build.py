"""Writing the corpus. dev/ and test/ come first, so that training can be kept clear of them."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

import pyseg
from pyseg import PysegError, Segmenter
from pyseg.inference.evaluate import confusion, scores

from . import labels
from .held_out import HeldOut, read_held_out
from .lines import (
    first_characters,
    han,
    is_heading,
    is_paragraph,
    paragraphs,
    simplified,
    tidy_lines,
    with_headings,
)
from .overlap import OverlapFilter
from .readers import Book
from .sources import Preset, Source

SHORTEST_BOOK = 1_000  # characters. Less is what remains of a duplicate or an unpunctuated book.
LONGEST_BOOK_IN_MORE = 200_000
AGREEMENT_SAMPLE = 2_000  # characters
LEAST_AGREEMENT = 80  # break F1
LEAST_AGREEMENT_OF_COMMENTARY = 66  # which is harder, however well it is punctuated
COMMENTARY = ("注", "疏", "笺", "正义", "集解")  # the ends of such titles

COLUMNS = (
    *("path", "chars", "genre", "era", "script"),
    *("quotes_per_1000", "titles_per_1000", "source", "licence"),
)
Row = dict[str, str | int]


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    lines = ["\t".join(str(row[column]) for column in columns) for row in rows]
    _write_lines(path, ["\t".join(columns), *lines])


def _write_book(out: Path, part: str, book: Book, source: Source, lines: list[str]) -> Row:
    """Returns the book's row of the manifest."""
    name = book.title.replace("/", "")
    path = f"{part}/{book.genre}/{name}.txt"
    edition = 1
    while (out / path).exists():
        edition += 1
        path = f"{part}/{book.genre}/{name}-{edition}.txt"
    _write_lines(out / path, lines)

    text = "".join(lines)
    characters = han(text)
    quotes = text.count("“") + text.count("「")
    return {
        "path": path,
        "chars": len(characters),
        "genre": book.genre,
        "era": labels.era(book.title, book.genre),
        "script": labels.script(characters),
        "quotes_per_1000": f"{1000 * quotes / len(characters):.1f}",
        "titles_per_1000": f"{1000 * text.count('《') / len(characters):.1f}",
        "source": source.repository,
        "licence": source.licence,
    }


def _is_long_enough(lines: list[str]) -> bool:
    return len(han("".join(lines))) >= SHORTEST_BOOK


def _books(
    clones: Path, sources: Iterable[Source], held_out: HeldOut
) -> Iterator[tuple[Source, Book]]:
    """Those that may be trained on, from the sources that have been cloned."""
    for source in sources:
        clone = clones / source.repository
        if not clone.is_dir():
            continue
        assert source.books
        books = list(source.books(clone))
        if not books:
            raise PysegError(f"{clone} has no books; check that the clone is whole")
        for book in tqdm(books, source.repository, unit="book", leave=False, disable=None):
            if not held_out.has_book(book.title):
                yield source, book


def _write_train(
    clones: Path, out: Path, preset: Preset, held_out: HeldOut, overlap: OverlapFilter
) -> list[Row]:
    rows = []
    for source, book in _books(clones, preset.training, held_out):
        if labels.is_daoist(book.title) or (preset.titles and book.title not in preset.titles):
            continue
        lines = [line for line in paragraphs(book.lines()) if overlap.admit(line)]
        if _is_long_enough(lines):
            rows.append(_write_book(out, "train", book, source, lines))
    return rows


def _agreement(model: Segmenter, lines: list[str]) -> float:
    """The model's break F1 on paragraphs from all over a book. Careless marks make it low."""
    step = max(1, len(han("".join(lines))) // AGREEMENT_SAMPLE)
    sample = "\n".join(first_characters(lines[::step], AGREEMENT_SAMPLE))
    return scores(confusion(model, [sample], lines="paragraphs"))["break"]["f1"]


def _write_more(
    clones: Path, out: Path, preset: Preset, held_out: HeldOut, overlap: OverlapFilter, backend: str
) -> list[Row]:
    model = pyseg.load(backend=backend)
    rows = []
    for source, book in _books(clones, preset.more, held_out):
        lines = first_characters(tidy_lines(book.lines()), LONGEST_BOOK_IN_MORE)
        punctuated = [line for line in lines if is_paragraph(line)]
        if not _is_long_enough(punctuated):
            continue

        # Judged before its paragraphs are remembered, so that a bad edition displaces no good one.
        agreement = _agreement(model, punctuated)
        least = LEAST_AGREEMENT
        if book.title.endswith(COMMENTARY):
            book = book._replace(genre="commentary")
            least = LEAST_AGREEMENT_OF_COMMENTARY
        if agreement < least:
            continue

        kept = [is_paragraph(line) and overlap.admit(line) for line in lines]
        lines = with_headings(lines, kept)
        if _is_long_enough(lines):
            row = _write_book(out, "more", book, source, lines)
            row["headings"] = sum(map(is_heading, lines))
            row["agreement"] = round(agreement)
            rows.append(row)
    return rows


def _write(clones: Path, out: Path, preset: Preset, backend: str) -> dict[str, int]:
    held_out = read_held_out(clones)
    sizes = {}
    for path, lines in sorted(held_out.files.items()):
        _write_lines(out / path, lines)
        sizes[path] = len(han("".join(lines)))
    variants = [
        {"variant": form, "simplified": simplified(form), "count": count}
        for form, count in held_out.variants.most_common()
    ]
    _write_table(out / "variants.tsv", ("variant", "simplified", "count"), variants)

    overlap = OverlapFilter(held_out.paragraphs(), preset.hash_bits)
    rows = _write_train(clones, out, preset, held_out, overlap)
    if not rows:
        raise PysegError(f"{clones} has no books to train on; check that the clones are whole")
    _write_table(out / "manifest.tsv", COLUMNS, rows)
    sizes["train/"] = sum(int(row["chars"]) for row in rows)
    if preset.more:
        rows = _write_more(clones, out, preset, held_out, overlap, backend)
        _write_table(out / "more.tsv", (*COLUMNS, "headings", "agreement"), rows)
        sizes["more/"] = sum(int(row["chars"]) for row in rows)
    return sizes


def build(clones: Path, out: Path, preset: Preset, backend: str = "auto") -> dict[str, int]:
    """Write the new folder `out`, and return the number of Han characters in each part of it.

    It gets its name only when it is complete, so a stopped build cannot be mistaken for a corpus.
    """
    if out.exists():
        raise PysegError(f"{out} exists already; remove it, or name a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:
        partial = Path(scratch, "corpus")
        sizes = _write(clones, partial, preset, backend)
        partial.rename(out)
    return sizes
