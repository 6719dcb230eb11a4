"""The output formats: from the parts of one text to the bytes of its result."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ..documents.sources import SUFFIXES, UNREADABLE, Source, suffix_of
from ..errors import require
from ..files import encode_stream
from ..inference.punctuated import Punctuated
from ..inference.reading_copy import reading_copy
from .json_output import clauses_json, gaps_json
from .page import proofreading_page

# What a result's name gains in an output folder, and the format that it then has.
ADDED_SUFFIXES = {"text": "", "reading": ".txt", "json": ".json", "html": ".html"}
_CONTENT = {"reading": "text", "json": "jsonl", "html": "html"}


@dataclass
class Renderer:
    format: str  # the choice of --format
    reflow: bool = False
    separator: str = ""  # `segment` gives one
    line_is_open: bool = False  # whether standard output's last text lacked a final line end

    def __call__(
        self, parts: Iterable[Punctuated], source: Source, target: Path | None
    ) -> Iterator[bytes]:
        """A `target` of None is standard output."""
        parts = iter(parts)
        first = next(parts)
        self._check(first.document.format, target)
        parts = chain([first], parts)

        if self.format == "html":
            name = source.path.name if source.path.suffix else "text.txt"
            return encode_stream([proofreading_page(parts, name)], "utf-8")
        if self.format == "json":
            texts = clauses_json(parts) if self.separator else gaps_json(parts)
            return encode_stream(texts, "utf-8")
        if self.format == "reading":
            return encode_stream(map(reading_copy, parts), "utf-8")
        return source.encode(self._texts(parts, shares_output=target is None))

    def _texts(self, parts: Iterable[Punctuated], shares_output: bool) -> Iterator[str]:
        if self.line_is_open and shares_output:
            yield "\n"  # so that two files do not share a line
        for part in parts:
            if text := part.written(self.reflow, self.separator):
                self.line_is_open = not text.endswith("\n")
                yield text

    def _check(self, input_format: str, target: Path | None) -> None:
        """A result's suffix must not promise another kind of file. Any text may be .txt."""
        content = _CONTENT.get(self.format, input_format)
        if input_format == "docx":
            require(
                self.format in ("text", "reading"),
                f"a Word file has no --format {self.format}; use Word, or --format reading first",
            )
        if target is None:
            is_binary = content == "docx"
            require(
                not (is_binary and (self.line_is_open or sys.stdout.isatty())),
                "the result is a Word file of its own; add -o OUT.docx, or --format reading",
            )
            return
        suffix = suffix_of(target)
        promised = SUFFIXES.get(suffix)
        if content == "text" and promised in ("markdown", "wiki"):  # of which plain text is a case
            return
        lies = suffix in UNREADABLE or promised not in (None, content)
        require(
            not lies and not (content == "docx" and suffix == ".txt"),
            f"the result is {content}, so it cannot be called {target.name}; "
            "change the suffix, or choose another --format",
        )
