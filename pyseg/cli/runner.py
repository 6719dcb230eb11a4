"""Taking many files through one model. Short files share batches."""

import secrets
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

from tqdm import tqdm

from ..documents.document import Document
from ..documents.sources import Source
from ..errors import PysegError, about, explain
from ..files import write_out, write_stream
from ..inference.punctuated import Punctuated
from ..inference.segmenter import Options, Segmenter
from .jobs import Job
from .journal import Journal, Origin
from .output import Renderer

Advance = Callable[[float], object]  # moves the progress bar on by a share of one file


def begin_reading(
    source: Source, chunks: Iterator[str], options: Options
) -> tuple[Iterator[str], Options]:
    """The same chunks, and the options with the format that the source's first bytes settle."""
    first = next(chunks)
    return chain([first], chunks), replace(options, as_=source.format)


def write_result(
    job: Job, journal: Journal | None, origin: Origin, chunks: Iterable[bytes]
) -> None:
    if journal:
        journal.write(job.name, origin, chunks)
    elif job.target:  # a device or a pipe
        write_stream(job.target, chunks)
    else:
        write_out(chunks)


@dataclass
class Runner:
    """Runs jobs. A file that fails is reported, and the others go on.

    Reading runs up to two batches ahead of writing, which may be many files. So what reading
    learns about a job waits in `_inputs` and `_read_errors` until that job is written.
    """

    segmenter: Segmenter
    options: Options
    encoding: str
    render: Renderer
    journal: Journal | None = None
    settings: int = 0  # a checksum of the options and the model
    skip_done: bool = False  # whether to ask the journal which results are there already

    failed: int = 0
    skipped: int = 0
    _inputs: dict[Job, tuple[Source, Origin]] = field(default_factory=dict)
    _read_errors: dict[Job, PysegError | OSError] = field(default_factory=dict)
    _model_failed: bool = False

    def run(self, jobs: Sequence[Job]) -> None:
        writes_files = any(job.target for job in jobs)
        progress_bar = tqdm(
            total=len(jobs),
            disable=None if writes_files else True,  # None shows it on a terminal only
            delay=1,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        )
        with progress_bar:
            results = self._punctuate(jobs, progress_bar.update)
            for job, own_results in groupby(results, key=lambda result: result[0]):
                try:
                    self._write(job, (part for _, part in own_results))
                except BrokenPipeError:
                    raise
                except (PysegError, OSError) as error:
                    if self._model_failed:  # so the other files cannot go on
                        raise
                    self._report(job, error)

    def _report(self, job: Job, error: PysegError | OSError) -> None:
        tqdm.write(explain(about(job.source, error)), file=sys.stderr)
        self.failed += 1

    def _punctuate(self, jobs: Sequence[Job], advance: Advance) -> Iterator[tuple[Job, Punctuated]]:
        documents = ((job, document) for job in jobs for document in self._read(job, advance))
        try:
            yield from self.segmenter.run(documents, self.options)
        except PysegError, OSError:
            self._model_failed = True
            raise

    def _read(self, job: Job, advance: Advance) -> Iterator[Document]:
        """The job's documents: none if it is done already, and no more once it has failed."""
        started = False
        try:
            source = Source(job.source, self.encoding, self.options.as_)
            origin, size = self._survey(source)
            if self.journal and self.skip_done and self.journal.is_done(job.name, origin):
                self.skipped += 1
                advance(1)
                return
            self._inputs[job] = source, origin
            chunks, options = begin_reading(source, source.chunks(), self.options)
            for document in self.segmenter.read(chunks, options):
                started = True
                yield document
                advance(len(document.text) / size if size else 0)
        except (PysegError, OSError) as error:
            if started:
                self._read_errors[job] = error
            else:
                self._report(job, error)
                advance(1)

    def _survey(self, source: Source) -> tuple[Origin, int]:
        """A file's checksums, and its size in characters.

        This decodes it to its end, so a bad file fails before any of its result is written.
        """
        path = self.journal.path_to(source.path) if self.journal else None
        if not source.path.is_file():
            # A pipe can be read only once. Random checksums mean that it is never taken for done.
            return Origin(secrets.randbits(32), path, secrets.randbits(32)), 0

        stamp = self.settings
        text_checksum = 0
        size = 0
        for chunk in source.chunks():
            data = chunk.encode("utf-8", "surrogatepass")
            stamp = zlib.crc32(data, stamp)
            text_checksum = zlib.crc32(data, text_checksum)
            size += len(chunk)
        return Origin(stamp, path, text_checksum), size

    def _write(self, job: Job, parts: Iterable[Punctuated]) -> None:
        def all_parts() -> Iterator[Punctuated]:
            yield from parts
            if job in self._read_errors:  # raised here, so that half a result is not kept
                raise self._read_errors[job]

        source, origin = self._inputs.pop(job)
        write_result(job, self.journal, origin, self.render(all_parts(), source, job.target))
