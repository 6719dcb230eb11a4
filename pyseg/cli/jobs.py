"""Which files a command reads, and where each result goes."""

import glob
import os
import stat
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ..errors import PysegError
from ..files import TEXT_SUFFIXES, descriptor_named, file_kinds, list_files, standard_output

Identity = tuple[int, int]  # a file's device and inode, which all its names share


@dataclass(eq=False)
class Job:
    source: Path
    target: Path | None  # None is standard output
    name: str = ""  # the target's path inside the output folder


def expand_wildcards(paths: Iterable[Path]) -> list[Path]:
    """Expand * and ?, which Windows' shells leave to the program, unless a file has that name."""
    expanded = []
    for path in paths:
        matches = []
        if not os.path.lexists(path):
            pattern = str(path).replace("[", "[[]")  # brackets are literal, as in [宋]*.txt
            matches = sorted(map(Path, glob.glob(pattern)))
        expanded += matches or [path]
    return expanded


def find_texts(
    paths: Sequence[Path], suffixes: Sequence[str] = TEXT_SUFFIXES
) -> list[tuple[Path, str]]:
    """Each text file, and its name inside the folder that was given, or else its own name."""
    found = []
    for path in paths:
        if len(paths) > 1 and not path.exists():
            found.append((path, path.name))  # it fails when it is read, and the others go on
            continue
        texts, others = list_files(path, suffixes)
        if not texts:
            raise PysegError(f"there is no {file_kinds(suffixes)} in {path}; check the path")
        if others:
            print(
                f"pyseg: skipped {len(others)} of the entries in {path}, such as {others[0].name}: "
                f"not a {file_kinds(suffixes)}, or a folder that is linked or unreadable",
                file=sys.stderr,
            )
        folder = path if path.is_dir() else path.parent
        depth = len(folder.parts)
        found += [(file, "/".join(file.parts[depth:])) for file in texts]
    return found


def jobs_into_folder(
    inputs: Sequence[Path],
    kinds: Sequence[str],
    folder: Path,
    suffix: str,
    earlier_results: Collection[str],
) -> list[Job]:
    """The folder mirrors the inputs of these `kinds`, with `suffix` added to their names."""
    found = find_texts(inputs, kinds)
    above_folder = folder.resolve().parents
    if any(path.resolve() in above_folder for path in inputs):
        # The output folder lies inside an input folder, but its results are not inputs.
        results = {_identity(folder / name) for name in earlier_results}
        found = [(file, name) for file, name in found if _identity(file) not in results]

    jobs = []
    for file, name in found:
        result_name = name.removesuffix(".xz") + suffix
        jobs.append(Job(file, folder / result_name, result_name))
    return jobs


def check_targets(jobs: Sequence[Job], overwrite: bool) -> None:
    """Refuse results that would replace each other or an input.

    With `overwrite`, a result may replace its own input, but never another job's.
    """
    readers = {_identity(job.source): job for job in jobs}
    taken = set()
    for job in jobs:
        if job.target is None:
            continue
        target = _identity(job.target)
        if target in readers and not (overwrite and readers[target] is job):
            raise _would_overwrite(job.target)
        if target in taken:
            raise PysegError(
                f"two inputs would both be written to {job.target}; rename one, or give it alone"
            )
        taken.add(target)


def check_not_appending(sources: Iterable[Path], out: Path | None) -> None:
    """Refuse `a.txt >> a.txt`, which would go on reading its own result for ever."""
    output = _redirected_output(out)
    if output is None:
        return
    for source in sources:
        if _identity(source) == output:
            raise PysegError(f"{source} is both an input and the output; write to another file")


def check_standard_input(stream: IO[Any], out: Path | None, overwrite: bool) -> None:
    """The same two checks, for a file that the shell has opened as standard input."""
    source = _open_file_identity(stream)
    if source is None:
        return
    if source == _redirected_output(out):
        raise PysegError("standard input and the output are one file; write to another")
    if out and source == _identity(out) and not overwrite:
        raise _would_overwrite(out)


def _would_overwrite(target: Path) -> PysegError:
    return PysegError(f"{target} would overwrite an input; choose another -o, or add --overwrite")


def _identity(path: Path) -> Identity | Path:
    """A file that does not exist yet is known by its path."""
    try:
        status = path.stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino


def _open_file_identity(stream: IO[Any] | int) -> Identity | None:
    """None for a pipe, a terminal or a stream in memory."""
    try:
        status = os.fstat(stream if isinstance(stream, int) else stream.fileno())
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _redirected_output(out: Path | None) -> Identity | None:
    """The file that the shell has opened for the results, as with > or >>, if there is one."""
    if out is None:
        return _open_file_identity(standard_output())
    descriptor = descriptor_named(out)
    return None if descriptor is None else _open_file_identity(descriptor)
