"""From a punctuated book to tokens: each character, with all that a model can learn about it."""

from typing import NamedTuple

import numpy as np
import regex

from ..arrays import Array, first_rows, last_rows
from ..documents.by_marks import read_punctuated
from ..text.characters import COLON, LIST_COMMA, from_codes
from ..text.gaps import Gaps
from ..text.pairs import QUOTES, SEPARATORS, TITLES

# The labels are named after `Model.outputs`. A label is -1 where the edition does not say.
LABELS = ("mark", "quotation", "title", "paragraph_end", "heading", "separator")
TOKEN = np.dtype(
    [
        ("code", "<u4"),  # the character's code point
        *[(name, "i1") for name in LABELS],
        ("space", "i1"),  # two of `text.hints`
        ("note", "i1"),
    ]
)

LONGEST_CLAUSE = 30  # a line with more characters than this to a mark has not been punctuated
LONGEST_HEADING = 28  # characters
HEADING_DEPTH = 3  # a heading has a punctuated paragraph within so many lines below it

# Editions print pairs unevenly. Where one has fewer than these, a missing pair says nothing.
STRETCH = 1500  # characters on each side of a paragraph that are counted
QUOTES_PER_COLON = 0.3
TITLES_PER_CHARACTER = 0.0002
SEPARATORS_PER_TITLE = 0.02
# Words that are nearly always titles. An edition that leaves them bare is not marking titles.
_WELL_KNOWN_TITLE = regex.compile(
    "史[记記]|[汉漢][书書]|[论論][语語]|左[传傳]|周[礼禮]|[礼禮][记記]|[尔爾]雅|[说說]文"
    "|毛[诗詩]|孝[经經]|周易|文[选選]|通[鉴鑑]|本草|素[问問]|[内內][经經]|[离離][骚騷]"
)


class Book(NamedTuple):
    tokens: Array  # [N]
    lengths: Array  # [P], of its paragraphs and headings
    left_out: int  # lines that are neither


def _count_per_paragraph(found: Array, lengths: Array) -> Array:
    return np.add.reduceat(found, first_rows(lengths), dtype=np.int64)


def _count_in_stretch(found: Array, lengths: Array) -> Array:
    """[P]: at how many characters `found` [N] holds, in each paragraph and the text around it."""
    totals = np.append(0, found.cumsum())
    starts = np.maximum(first_rows(lengths) - STRETCH, 0)
    stops = np.minimum(lengths.cumsum() + STRETCH, len(found))
    return totals[stops] - totals[starts]


def _prints_quotations(gaps: Gaps, quotations: Array) -> Array:
    """[P]: whether the edition would have marked a quotation in each paragraph."""
    opens = QUOTES.opens(quotations)
    colons = gaps.labels == COLON
    in_book = opens.sum() >= QUOTES_PER_COLON * colons.sum()
    opens_near = _count_in_stretch(opens, gaps.lengths)
    colons_near = _count_in_stretch(colons, gaps.lengths)
    return np.where(colons_near > 0, opens_near >= QUOTES_PER_COLON * colons_near, in_book)


def _prints_titles(gaps: Gaps, titles: Array) -> Array:
    """[P]: whether the edition would have marked a title in each paragraph."""
    opens = TITLES.opens(titles)
    well_known = [found.start() for found in _WELL_KNOWN_TITLE.finditer(from_codes(gaps.codes))]
    missed = np.zeros(len(titles), bool)
    missed[well_known] = titles[well_known] == 0

    in_book = opens.sum() >= max(TITLES_PER_CHARACTER * len(titles), missed.sum())
    opens_near = _count_in_stretch(opens, gaps.lengths)
    missed_near = _count_in_stretch(missed, gaps.lengths)
    in_stretch = np.where(opens_near + missed_near > 0, opens_near > 2 * missed_near, in_book)
    missed_here = _count_per_paragraph(missed, gaps.lengths)
    return in_stretch & (missed_here <= _count_per_paragraph(opens, gaps.lengths) // 2)


def _label(gaps: Gaps) -> Array:
    """The tokens, as if every line were a paragraph."""
    lengths = gaps.lengths
    quotations = gaps.tags(QUOTES)
    titles = gaps.tags(TITLES)
    inside_title = TITLES.spans_gap(titles)
    separators = inside_title & gaps.followed_by(SEPARATORS)
    prints_separators = separators.sum() > SEPARATORS_PER_TITLE * TITLES.opens(titles).sum()

    tokens = np.zeros(len(gaps.codes), TOKEN)
    tokens["code"] = gaps.codes
    tokens["mark"] = np.where(separators, 0, gaps.labels)  # ． is no full stop in 《禮記．禮運》
    prints_quotations = _prints_quotations(gaps, quotations).repeat(lengths)
    tokens["quotation"] = np.where(prints_quotations, quotations, -1)
    tokens["title"] = np.where(_prints_titles(gaps, titles).repeat(lengths), titles, -1)
    tokens["separator"] = np.where(inside_title & prints_separators, separators, -1)
    tokens["paragraph_end"][last_rows(lengths)] = 1
    tokens["space"] = gaps.spaces
    return tokens


def tokenize(text: str, format: str | None = None) -> Book:
    """The punctuated paragraphs of a text, and the headings above them."""
    documents = read_punctuated(text, format)
    gaps = Gaps("".join([document.clean for document in documents]))
    if not len(gaps.codes):
        return Book(np.zeros(0, TOKEN), gaps.lengths, 0)
    tokens = _label(gaps)
    lengths = gaps.lengths

    marks = _count_per_paragraph(gaps.labels > 0, lengths)
    list_commas = _count_per_paragraph(gaps.labels == LIST_COMMA, lengths)
    is_note = np.concatenate([document.is_note for document in documents])[gaps.line_numbers]
    like_heading = (marks == list_commas) & (lengths <= LONGEST_HEADING)
    is_paragraph = (lengths <= LONGEST_CLAUSE * marks) & ~like_heading

    paragraphs_so_far = is_paragraph.cumsum()
    below = np.minimum(np.arange(len(lengths)) + HEADING_DEPTH, len(lengths) - 1)
    is_heading = like_heading & ~is_note & (paragraphs_so_far[below] > paragraphs_so_far)

    in_heading = is_heading.repeat(lengths)
    tokens["heading"] = in_heading
    for name in ("quotation", "title", "separator"):
        tokens[name][in_heading] = -1

    kept = is_paragraph | is_heading
    return Book(tokens[kept.repeat(lengths)], lengths[kept], left_out=int((~kept).sum()))
