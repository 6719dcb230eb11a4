"""Finding, reading and safely writing files."""

import codecs
import lzma
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from .errors import PysegError

TEXT_SUFFIXES = (
    ".txt",
    ".xml",
)  # of the files in a folder that are read, unless more are asked for
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "cp950")
CHUNK = 1 << 18  # bytes
MOST_LINKS = 40  # that are followed from one path, as on Linux


def file_kinds(suffixes: Sequence[str]) -> str:
    """For a message: ".txt or .xml file"."""
    return f"{', '.join(suffixes[:-1])} or {suffixes[-1]} file"


def list_files(
    path: Path, suffixes: Sequence[str] = TEXT_SUFFIXES
) -> tuple[list[Path], list[Path]]:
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
            if name.startswith((".", "~$")):  # the second is Word's lock on an open file
                continue
            if name.lower().removesuffix(".xz").endswith(tuple(suffixes)):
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


class Decoder:
    """From a stream's bytes to text, with its line ends as they were saved.

    With the encoding "auto", chardet chooses one from the first bytes. `name` is for errors.
    """

    def __init__(self, encoding: str, name: object) -> None:
        self.encoding = encoding
        self.name = name

    def read(self, stream: BufferedIOBase) -> bytes:
        """The next bytes, as soon as any have arrived."""
        try:
            return stream.read1(CHUNK)
        except (lzma.LZMAError, EOFError) as error:
            raise PysegError(
                f"{self.name} is not a whole .xz file ({error}); compress or copy it again"
            ) from None

    def decode(self, data: bytes, stream: BufferedIOBase) -> Iterator[str]:
        """The text of `data`, and then of the rest of the stream as it arrives."""
        if self.encoding == "auto":
            self.encoding = _detect_encoding(data)
        decoder = codecs.getincrementaldecoder(self.encoding)()
        bytes_read = 0
        try:
            while data:
                bytes_read += len(data)
                yield decoder.decode(data)
                data = self.read(stream)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            where = ""
            if isinstance(error, UnicodeDecodeError):
                # error.start counts within the last bytes that were read, which are error.object.
                where = f" at byte {bytes_read - len(error.object) + error.start}"
            raise PysegError(
                f"{self.name} is not valid {self.encoding.upper()}{where}; mend it there, "
                "or name its encoding, as in --encoding gb18030, big5hkscs or utf-16-le"
            ) from None


def _detect_encoding(data: bytes) -> str:
    import chardet  # only now, so that importing pyseg does not wait for it

    found = chardet.detect(
        data, include_encodings=ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )["encoding"]
    # The codec under which the same bytes come back: one that keeps a byte order mark and its
    # order, and the Big5 that Windows writes.
    utf_16 = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    codecs_by_name = {"utf-8-sig": "utf-8", "utf-16": utf_16, "big5hkscs": "cp950"}
    return codecs_by_name.get(found or "", found or "utf-8")


def read_text(path: Path, encoding: str = "utf-8") -> str:
    decoder = Decoder(encoding, path)
    with open_binary(path) as stream:
        return "".join(decoder.decode(decoder.read(stream), stream))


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


def _other_middle_dot(error: UnicodeError) -> tuple[str, int]:
    """GB 2312 and Shift JIS have ・ in place of the · of 《漢書·藝文志》."""
    if isinstance(error, UnicodeEncodeError) and error.object[error.start] == "·":
        return "・", error.start + 1
    raise error


codecs.register_error("pyseg", _other_middle_dot)


def encode_stream(texts: Iterable[str], encoding: str) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(texts, encoding, errors="pyseg")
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
