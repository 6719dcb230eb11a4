"""Punctuating: text -> documents -> characters and gaps -> probabilities -> edits -> text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise, starmap
from typing import Any, TypeVar

import numpy as np
import regex
from numpy.typing import ArrayLike

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows

from ..documents.document import Document
from ..documents.plain import LINES
from ..documents.reader import read
from ..errors import PysegError, check_choice
from ..models.model import Model
from ..text.characters import ENDS_SENTENCE, HAN_PATTERN, to_codes
from ..text.edits import Edits
from ..text.gaps import Gaps
from ..text.pairs import STYLES, in_style
from .labeller import Labeller
from .marking import Choices, choose_marks, make_edits
from .punctuated import Gap, Punctuated

EXISTING = ("keep", "retype", "replace")
BATCH = 30_000  # characters that go to the model together
PROBE_CONTEXT = 14  # characters on each side of a line end
# How far each mark, as the likeliest at a break, suggests that a sentence might end there.
_FINALITY = np.where(ENDS_SENTENCE, 1.0, 0.15)

Key = TypeVar("Key")
_NOT_HAN = regex.compile(f"[^{HAN_PATTERN[1:]}+")


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `punctuate` and its relatives. docs/commands.md explains each."""

    threshold: float | None = None
    pairs: str = "auto"
    lines: str = "auto"
    existing: str = "keep"
    reflow: bool = False

    def __post_init__(self) -> None:
        check_choice("pairs", self.pairs, STYLES)
        check_choice("lines", self.lines, LINES)
        check_choice("existing", self.existing, EXISTING)
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise PysegError(f"the threshold must lie between 0 and 1, not {self.threshold}")


class Segmenter:
    """A model on a back end. `pyseg.load` makes one. It can be pickled, and shared between threads."""

    def __init__(self, model: Model, backend: str = "auto", precision: str = "auto") -> None:
        self.model, self.labeller = model, Labeller(model, backend, precision)

    def punctuate(self, text: str, **options: Any) -> str:
        """The text, with marks inserted. Nothing else in it changes, unless an option says so."""
        return next(self.punctuate_all([text], **options))

    def punctuate_all(self, texts: Iterable[str], **options: Any) -> Iterator[str]:
        """`punctuate` for each text. Short ones share batches, which is several times faster."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of str; for one text, call punctuate")
        chosen = Options(**options)
        documents = (
            (n, document) for n, text in enumerate(texts) for document in self.read([text], chosen)
        )
        for _, parts in groupby(self.run(documents, chosen), key=lambda part: part[0]):
            yield "".join([part.text(chosen.reflow) for _, part in parts])

    def segment(
        self, text: str, *, threshold: float | None = None, lines: str = "auto"
    ) -> list[str]:
        """The text's clauses, cut where `punctuate` has its marks. They join to give the text."""
        return [clause for part in self._parts(text, threshold, lines) for clause in part.clauses()]

    def predict(
        self, text: str, *, threshold: float | None = None, lines: str = "auto"
    ) -> list[Gap]:
        """Every gap that could take a mark."""
        gaps, origin = [], 0
        for part in self._parts(text, threshold, lines):
            gaps += part.gaps(origin)
            origin += len(part.document.text)
        return gaps

    def logits(self, ids: ArrayLike) -> Array:
        """ids [B, T] -> the network's outputs [B, T, K]. No frame is added to the ids."""
        return self.labeller.logits(ids)

    def read(self, chunks: Iterable[str], options: Options) -> Iterator[Document]:
        """The documents of one text, of which there is at least one."""
        return chain.from_iterable(read(chunks, options.lines, self._probe))

    def run(
        self, documents: Iterable[tuple[Key, Document]], options: Options
    ) -> Iterator[tuple[Key, Punctuated]]:
        """Punctuate documents in batches. Each keeps the key that it came with."""
        keys, batch, size = [], [], 0
        for key, document in documents:
            keys.append(key)
            batch.append(document)
            size += len(document.clean) + 1
            if size >= BATCH:
                yield from zip(keys, self._punctuate(batch, options), strict=True)
                keys, batch, size = [], [], 0
        if batch:
            yield from zip(keys, self._punctuate(batch, options), strict=True)

    def stream(self, chunks: Iterable[str], options: Options) -> Iterator[Punctuated]:
        """Punctuate one text as it arrives. What a chunk completes comes out before the next is read."""
        for documents in read(chunks, options.lines, self._probe):
            yield from (part for _, part in self.run(enumerate(documents), options))

    def _parts(self, text: str, threshold: float | None, lines: str) -> Iterator[Punctuated]:
        options = Options(threshold, "none", lines)
        return (part for _, part in self.run(enumerate(self.read([text], options)), options))

    def _punctuate(self, documents: list[Document], options: Options) -> Iterator[Punctuated]:
        with_pairs = options.pairs != "none" and self.model.pairs
        if options.existing == "replace":
            documents = [
                document.without(Gaps(document.clean).punctuation(with_pairs))
                for document in documents
            ]
        gaps = Gaps("".join([document.clean for document in documents]))
        labels = self.labeller.label(gaps.codes, gaps.lengths)
        if options.threshold is not None:
            labels = labels._replace(chosen=labels.breaks > options.threshold)
        choices = choose_marks(
            gaps, labels, options.threshold or self.model.threshold, options.existing == "retype"
        )
        edits = make_edits(gaps, labels, choices.marks, with_pairs, self.labeller.backend)
        origins = np.cumsum([0, *(len(document.clean) for document in documents)])
        characters, signs = (
            pairwise(np.searchsorted(p, origins).tolist()) for p in (gaps.places, edits.places)
        )
        for document, origin, n, e in zip(
            documents, origins, starmap(slice, characters), starmap(slice, signs), strict=False
        ):
            own = Edits(edits.places[e] - origin, edits.sides[e], edits.signs[e])
            yield Punctuated(
                document,
                in_style(own, document.clean, document.is_note, options.pairs),
                gaps.places[n] - origin,
                gaps.offsets[n] - 1 - origin,
                gaps.labels[n],
                Choices(*(column[n] for column in choices)),
            )

    def _probe(self, seams: list[tuple[str, str]]) -> list[float]:
        """See `wrapping.Probe`. The model reads a few characters of each text."""
        lefts = [_NOT_HAN.sub("", left)[-PROBE_CONTEXT:] or "□" for left, _ in seams]
        texts = [
            left + _NOT_HAN.sub("", right)[:PROBE_CONTEXT]
            for left, (_, right) in zip(lefts, seams, strict=True)
        ]
        lengths = np.array([len(text) for text in texts])
        labels = self.labeller.label(to_codes("".join(texts)), lengths)
        gaps = first_rows(lengths) + [len(left) - 1 for left in lefts]
        return (labels.breaks[gaps] * _FINALITY[labels.marks[gaps]]).tolist()
