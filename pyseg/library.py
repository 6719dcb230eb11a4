"""Many files through one model: where each result goes, and which are there already."""

import json
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

from tqdm import tqdm

from .documents.document import Document
from .errors import PysegError, explain
from .files import TEXT_FILE, list_files, read_chunks, write_stream
from .punctuated import Punctuated
from .segmenter import Options, Segmenter

JOURNAL = ".pyseg-journal"

# From the parts of one text, and its name, to the bytes of its result.
Render = Callable[[Iterable[Punctuated], str], Iterator[bytes]]


@dataclass(eq=False)
class Job:
    source: Path
    target: Path | None  # None is standard output
    name: str = ""  # in the output folder
    stamp: int = 0  # a checksum of the source and of the settings


def find_texts(paths: Sequence[Path]) -> list[tuple[Path, str]]:
    """Each text file, with its name below the path that led to it."""
    found = []
    for path in paths:
        texts, others = list_files(path)
        if not texts:
            raise PysegError(f"there is no {TEXT_FILE} in {path}; check the path")
        if others:
            print(
                f"pyseg: skipped {len(others)} of the files as no {TEXT_FILE}, such as {others[0]}",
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


def plan(
    inputs: Sequence[Path], out: Path | None, into_folder: bool, suffix: str, overwrite: bool
) -> list[Job]:
    """A folder mirrors the inputs, with `suffix` added to their names."""
    found = find_texts(inputs)
    if out is None or not into_folder:
        jobs = [Job(file, out) for file, _ in found]
    else:
        if any(path.resolve() in out.resolve().parents for path in inputs):  # earlier results are no inputs
            found = [(file, name) for file, name in found if out.resolve() not in file.resolve().parents]
        names = [name.removesuffix(".xz") + suffix for _, name in found]
        jobs = [Job(file, out / name, name) for (file, _), name in zip(found, names, strict=True)]
    sources, taken = {_identity(job.source): job for job in jobs}, set()
    for job in jobs if out else ():
        assert job.target
        if (other := sources.get(target := _identity(job.target))) and not (overwrite and other is job):
            raise PysegError(f"{job.target} would overwrite an input; choose another -o, or add --overwrite")
        if target in taken:
            raise PysegError(f"two inputs would both be written to {job.target}; give their folder instead")
        taken.add(target)
    return jobs


class Journal:
    """A hidden file in the output folder, with a line for each result: its name, stamp and checksum."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self.entries: dict[str, tuple[int, int]] = {}
        for line in self.path.read_bytes().splitlines() if self.path.is_file() else ():
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                name, stamp, checksum = json.loads(line)
                self.entries[name] = stamp, checksum

    def is_done(self, job: Job) -> bool:
        """Whether the result is there. One that is out of date, but that the user has edited, is an error."""
        assert job.target
        if job.name not in self.entries or not job.target.is_file():
            return False
        stamp, checksum = self.entries[job.name]
        result = job.target.read_bytes()
        untouched = zlib.crc32(result) == checksum
        if result and not untouched and stamp != job.stamp:
            raise PysegError(f"{job.target} was edited after pyseg wrote it; move it, or add --overwrite")
        return stamp == job.stamp and (untouched or bool(result))

    def add(self, job: Job, checksum: int) -> None:
        with self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([job.name, job.stamp, checksum]))


@dataclass
class Library:
    """Runs jobs. A file that fails is reported, and the others go on."""

    segmenter: Segmenter
    options: Options
    encoding: str
    render: Render
    journal: Journal | None = None
    settings: int = 0  # a checksum of all that decides a result, other than its source
    redo: bool = False  # whether results that are there already are made again
    failed: int = 0
    skipped: int = 0

    def run(self, jobs: Sequence[Job]) -> None:
        shown = None if jobs and jobs[0].target else True  # None means on a terminal only
        with tqdm(
            total=len(jobs), disable=shown, delay=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}"
        ) as bar:
            documents = (pair for job in jobs for pair in self._documents(job, bar.update))
            for job, pairs in groupby(self.segmenter.run(documents, self.options), key=lambda pair: pair[0]):
                chunks = self.render((part for _, part in pairs), job.source.name)
                if job.target is None:
                    write_out(chunks)
                else:
                    self._write(job, job.target, chunks)

    def _fail(self, job: Job, error: PysegError | OSError) -> None:
        line = explain(error)
        named = any(str(path) in line for path in (job.source, job.target) if path)
        tqdm.write(line if named else line.replace(":", f": {job.source}:", 1), file=sys.stderr)
        self.failed += 1

    def _documents(self, job: Job, advance: Callable[[float], object]) -> Iterator[tuple[Job, Document]]:
        """A file is decoded once beforehand, so that a bad one fails before any of its result is written."""
        job.stamp, size = self.settings, 0
        try:
            for chunk in read_chunks(job.source, self.encoding) if not job.source.is_fifo() else ():
                job.stamp, size = (
                    zlib.crc32(chunk.encode("utf-8", "surrogatepass"), job.stamp),
                    size + len(chunk),
                )
            if self.journal and not self.redo and self.journal.is_done(job):
                self.skipped += 1
                advance(1)
                return
            documents = self.segmenter.read(read_chunks(job.source, self.encoding), self.options)
            first = next(documents)
        except (PysegError, OSError) as error:
            self._fail(job, error)
            advance(1)
            return
        for document in chain([first], documents):
            yield job, document
            advance(len(document.text) / size if size else 0)

    def _write(self, job: Job, target: Path, chunks: Iterator[bytes]) -> None:
        checksum = 0

        def counted() -> Iterator[bytes]:
            nonlocal checksum
            for chunk in chunks:
                checksum = zlib.crc32(chunk, checksum)
                yield chunk

        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_stream(target, counted(), durable=target.exists())  # a new file has nothing to lose
            if self.journal:
                self.journal.add(job, checksum)
        except (PysegError, OSError) as error:
            self._fail(job, error)


def write_out(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
