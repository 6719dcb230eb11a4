"""Many files: where each result goes, and which are there already."""

import json
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import PysegError
from ..files import TEXT_FILE, list_files

JOURNAL = ".pyseg-journal"


@dataclass(eq=False)
class Job:
    source: Path
    target: Path | None  # None is standard output
    name: str = ""  # in the output folder
    stamp: int = 0  # a checksum of the source and of the settings


def find_texts(paths: Sequence[Path]) -> list[tuple[Path, str]]:
    """Each text file, with its name below the path that led to it. A missing one of several fails later."""
    found = []
    for path in paths:
        texts, others = list_files(path) if len(paths) == 1 or path.exists() else ([path], [])
        if not texts:
            raise PysegError(f"there is no {TEXT_FILE} in {path}; check the path")
        if others:
            reason = f"not a {TEXT_FILE}, or a folder that is linked or unreadable"
            print(
                f"pyseg: skipped {len(others)} of the entries in {path}, such as {others[0].name}: {reason}",
                file=sys.stderr,
            )
        skip = len(path.parts) - (not path.is_dir())
        found += [(file, "/".join(file.parts[skip:])) for file in texts]
    return found


def _identity(path: Path) -> object:
    """The same for every name of a file."""
    try:
        status = path.stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino


def would_overwrite(target: Path) -> PysegError:
    return PysegError(f"{target} would overwrite an input; choose another -o, or add --overwrite")


def plan(
    inputs: Sequence[Path],
    out: Path | None,
    journal: "Journal | None",
    suffix: str,
    overwrite: bool,
) -> list[Job]:
    """With a journal, `out` is a folder that mirrors the inputs, with `suffix` added to their names."""
    found = find_texts(inputs)
    if out is None or journal is None:
        jobs = [Job(file, out) for file, _ in found]
    else:
        if any(
            path.resolve() in out.resolve().parents for path in inputs
        ):  # earlier results are no inputs
            results = {_identity(out / name) for name in journal.entries}
            found = [(file, name) for file, name in found if _identity(file) not in results]
        names = [name.removesuffix(".xz") + suffix for _, name in found]
        jobs = [Job(file, out / name, name) for (file, _), name in zip(found, names, strict=True)]
    sources, taken = {_identity(job.source): job for job in jobs}, set()
    for job in jobs if out else ():
        assert job.target
        if (other := sources.get(target := _identity(job.target))) and not (
            overwrite and other is job
        ):
            raise would_overwrite(job.target)
        if target in taken:
            raise PysegError(
                f"two inputs would both be written to {job.target}; rename one, or give it alone"
            )
        taken.add(target)
    return jobs


class Journal:
    """A hidden file in the output folder, with a line for each result: its name, stamp and checksum."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self.entries: dict[str, list[tuple[int, int]]] = {}
        for line in self.path.read_bytes().splitlines() if self.path.is_file() else ():
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                name, stamp, checksum = json.loads(line)
                self.entries.setdefault(name, []).append((stamp, checksum))

    def is_done(self, job: Job) -> bool:
        """Whether the result is there. A file in its way that pyseg did not write is an error."""
        assert job.target
        result = job.target.read_bytes() if job.target.is_file() else None
        entries, checksum = self.entries.get(job.name, []), zlib.crc32(result or b"")
        stamps = [stamp for stamp, written in entries if written == checksum]
        if not result or stamps:
            return result is not None and job.stamp in stamps
        if entries and entries[-1][0] == job.stamp:  # it is up to date, and the user has edited it
            return True
        raise PysegError(
            f"{job.target} was edited, or is not this command's; move it, or add --overwrite"
        )

    def add(self, job: Job, checksum: int) -> None:
        with self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([job.name, job.stamp, checksum]))
