"""A batch of documents as the network takes it: characters, passages and hints."""

import numpy as np

from ..arrays import Array, last_rows
from ..documents.document import Document, gaps_of
from ..models.shared.decoder import Predictions
from ..text.hints import FILL, SPACE, no_hints
from .labeller import Labeller

PARAGRAPH_THRESHOLD = 0.5


class DocumentBatch:
    """The documents' clean texts, end to end."""

    def __init__(self, documents: list[Document]) -> None:
        self.documents = documents
        self.gaps = gaps_of(documents)
        # Where each document starts in that text, and where the last one ends.
        self.origins = np.cumsum([0, *(len(document.clean) for document in documents)])
        # [N]: the gaps in which nothing may be inserted, such as those inside a link.
        sealed = np.concatenate([document.sealed for document in documents])
        has_sealed_mark = (self.gaps.labels > 0) & sealed[self.gaps.next_places]
        self.sealed = sealed[self.gaps.places] | has_sealed_mark

    def label(self, labeller: Labeller) -> Predictions:
        """What the model makes of the text and its layout. It is not shown any marks."""
        hints = self.hints() if labeller.model.layout else None
        cut_off = np.concatenate([document.is_cut_off for document in self.documents])
        closes = ~cut_off[self.gaps.line_numbers]
        return labeller.label(self.gaps.codes, self.gaps.lengths, hints, closes)

    def hints(self) -> Array:
        """[N, 9]: all but those of existing marks."""
        gaps = self.gaps
        hints = no_hints(len(gaps.codes))
        hints[:, SPACE] = gaps.spaces

        rows = np.concatenate([document.hints for document in self.documents])
        if not len(rows):
            return hints
        owners = gaps.owners(self._joined([document.hint_places for document in self.documents]))
        is_line_end = (owners >= 0) & (rows[:, FILL] > 0)
        is_other = (owners >= 0) & (rows[:, FILL] == 0)
        # Of several line ends in a gap, the last counts: it is the one before the next character.
        hints[owners[is_line_end]] = rows[is_line_end]
        hints[last_rows(gaps.lengths), FILL:] = 0  # the frame says what comes there
        np.maximum.at(hints, owners[is_other], rows[is_other])
        return hints

    def divided(self, predicted: Predictions) -> DocumentBatch:
        """The same characters, with a passage to each paragraph that the model has found."""
        line_ends = self._joined([document.open_line_ends for document in self.documents])
        if not len(line_ends) or not len(self.gaps.codes):
            return self
        gaps = self.gaps
        ends_paragraph = predicted.probabilities["paragraph_end"][:, 1] > PARAGRAPH_THRESHOLD
        ends_paragraph[last_rows(gaps.lengths)] = True

        owners = gaps.owners(line_ends)
        # A mark at the start of a line belongs to the line before.
        mark_is_on_next_line = (gaps.labels[owners] > 0) & (gaps.next_places[owners] > line_ends)
        chosen = line_ends[(owners < 0) | (ends_paragraph[owners] & ~mark_is_on_next_line)]
        by_document = np.split(chosen, np.searchsorted(chosen, self.origins[1:-1]))
        parts = zip(self.documents, by_document, self.origins, strict=False)
        return DocumentBatch(
            [document.divided(places - origin) for document, places, origin in parts]
        )

    def _joined(self, places: list[Array]) -> Array:
        """From places in each document's clean text to places in the whole."""
        parts = zip(places, self.origins, strict=False)
        return np.concatenate([own + origin for own, origin in parts])
