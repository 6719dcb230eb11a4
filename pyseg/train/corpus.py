"""Punctuated files, tokenised once into a memory-mapped cache."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..arrays import Array, first_rows, run_rows
from ..documents.sources import Source
from ..errors import PysegError, about
from ..files import TEXT_SUFFIXES, file_kinds, list_files, replacing
from ..models.storage import read_tensors, write_tensors
from ..text.characters import CODE_POINTS, MARKS
from .tokens import TOKEN, Book, tokenize

HELD_OUT_SHARE = 0.05
HELD_OUT_MOST = 50_000  # characters
TOKENS = "tokens.bin"
INDEX = "index.safetensors"
CACHE_VERSION = "2"  # raised whenever `tokenize` changes, so that an old cache is made again


@dataclass(frozen=True)
class Corpus:
    """P lines of text, each a paragraph or a heading."""

    tokens: Array  # [N] of TOKEN
    starts: Array  # [P], where each line is in `tokens`
    lengths: Array  # [P]
    is_heading: Array  # [P]
    counts: Array  # how often each code point occurs in the paragraphs
    digest: str  # of the files that it came from
    skipped: list[str]  # what was left out, and why

    @property
    def size(self) -> int:
        """In characters."""
        return int(self.lengths.sum())

    def select(self, lines: Array | slice) -> Corpus:
        return replace(
            self,
            starts=self.starts[lines],
            lengths=self.lengths[lines],
            is_heading=self.is_heading[lines],
        )

    def paragraphs(self) -> Corpus:
        """Without the headings."""
        return self.select(~self.is_heading)

    def sample(self, size: int) -> Corpus:
        """Lines from all over the corpus, with at most about `size` characters in all."""
        return self.select(slice(None, None, 1 + self.size // size))

    def read(self) -> Array:
        """The lines' tokens, end to end."""
        return self.tokens[run_rows(self.starts, self.lengths)]

    def text(self) -> str:
        """With its marks, but no pairs."""
        pieces = []
        for code, mark, ends in self.read()[["code", "mark", "paragraph_end"]].tolist():
            pieces.append(chr(code) + MARKS[mark] + "\n" * ends)
        return "".join(pieces)

    def split(self) -> tuple[Corpus, Corpus]:
        """The lines to train on, and a few paragraphs that are held out to score the model."""
        room = min(HELD_OUT_MOST, HELD_OUT_SHARE * self.paragraphs().size)
        # The seed is fixed, so that runs with different seeds are scored on the same text.
        order = np.random.default_rng(0).permutation(np.flatnonzero(~self.is_heading))
        order = order[self.lengths[order] <= room]
        held_out = order[self.lengths[order].cumsum() <= room]
        training = np.setdiff1d(np.arange(len(self.lengths)), held_out)
        return self.select(training), self.select(held_out)


def _books(files: Sequence[Path], encoding: str, skipped: list[str]) -> Iterator[Book]:
    """Each file that has anything to learn from. What is left out is noted in `skipped`."""
    left_out = 0
    for file in tqdm(files, "reading", unit="file", leave=False, disable=None):
        try:
            source = Source(file, encoding)
            book = tokenize(source.text(), source.format)
        except PysegError as error:
            skipped.append(str(about(file, error)))
            continue
        if len(book.lengths):
            left_out += book.left_out
            yield book
        elif book.left_out:
            skipped.append(f"{file} is not punctuated")
        else:
            skipped.append(f"{file} has no Chinese text")
    if left_out:
        skipped.append(f"{left_out:,} lines with few marks or none")


def _write_cache(files: Sequence[Path], encoding: str, digest: str, cache: Path) -> None:
    skipped: list[str] = []
    books = _books(files, encoding, skipped)
    first = next(books, None)
    if first is None:
        others = f" (and {len(skipped) - 1} more files are unusable)" if len(skipped) > 1 else ""
        raise PysegError(
            f"nothing to train on: {skipped[0]}{others}; --corpus needs text with marks"
        )

    cache.mkdir(parents=True, exist_ok=True)
    # The index is removed first and written last. Otherwise a crash could leave an old index
    # beside new tokens.
    (cache / INDEX).unlink(missing_ok=True)
    lengths = []
    is_heading = []
    counts = np.zeros(CODE_POINTS, np.int64)
    with replacing(cache / TOKENS) as partial, partial.open("wb") as out:
        for book in chain([first], books):
            out.write(book.tokens.tobytes())
            in_heading = book.tokens["heading"] > 0
            lengths.append(book.lengths)
            is_heading.append(in_heading[first_rows(book.lengths)])
            np.add.at(counts, book.tokens["code"][~in_heading], 1)
    write_tensors(
        cache / INDEX,
        {
            "lengths": np.concatenate(lengths),
            "is_heading": np.concatenate(is_heading),
            "counts": counts,
        },
        {"digest": digest, "version": CACHE_VERSION, "skipped": json.dumps(skipped)},
    )


def _read_cache(cache: Path, digest: str) -> Corpus | None:
    """None if the cache is missing, damaged, or made from other files."""
    try:
        index, metadata = read_tensors(cache / INDEX)
        tokens = np.asarray(np.memmap(cache / TOKENS, TOKEN, "r"))
    except OSError, ValueError:
        return None
    if metadata.get("digest") != digest or metadata.get("version") != CACHE_VERSION:
        return None
    lengths = index["lengths"]
    if len(tokens) != lengths.sum():
        return None
    skipped = json.loads(metadata["skipped"])
    return Corpus(
        tokens, first_rows(lengths), lengths, index["is_heading"], index["counts"], digest, skipped
    )


def _find_files(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The text files under `paths`, and a note on each other file."""
    files: dict[Path, Path] = {}
    skipped = []
    for texts, others in map(list_files, paths):
        files |= {file.resolve(): file for file in texts}  # a file that is named twice counts once
        skipped += [f"{file} is not a {file_kinds(TEXT_SUFFIXES)}" for file in others]
    if not files:
        names = ", ".join(map(str, paths))
        raise PysegError(f"there is no {file_kinds(TEXT_SUFFIXES)} in {names}; check --corpus")
    return list(files.values()), skipped


def _digest(files: Sequence[Path], encoding: str) -> str:
    digest = hashlib.sha256(encoding.encode())
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def open_corpus(paths: Sequence[Path], encoding: str, cache: Path) -> Corpus:
    """The corpus at `paths`, from the folder `cache` if that holds these very files."""
    files, skipped = _find_files(paths)
    digest = _digest(files, encoding)
    corpus = _read_cache(cache, digest)
    if corpus is None:
        _write_cache(files, encoding, digest, cache)
        corpus = _read_cache(cache, digest)
        assert corpus
    return replace(corpus, skipped=skipped + corpus.skipped)
