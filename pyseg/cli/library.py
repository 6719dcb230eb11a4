"""Many files through one model, in shared batches."""

import secrets
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from tqdm import tqdm

from ..documents.document import Document
from ..errors import PysegError, about, explain
from ..files import read_chunks, write_out, write_stream
from ..inference.punctuated import Punctuated
from ..inference.segmenter import Options, Segmenter
from .jobs import Job, Journal

# From the parts of one text, and its name, to the bytes of its result.
Render = Callable[[Iterable[Punctuated], str], Iterator[bytes]]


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
        hidden = None if jobs and jobs[0].target else True  # None hides it except on a terminal
        with tqdm(
            total=len(jobs),
            disable=hidden,
            delay=1,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        ) as bar:
            documents = (pair for job in jobs for pair in self._documents(job, bar.update))
            for job, pairs in groupby(
                self.segmenter.run(documents, self.options), key=lambda pair: pair[0]
            ):
                try:
                    self._write(job, self.render((part for _, part in pairs), job.source.name))
                except BrokenPipeError:
                    raise
                except (PysegError, OSError) as error:
                    self._fail(job, error)

    def _fail(self, job: Job, error: PysegError | OSError) -> None:
        tqdm.write(explain(about(job.source, error)), file=sys.stderr)
        self.failed += 1

    def _documents(
        self, job: Job, advance: Callable[[float], object]
    ) -> Iterator[tuple[Job, Document]]:
        """A file is decoded once beforehand, so that a bad one fails before any of its result is written."""
        try:
            is_pipe = (
                job.source.is_fifo()
            )  # which can be read only once, so its result is never up to date
            job.stamp, size = secrets.randbits(32) if is_pipe else self.settings, 0
            for chunk in () if is_pipe else read_chunks(job.source, self.encoding):
                job.stamp = zlib.crc32(chunk.encode("utf-8", "surrogatepass"), job.stamp)
                size += len(chunk)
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

    def _write(self, job: Job, chunks: Iterator[bytes]) -> None:
        def recorded() -> Iterator[bytes]:
            """The journal has a result before the folder does, so a crash cannot leave a stranger there."""
            checksum = 0
            for chunk in chunks:
                checksum = zlib.crc32(chunk, checksum)
                yield chunk
            if self.journal:
                self.journal.add(job, checksum)

        if job.target is None:
            write_out(chunks)
        else:
            job.target.parent.mkdir(parents=True, exist_ok=True)
            write_stream(
                job.target, recorded(), durable=job.target.exists()
            )  # a new one has nothing to lose
