"""A file as text, and the way back to bytes of the same kind."""

from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path

from ..errors import PysegError
from ..files import TextDecoder, encode_stream, open_binary
from .formats import word
from .reader import TABLES

SUFFIXES = {
    ".xml": "xml",
    ".tei": "xml",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".wiki": "wiki",
    ".docx": "docx",
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}
TABLE_SUFFIXES = [suffix for suffix, format in SUFFIXES.items() if format in TABLES]
DOCUMENT_SUFFIXES = [".txt", *(suffix for suffix in SUFFIXES if suffix not in TABLE_SUFFIXES)]
# Those that cannot be edited safely, and what to save each as.
UNREADABLE = {
    **dict.fromkeys((".doc", ".rtf", ".odt", ".wps", ".pages"), ".docx"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), ".csv"),
    **dict.fromkeys((".pdf", ".epub", ".mobi", ".pptx", ".zip"), ".txt"),
}
_ZIP_FILE = b"PK\x03\x04"
_UNREADABLE_CONTENT = {b"%PDF-": ".pdf", b"\xd0\xcf\x11\xe0": ".doc", b"{\\rtf": ".rtf"}


def suffix_of(path: Path) -> str:
    """That of book.xml.xz is .xml."""
    return Path(path.name.lower().removesuffix(".xz")).suffix


class Source:
    """`format` is the user's choice. Without one the suffix decides, and then the content."""

    def __init__(self, path: Path, encoding: str = "auto", format: str | None = None) -> None:
        self.path = path
        self.format = format or SUFFIXES.get(suffix_of(path))
        self.decoder = TextDecoder(encoding, path)
        self._is_format_given = format is not None
        self._word_file = b""

    def chunks(self) -> Iterator[str]:
        """The text, as it is read. This settles `format` and the encoding before the first."""
        with open_binary(self.path) as stream:
            yield from self.read(stream)

    def read(self, stream: BufferedIOBase) -> Iterator[str]:
        beginning = self.decoder.read(stream)
        if not self._is_format_given:
            self._refuse_unreadable(beginning)
        if self.format == "docx" or beginning.startswith(_ZIP_FILE):
            self.format = "docx"
            self._word_file = beginning + stream.read()
            yield word.unpack(self._word_file)
        else:
            yield from self.decoder.decode(beginning, stream)

    def text(self) -> str:
        return "".join(self.chunks())

    def _refuse_unreadable(self, beginning: bytes) -> None:
        kinds = [kind for start, kind in _UNREADABLE_CONTENT.items() if beginning.startswith(start)]
        for suffix in (suffix_of(self.path), *kinds):
            if suffix in UNREADABLE:
                raise PysegError(
                    f"pyseg cannot read {suffix} files; save it as {UNREADABLE[suffix]}"
                )

    def encode(self, texts: Iterable[str]) -> Iterator[bytes]:
        """A punctuated copy of the text, as the same kind of file."""
        if self.format == "docx":
            yield word.repack(self._word_file, "".join(texts))
        else:
            yield from encode_stream(texts, self.decoder.encoding)
