"""Finding, reading and safely writing files."""

import codecs
import lzma
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from .errors import PysegError

TEXT_SUFFIXES = (".txt", ".txt.xz", ".xml", ".xml.xz")
TEXT_FILE = ".txt, .xml, .txt.xz or .xml.xz file"
CHUNK = 1 << 18  # bytes
MOST_LINKS = 40  # that are followed from one path, as on Linux


def list_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The file itself, or a tree's text files in order; and the rest of it, hidden files apart."""
    if not path.exists():
        raise PysegError(f"{path}: no such file or folder; check the path")
    if not path.is_dir():
        return [path], []
    texts: list[Path] = []
    others: list[Path] = []

    def note_unreadable(error: OSError) -> None:
        others.append(Path(error.filename))

    for folder, subfolders, names in os.walk(path, onerror=note_unreadable):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in subfolders:
            if Path(folder, name).is_symlink():  # which os.walk does not follow
                others.append(Path(folder, name))
        for name in names:
            if name.startswith("."):
                continue
            if name.lower().endswith(TEXT_SUFFIXES):
                texts.append(Path(folder, name))
            else:
                others.append(Path(folder, name))
    return sorted(texts), sorted(others)


# Reading


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise PysegError("standard input is closed; name a file to read")
    return sys.stdin.buffer


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".xz"


def open_binary(path: Path) -> BufferedIOBase:
    """For reading. An .xz file is decompressed."""
    return lzma.open(path) if _is_compressed(path) else path.open("rb")


def decode_stream(stream: BufferedIOBase, encoding: str, name: object) -> Iterator[str]:
    """The text as it arrives, with its line ends as they were saved."""
    decoder = codecs.getincrementaldecoder(encoding)()
    bytes_read = 0
    try:
        while data := stream.read1(CHUNK):
            bytes_read += len(data)
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            # error.start counts within the last bytes that were read, which are error.object.
            where = f" at byte {bytes_read - len(error.object) + error.start}"
        raise PysegError(
            f"{name} is not valid {encoding.upper()}{where}; "
            "name its encoding, as in --encoding gb18030, big5, utf-16 or utf-16-le"
        ) from None
    except (lzma.LZMAError, EOFError) as error:
        raise PysegError(
            f"{name} is not a whole .xz file ({error}); compress or copy it again"
        ) from None


def read_chunks(path: Path, encoding: str) -> Iterator[str]:
    with open_binary(path) as stream:
        yield from decode_stream(stream, encoding, path)


def read_text(path: Path, encoding: str = "utf-8") -> str:
    return "".join(read_chunks(path, encoding))


# Writing


def standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise PysegError("standard output is closed; send it to a file or a pipe")
    return sys.stdout.buffer


def descriptor_named(path: Path) -> int | None:
    """The open file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, if any."""
    for _ in range(MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or an open descriptor: written into, and never replaced."""
    return descriptor_named(path) is not None or (path.exists() and not path.is_file())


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
    """A temporary path, which is renamed to `path` once it has been written.

    So a crash leaves either the old file or the new one, whole. If it is `durable`, so does a
    power cut, but that takes milliseconds.
    """
    # The name is random, so that two processes that write one path do not mix their bytes.
    temporary = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename == str(temporary):
            error.filename = path  # the name that the user knows
        raise


def _compress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = lzma.LZMACompressor()
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def write_stream(path: Path, chunks: Iterable[bytes], durable: bool = True) -> None:
    """Write a file atomically. An .xz file is compressed."""
    if _is_compressed(path):
        chunks = _compress(chunks)
    if is_stream(path):
        descriptor = descriptor_named(path)
        # Opening a descriptor's path anew would empty a file that the shell opened with >>.
        destination = path if descriptor is None else os.dup(descriptor)
        with open(destination, "wb") as file:
            file.writelines(chunks)
        return
    if path.is_symlink():
        path = path.resolve()  # replace the file, and keep the link
    with replacing(path, durable) as temporary, temporary.open("wb") as file:
        file.writelines(chunks)


def write_bytes(path: Path, data: bytes) -> None:
    write_stream(path, [data])


def write_out(chunks: Iterable[bytes]) -> None:
    """Write to standard output, each chunk as soon as it is ready."""
    output = standard_output()
    for chunk in chunks:
        output.write(chunk)
        output.flush()
