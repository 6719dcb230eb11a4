"""Finding, reading and safely writing files."""

import codecs
import lzma
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path

from .errors import PysegError

TEXT_SUFFIXES = (".txt", ".txt.xz", ".xml", ".xml.xz")
TEXT_FILE = ".txt, .xml, .txt.xz or .xml.xz file"
CHUNK = 1 << 18  # bytes


def list_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The file itself, or a tree's text files in order; and the rest of it, hidden files apart."""
    if not path.exists():
        raise PysegError(f"{path}: no such file or folder; check the path")
    if not path.is_dir():
        return [path], []
    texts: list[Path] = []
    others: list[Path] = []
    for folder, subfolders, names in os.walk(
        path, onerror=lambda error: others.append(Path(error.filename))
    ):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        others.extend(link for name in subfolders if (link := Path(folder, name)).is_symlink())
        for name in names:
            if not name.startswith("."):
                (texts if name.lower().endswith(TEXT_SUFFIXES) else others).append(
                    Path(folder, name)
                )
    return sorted(texts), sorted(others)


def decode_stream(stream: BufferedIOBase, encoding: str, name: object) -> Iterator[str]:
    """The text as it arrives, with its line ends as they were saved."""
    decoder, count = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for data in iter(partial(stream.read1, CHUNK), b""):
            count += len(data)
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        where = (
            f" at byte {count - len(error.object) + error.start}"
            if isinstance(error, UnicodeDecodeError)
            else ""
        )
        raise PysegError(
            f"{name} is not valid {encoding.upper()}{where}; "
            "name its encoding, as in --encoding gb18030, big5, utf-16 or utf-16-le"
        ) from None
    except (lzma.LZMAError, EOFError) as error:
        raise PysegError(
            f"{name} is not a whole .xz file ({error}); compress or copy it again"
        ) from None


def read_chunks(path: Path, encoding: str) -> Iterator[str]:
    with lzma.open(path) if path.suffix.lower() == ".xz" else path.open("rb") as stream:
        yield from decode_stream(stream, encoding, path)


def read_text(path: Path, encoding: str = "utf-8") -> str:
    return "".join(read_chunks(path, encoding))


def encode_stream(texts: Iterable[str], encoding: str) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(texts, encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise PysegError(
            f"{encoding.upper()} cannot hold {character}; save the input as UTF-8"
        ) from None


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary path that becomes `path` once written. A crash leaves the old file or the new, whole.

    If it is `durable`, so does a power cut, but that takes milliseconds.
    """
    partial = path.with_name(
        f".{zlib.crc32(os.fsencode(path.name)):08x}.partial"
    )  # the name may be long
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename == str(partial):
            error.filename = path
        raise


def _compressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = lzma.LZMACompressor()
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def write_stream(path: Path, chunks: Iterable[bytes], durable: bool = True) -> None:
    if path.suffix.lower() == ".xz":
        chunks = _compressed(chunks)
    if path.exists() and not path.is_file():  # a device or a pipe, which must not be replaced
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    with (
        replacing(path.resolve() if path.is_symlink() else path, durable) as partial,
        partial.open("wb") as file,
    ):
        file.writelines(chunks)


def write_bytes(path: Path, data: bytes) -> None:
    write_stream(path, [data])


def write_out(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
