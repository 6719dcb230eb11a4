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


def plan(
    inputs: Sequence[Path], out: Path | None, journal: "Journal | None", suffix: str, overwrite: bool
) -> list[Job]:
    """With a journal, `out` is a folder that mirrors the inputs, with `suffix` added to their names."""
    found = find_texts(inputs)
    if out is None or journal is None:
        jobs = [Job(file, out) for file, _ in found]
    else:
        if any(path.resolve() in out.resolve().parents for path in inputs):  # earlier results are no inputs
            results = {_identity(out / name) for name in journal.entries}
            found = [(file, name) for file, name in found if _identity(file) not in results]
        names = [name.removesuffix(".xz") + suffix for _, name in found]
        jobs = [Job(file, out / name, name) for (file, _), name in zip(found, names, strict=True)]
    sources, taken = {_identity(job.source): job for job in jobs}, set()
    for job in jobs if out else ():
        assert job.target
        if (other := sources.get(target := _identity(job.target))) and not (overwrite and other is job):
            raise PysegError(f"{job.target} would overwrite an input; choose another -o, or add --overwrite")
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
        raise PysegError(f"{job.target} was edited, or is not this command's; move it, or add --overwrite")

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
        def recorded() -> Iterator[bytes]:
            """The journal has a result before the folder does, so a crash cannot leave a stranger there."""
            checksum = 0
            for chunk in chunks:
                checksum = zlib.crc32(chunk, checksum)
                yield chunk
            if self.journal:
                self.journal.add(job, checksum)

        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_stream(target, recorded(), durable=target.exists())  # a new file has nothing to lose
        except (PysegError, OSError) as error:
            self._fail(job, error)


def write_out(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
