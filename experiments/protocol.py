"""Scoring as Yu et al. (2019) do, in their sections 3.2 and 3.3.

They test on pieces of at most 64 characters that are cut at true breaks, and they count the tag
that opens each clause. So the first clause of every piece is given away. Whole paragraphs give away
about half as many.
"""

import numpy as np

from pyseg import Segmenter
from pyseg.arrays import Array, first_rows
from pyseg.documents.by_marks import read_punctuated
from pyseg.documents.document import gaps_of
from pyseg.inference.evaluate import Score, score_counts
from pyseg.text.tags import SCHEMES

LONGEST_PIECE = 64


def piece_lengths(labels: Array, lengths: Array) -> Array:
    """Cut paragraphs into pieces of whole clauses. A clause that is too long stands alone."""
    bi = SCHEMES["bi"]
    clause_starts = np.flatnonzero(bi.opens[bi.encode(labels, lengths)])
    clause_lengths = np.diff(clause_starts, append=len(labels))
    opens_paragraph = np.isin(clause_starts, first_rows(lengths))

    pieces: list[int] = []
    for length, opens in zip(clause_lengths, opens_paragraph, strict=True):
        if opens or pieces[-1] + length > LONGEST_PIECE:
            pieces.append(0)
        pieces[-1] += length
    return np.array(pieces)


def score_pieces(segmenter: Segmenter, texts: list[str], with_marks: bool) -> Score:
    """`with_marks`, an opening tag is right only if it also names the mark that ends its clause."""
    gold = gaps_of([document for text in texts for document in read_punctuated(text)])
    lengths = piece_lengths(gold.labels, gold.lengths)
    predicted = segmenter.labeller.label(gold.codes, lengths)

    scheme = SCHEMES["punctuation"]
    wanted = scheme.encode(gold.labels, lengths)
    found = scheme.encode(predicted.chosen.astype(int), lengths)
    right = scheme.opens[wanted] & scheme.opens[found]
    if with_marks:
        # Each character's tag names a mark, and it is the opening one that counts.
        right &= scheme.marks[wanted] == predicted.marks
    counts = (int(breaks.sum()) for breaks in (right, scheme.opens[found], scheme.opens[wanted]))
    return score_counts(*counts)
