"""Finding, reading and safely writing files."""

import lzma
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import PysegError

TEXT_SUFFIXES = (".txt", ".txt.xz")


def list_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The file itself, or a tree's text files in order; and its other files. Hidden ones are left out."""
    if not path.exists():
        raise PysegError(f"{path}: no such file or folder; check the path")
    if not path.is_dir():
        return [path], []
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    texts = [file for file in files if file.name.lower().endswith(TEXT_SUFFIXES)]
    return texts, sorted(set(files) - set(texts))


def read_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    try:
        return lzma.decompress(data) if path.suffix.lower() == ".xz" else data
    except lzma.LZMAError as error:
        raise PysegError(f"{path} is not a whole .xz file ({error}); compress or copy it again") from None


def decode(data: bytes, encoding: str, name: object) -> str:
    """The text with its line ends as they were saved."""
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        where = f" at byte {error.start}" if isinstance(error, UnicodeDecodeError) else ""
        raise PysegError(
            f"{name} is not valid {encoding.upper()}{where}; "
            "name its encoding, as in --encoding gb18030, big5 or utf-16"
        ) from None


def read_text(path: Path, encoding: str = "utf-8") -> str:
    return decode(read_bytes(path), encoding, path)


def encode(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise PysegError(
            f"{encoding.upper()} cannot hold {text[error.start]}; save the input as UTF-8"
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` once written. A crash leaves the old file or the new, whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a device or a pipe, which must not be replaced
        path.write_bytes(data)
        return
    with replacing(path.resolve()) as partial:
        partial.write_bytes(data)
