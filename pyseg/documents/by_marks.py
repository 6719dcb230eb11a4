"""Where the paragraphs of a punctuated edition end. Its marks say so, and no model is needed."""

from collections.abc import Sequence

import numpy as np

from ..text.characters import ENDS_SENTENCE, LIST_COMMA
from ..text.gaps import Gaps
from ..text.hints import FILL, MATCH, WIDTH
from .document import Document
from .reader import ReadOptions, read


def divided_by_marks(document: Document) -> Document:
    """A line runs on if it stops in mid-clause, or is a column that stops in mid-sentence.

    A line with no marks at all is a heading, unless it is a column.
    """
    line_ends = document.open_line_ends
    if not len(line_ends):
        return document
    gaps = Gaps(document.clean)
    if not len(gaps.codes):
        return document.divided(line_ends)
    hints = document.hints[document.hints[:, FILL] > 0]
    is_column = (hints[:, MATCH] == 3) & (hints[:, WIDTH] >= 2)

    owners = gaps.owners(line_ends)  # the last character of each line
    final_marks = gaps.labels[owners]
    # The owner of the line end before, or the end of the passage before if that is later.
    passage_starts = (gaps.lengths.cumsum() - gaps.lengths).repeat(gaps.lengths)
    previous = np.maximum(np.append(-1, owners[:-1]), passage_starts[owners] - 1)
    marks_so_far = np.append(0, ((gaps.labels > 0) & (gaps.labels != LIST_COMMA)).cumsum())
    has_marks = marks_so_far[owners + 1] > marks_so_far[previous + 1]

    runs_on = (has_marks & (final_marks == 0)) | (is_column & ~ENDS_SENTENCE[final_marks])
    return document.divided(line_ends[~runs_on | (owners < 0)])


def read_punctuated(
    text: str, format: str | None = None, columns: Sequence[str] = ()
) -> list[Document]:
    """A punctuated text's documents, with a paragraph to each line of their clean texts."""
    groups = read([text], ReadOptions("auto", format, columns))
    return [divided_by_marks(document) for group in groups for document in group]
