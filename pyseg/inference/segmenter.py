"""Punctuating: text -> documents -> characters and hints -> probabilities -> edits -> text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels.threads import in_background

from ..arrays import Array
from ..documents.document import Document
from ..documents.passages import BY_SHAPE, LINES
from ..documents.reader import FORMATS, ReadOptions, read
from ..errors import PysegError, check_choice
from ..models.model import Model
from ..models.shared.decoder import Predictions
from ..text.edits import Edits
from ..text.gaps import Gaps
from .document_batch import DocumentBatch
from .editions import Editions
from .labeller import Labeller
from .marking import Choices, choose_marks, clear_headings, heading_probabilities
from .placing import STYLES, in_style, make_edits
from .punctuated import Prediction, Punctuated
from .reading_copy import reading_copy
from .words import Words

EXISTING = ("keep", "retype", "replace")
BATCH = 15_000  # characters that go to the model together
WORTH_OVERLAPPING = 2_000  # characters in a batch


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `punctuate` and its relatives. docs/commands.md explains each."""

    threshold: float | None = None
    pairs: str = "auto"
    lines: str = "auto"
    existing: str = "keep"
    reflow: bool = False
    as_: str | None = None  # `as` is one of Python's own words
    column: str | Sequence[str] = ()
    from_: Editions | None = None
    words: Words | None = None

    @classmethod
    def of(cls, from_: Any = None, words: Any = None, **others: Any) -> Options:
        """`from_` and `words` may also be whatever `Editions` and `Words` are made from."""
        if from_ and not isinstance(from_, Editions):
            from_ = Editions(from_)
        if words and not isinstance(words, Words):
            words = Words(words)
        return cls(from_=from_ or None, words=words or None, **others)

    def __post_init__(self) -> None:
        check_choice("pairs", self.pairs, STYLES)
        check_choice("lines", self.lines, LINES)
        check_choice("existing", self.existing, EXISTING)
        check_choice("format", self.as_ or "text", FORMATS)
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise PysegError(f"the threshold must lie between 0 and 1, not {self.threshold}")


class _Started[Key](NamedTuple):
    """A batch that has gone to the network."""

    keys: list[Key]
    batch: DocumentBatch
    wait: Callable[[], Predictions]


class Segmenter:
    """A model on a back end, as `pyseg.load` makes. It can be pickled, and shared by threads."""

    def __init__(self, model: Model, backend: str = "auto", precision: str = "auto") -> None:
        self.model = model
        self.labeller = Labeller(model, backend, precision)

    def punctuate(self, text: str, **options: Any) -> str:
        """The text, with marks inserted. Nothing else in it changes, unless an option says so."""
        return next(self.punctuate_all([text], **options))

    def punctuate_all(self, texts: Iterable[str], **options: Any) -> Iterator[str]:
        """`punctuate` for each text. Short ones share batches, which is several times faster."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of str; for one text, call punctuate")
        chosen = Options.of(**options)
        documents = (
            (number, document)
            for number, text in enumerate(texts)
            for document in self.read([text], chosen)
        )
        for _, parts in groupby(self.run(documents, chosen), key=lambda pair: pair[0]):
            yield "".join([part.written(chosen.reflow) for _, part in parts])

    def segment(self, text: str, **options: Any) -> list[str]:
        """The text's clauses, cut where `punctuate` has its marks. They join to give the text."""
        return [
            clause
            for part in self._parts(text, {"pairs": "none"} | options)
            for clause in part.clauses()
        ]

    def paragraphs(self, text: str, **options: Any) -> list[str]:
        """The text's paragraphs, with any solid block cut into some. They join to give the text."""
        return [piece for part in self._parts(text, options) for piece in part.paragraphs()]

    def reading_copy(self, text: str, **options: Any) -> str:
        """The punctuated text alone, a paragraph to a line, with no markup."""
        return "".join(map(reading_copy, self._parts(text, options)))

    def predict(self, text: str, **options: Any) -> Prediction:
        """Every gap that could take a mark. Its attribute `pairs` has the quotations and titles."""
        prediction = Prediction()
        origin = 0
        for part in self._parts(text, options):
            prediction += part.gaps(origin)
            prediction.pairs += part.pairs(origin)
            origin += len(part.document.text)
        return prediction

    def logits(self, ids: ArrayLike) -> Array:
        """ids [B, T] -> the network's outputs [B, T, K]. No frame is added to the ids."""
        return self.labeller.logits(ids)

    def read(self, chunks: Iterable[str], options: Options) -> Iterator[Document]:
        """The documents of one text, of which there is at least one."""
        return chain.from_iterable(read(chunks, self._how_to_read(options)))

    def run[Key](
        self, documents: Iterable[tuple[Key, Document]], options: Options
    ) -> Iterator[tuple[Key, Punctuated]]:
        """Punctuate documents in batches. Each keeps the key that it came with.

        Only the network can use several cores. So while it reads one batch, this thread finishes
        the batch before and gathers the batch after.
        """
        batches = _batches(documents)
        running: _Started[Key] | None = None
        while True:
            try:
                following = next(batches, None)
            except Exception:
                yield from self._finish(running, options)  # the input failed after this batch
                raise
            finished = self._finish(running, options)
            if following is None:
                yield from finished
                return
            running = self._start(following, options)
            yield from finished

    def stream(self, chunks: Iterable[str], options: Options) -> Iterator[Punctuated]:
        """Punctuate a text as it arrives. What a chunk completes is yielded before the next."""
        for documents in read(chunks, self._how_to_read(options), live=True):
            for _, part in self.run(enumerate(documents), options):
                yield part

    def _how_to_read(self, options: Options) -> ReadOptions:
        by_shape = options.lines == "auto" and not self.model.layout
        columns = [options.column] if isinstance(options.column, str) else options.column
        return ReadOptions(BY_SHAPE if by_shape else options.lines, options.as_, columns)

    def _parts(self, text: str, options: dict[str, Any]) -> Iterator[Punctuated]:
        chosen = Options.of(**options)
        return (part for _, part in self.run(enumerate(self.read([text], chosen)), chosen))

    def _with_pairs(self, options: Options) -> bool:
        return options.pairs != "none" and self.model.pairs

    def _start[Key](self, keyed: list[tuple[Key, Document]], options: Options) -> _Started[Key]:
        documents = [document for _, document in keyed]
        if options.existing == "replace":
            with_pairs = self._with_pairs(options)
            documents = [d.without(Gaps(d.clean).punctuation(with_pairs)) for d in documents]
        batch = DocumentBatch(documents)
        label: Callable[[], Predictions] = partial(batch.label, self.labeller)
        # CuPy's choice of a GPU holds for one thread alone.
        if len(batch.gaps.codes) > WORTH_OVERLAPPING and self.labeller.backend != "cupy":
            label = in_background(label)
        return _Started([key for key, _ in keyed], batch, wait=label)

    def _finish[Key](
        self, started: _Started[Key] | None, options: Options
    ) -> Iterable[tuple[Key, Punctuated]]:
        """This waits for the network. The rest is done as the results are asked for."""
        if started is None:
            return ()
        parts = self._punctuate(started.batch, started.wait(), options)
        return zip(started.keys, parts, strict=True)

    def _punctuate(
        self, batch: DocumentBatch, predicted: Predictions, options: Options
    ) -> Iterator[Punctuated]:
        with_pairs = self._with_pairs(options)
        batch = batch.divided(predicted)
        gaps = batch.gaps

        # Each of these has the last word over those before it.
        headings = heading_probabilities(gaps, predicted)
        clear_headings(predicted, headings)
        threshold = options.threshold or self.model.threshold
        if options.threshold:
            predicted = predicted._replace(chosen=predicted.breaks > threshold)
        sources = np.full(len(gaps.codes), "", object)
        if options.from_ and len(gaps.codes):
            carried = options.from_.carry(gaps)
            options.from_.impose(predicted, gaps, carried)
            sources = options.from_.sources(carried)
        if options.words:
            options.words.impose(predicted, batch, threshold)

        retype = options.existing == "retype"
        choices = choose_marks(batch, predicted, sources != "", self.labeller, threshold, retype)
        edits = make_edits(
            batch, predicted, choices.marks, with_pairs, self.labeller.search_backend
        )

        probabilities = predicted.probabilities
        if not with_pairs:  # so that nothing reports on signs that were not asked for
            unasked = ("quotation", "title", "separator")
            probabilities = {name: p for name, p in probabilities.items() if name not in unasked}

        # Hand each document its own part of those arrays.
        first_characters = np.searchsorted(gaps.places, batch.origins)
        first_edits = np.searchsorted(edits.places, batch.origins)
        for d, document in enumerate(batch.documents):
            origin = batch.origins[d]
            n = slice(first_characters[d], first_characters[d + 1])
            e = slice(first_edits[d], first_edits[d + 1])
            own_edits = Edits(edits.places[e] - origin, edits.sides[e], edits.signs[e])
            yield Punctuated(
                document,
                edits=in_style(own_edits, document, options.pairs),
                places=gaps.places[n] - origin,
                lasts=gaps.offsets[n] - 1 - origin,
                existing=gaps.labels[n],
                choices=Choices(choices.marks[n], choices.breaks[n], choices.open[n]),
                probabilities={name: p[n] for name, p in probabilities.items()},
                headings=headings[n],
                sources=sources[n],
            )


def _batches[Key](
    documents: Iterable[tuple[Key, Document]],
) -> Iterator[list[tuple[Key, Document]]]:
    batch = []
    size = 0
    for key, document in documents:
        batch.append((key, document))
        size += len(document.clean) + 1  # so that empty documents fill a batch too
        if size >= BATCH:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch
