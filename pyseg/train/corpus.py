"""Punctuated files, tokenised once into a memory-mapped cache."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows

from ..documents.reader import read
from ..documents.wrapping import marks_probe
from ..errors import PysegError, about
from ..files import TEXT_FILE, list_files, read_text, replacing
from ..models.storage import read_tensors, write_tensors
from ..text.characters import COLON, MARKS, from_codes
from ..text.gaps import Gaps
from ..text.pairs import QUOTES, TITLES

# A character, the mark after it, and its tags for quotations and titles, which are -1 where unknown.
TOKEN = np.dtype([("code", "<u4"), ("labels", "i1", 3)])
# An edition with fewer pairs than these does not print them, so their absence there says nothing.
QUOTES_PER_COLON, TITLES_PER_CHARACTER = 0.3, 0.0002
LONGEST_CLAUSE = 30  # a line with more characters than this to a mark has not been punctuated
HELD_OUT_SHARE, HELD_OUT_MOST = 0.05, 50_000  # characters
TOKENS, INDEX = "tokens.bin", "index.safetensors"


@dataclass(frozen=True)
class Corpus:
    tokens: Array  # [N]
    lengths: Array  # [P], of the paragraphs
    counts: Array  # by code point
    digest: str  # of the files that it came from
    skipped: list[str]  # what was left out, and why

    @property
    def starts(self) -> Array:
        return first_rows(self.lengths)

    def read(self, places: Array | slice) -> tuple[Array, Array]:
        """The code points [N] and labels [N, 3] at these places."""
        tokens = self.tokens[places]
        return tokens["code"], tokens["labels"]

    def hold_out(self) -> tuple[Array, str]:
        """The numbers of the paragraphs to train on, and the others as punctuated text."""
        order = np.random.default_rng(0).permutation(len(self.lengths))  # the same for every seed
        room = min(HELD_OUT_MOST, HELD_OUT_SHARE * len(self.tokens))
        order = order[self.lengths[order] <= room]
        held = order[self.lengths[order].cumsum() <= room]
        lines = []
        for start, length in zip(self.starts[held], self.lengths[held], strict=True):
            codes, labels = self.read(np.arange(start, start + length))
            lines.append(
                "".join(c + MARKS[k] for c, k in zip(from_codes(codes), labels[:, 0], strict=True))
            )
        return np.setdiff1d(np.arange(len(self.lengths)), held), "\n".join(lines)


def _tokenise(text: str) -> tuple[Array, Array, int]:
    """The tokens and lengths of the punctuated paragraphs, and the number of the others."""
    text = "".join(
        [document.clean for group in read([text], "auto", marks_probe) for document in group]
    )
    gaps = Gaps(text)
    marks = np.add.reduceat(gaps.labels > 0, first_rows(gaps.lengths), dtype=np.int64)
    usable = gaps.lengths <= LONGEST_CLAUSE * marks
    quotes, titles = gaps.tags(QUOTES), gaps.tags(TITLES)
    if sum(map(text.count, QUOTES.openers)) < QUOTES_PER_COLON * np.sum(gaps.labels == COLON):
        quotes[:] = -1
    if text.count(TITLES.openers) < TITLES_PER_CHARACTER * len(titles):
        titles[:] = -1
    tokens = np.empty(len(gaps.codes), TOKEN)
    tokens["code"], tokens["labels"] = gaps.codes, np.stack([gaps.labels, quotes, titles], 1)
    return tokens[usable.repeat(gaps.lengths)], gaps.lengths[usable], int((~usable).sum())


def _usable_files(
    files: Sequence[Path], encoding: str, skipped: list[str]
) -> Iterator[tuple[Array, Array]]:
    """The tokens and lengths of each file that has any. What is left out is noted in `skipped`."""
    bare_lines = 0
    for file in tqdm(files, "reading", unit="file", leave=False, disable=None):
        try:
            tokens, lengths, bare = _tokenise(read_text(file, encoding))
        except PysegError as error:
            skipped.append(str(about(file, error)))
            continue
        if len(lengths):
            bare_lines += bare
            yield tokens, lengths
        else:
            skipped.append(f"{file} {'is not punctuated' if bare else 'has no Chinese text'}")
    if bare_lines:
        skipped.append(f"{bare_lines:,} lines with few marks or none, such as headings")


def _write_cache(files: Sequence[Path], encoding: str, digest: str, cache: Path) -> None:
    skipped: list[str] = []
    usable = _usable_files(files, encoding, skipped)
    if (first := next(usable, None)) is None:
        others = f" (and {len(skipped) - 1} more files are unusable)" if len(skipped) > 1 else ""
        raise PysegError(
            f"nothing to train on: {skipped[0]}{others}; --corpus needs text with marks"
        )
    cache.mkdir(parents=True, exist_ok=True)
    # The index vouches for the tokens, so it goes first and returns last.
    (cache / INDEX).unlink(missing_ok=True)
    all_lengths, counts = [], np.zeros(0x110000, np.int64)
    with replacing(cache / TOKENS) as partial, partial.open("wb") as out:
        for tokens, lengths in chain([first], usable):
            out.write(tokens.tobytes())
            all_lengths.append(lengths)
            np.add.at(counts, tokens["code"], 1)
    arrays = {"lengths": np.concatenate(all_lengths), "counts": counts}
    write_tensors(cache / INDEX, arrays, {"digest": digest, "skipped": json.dumps(skipped)})


def _find_files(paths: Sequence[Path], encoding: str) -> tuple[list[Path], list[str], str]:
    """The text files under `paths`, a note on each other file, and a digest of the contents."""
    files: dict[Path, Path] = {}
    skipped = []
    for texts, others in map(list_files, paths):
        files |= {file.resolve(): file for file in texts}  # a file named twice counts once
        skipped += [f"{file} is not a {TEXT_FILE}" for file in others]
    if not files:
        raise PysegError(f"there is no {TEXT_FILE} in {', '.join(map(str, paths))}; check --corpus")
    digest = hashlib.sha256(encoding.encode())
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return list(files.values()), skipped, digest.hexdigest()


def open_corpus(paths: Sequence[Path], encoding: str, cache: Path) -> Corpus:
    """The corpus at `paths`, from the folder `cache` if that holds these very files."""
    files, skipped, digest = _find_files(paths, encoding)
    tokens, index = cache / TOKENS, cache / INDEX
    if not (
        tokens.is_file() and index.is_file() and read_tensors(index)[1].get("digest") == digest
    ):
        _write_cache(files, encoding, digest, cache)
    arrays, metadata = read_tensors(index)
    mapped = np.asarray(np.memmap(tokens, TOKEN, "r"))
    return Corpus(
        mapped,
        arrays["lengths"],
        arrays["counts"],
        digest,
        skipped + json.loads(metadata["skipped"]),
    )
