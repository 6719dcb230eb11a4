"""A record of the results in a folder, so that a rerun repeats nothing and loses nothing.

A file whose checksum is in the journal is an untouched result, which pyseg could make again.
Any other file may hold someone's work, and is replaced only with --overwrite.
"""

import json
import lzma
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import PysegError
from ..files import CHUNK, open_binary, write_stream

JOURNAL = ".pyseg-journal"


class Origin(NamedTuple):
    """What a result is made from. Journals that pyseg 0.1 wrote have only the stamp."""

    stamp: int  # a checksum of the text, the options and the model together
    source: str | None = None  # the input's path, from the journal's folder
    text: int | None = None  # a checksum of the text alone, by which a moved input is known

    def has_same_input(self, other: Origin) -> bool:
        if self.source is None or other.source is None:
            return True
        return self.source == other.source or self.text == other.text


class Entry(NamedTuple):
    checksum: int  # of the result
    origin: Origin


class Journal:
    """A hidden file in the folder, with one line of JSON for each result that was written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, list[Entry]] = {}  # by the result's name, the oldest first
        try:
            lines = (folder / JOURNAL).read_bytes().splitlines()
        except OSError:
            lines = []
        for line in lines:
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                name, stamp, checksum, *rest = json.loads(line)
                self.entries.setdefault(name, []).append(Entry(checksum, Origin(stamp, *rest)))

    def path_to(self, source: Path) -> str:
        """Relative, so that inputs and results can be moved together."""
        try:
            return os.path.relpath(source, self.folder)
        except ValueError:  # they are on two of Windows' drives
            return os.path.abspath(source)

    def write(self, name: str, origin: Origin, chunks: Iterable[bytes]) -> None:
        """Write a result, and record it.

        The entry is added just before the result takes its place. The other way round, a crash
        between the two would leave a result that the next run refuses as someone else's file.
        """

        def recorded() -> Iterator[bytes]:
            checksum = 0
            for chunk in chunks:
                checksum = zlib.crc32(chunk, checksum)
                yield chunk
            self._append(name, Entry(checksum, origin))

        target = self.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        # Waiting for the disk is slow, and pays only if a power cut could lose an older file.
        write_stream(target, recorded(), durable=target.exists())

    def _append(self, name: str, entry: Entry) -> None:
        origin = entry.origin
        line = json.dumps([name, origin.stamp, entry.checksum, origin.source, origin.text])
        # In a shared folder the journal may be another user's. The result is still wanted.
        with suppress(PermissionError), (self.folder / JOURNAL).open("a", encoding="ascii") as file:
            file.write("\n" + line)

    def is_done(self, name: str, origin: Origin) -> bool:
        """For -o DIR: whether this result is there. Raises if writing it would lose a file."""
        target = self.folder / name
        if not target.is_file():
            return False
        untouched = self._origins_of_content(name)
        if any(earlier.stamp == origin.stamp for earlier in untouched):
            return True

        if target.stat().st_size > 0:
            if not untouched:
                entries = self.entries.get(name)
                if entries and entries[-1].origin.stamp == origin.stamp:
                    return True  # it is up to date, and the user has edited it since
                raise _in_the_way(target)
            if not any(earlier.has_same_input(origin) for earlier in untouched):
                other = os.path.normpath(self.folder / str(untouched[-1].source))
                raise PysegError(
                    f"{target} is the result of another input, {other}; "
                    "choose another -o, or add --overwrite"
                )
        _check_writable(target)
        return False

    def check_replaceable(self, name: str) -> None:
        """For -o FILE: raise unless the file is missing, empty or an untouched result."""
        target = self.folder / name
        if not target.is_file():
            return
        if target.stat().st_size > 0:
            untouched = self._origins_of_content(name)
            # A result that replaced its own input is the only copy of that text.
            if not any(earlier.source != name for earlier in untouched):
                raise _in_the_way(target)
        _check_writable(target)

    def _origins_of_content(self, name: str) -> list[Origin]:
        """Those of the recorded results that are just what the file holds now."""
        if name not in self.entries:
            return []
        checksum = 0
        try:
            with open_binary(self.folder / name) as file:
                while chunk := file.read(CHUNK):
                    checksum = zlib.crc32(chunk, checksum)
        except lzma.LZMAError, EOFError:
            return []
        return [entry.origin for entry in self.entries[name] if entry.checksum == checksum]


def _in_the_way(target: Path) -> PysegError:
    return PysegError(f"{target} was edited, or is not this command's; move it, or add --overwrite")


def _check_writable(target: Path) -> None:
    """Renaming a new file over an old one would succeed whatever the old one's permissions."""
    anyone_may_write = target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    if not (anyone_may_write and os.access(target, os.W_OK)):
        raise PysegError(f"{target} is read-only; choose another -o, or add --overwrite")
