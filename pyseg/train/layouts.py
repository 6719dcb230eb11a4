"""Made-up pages for training: each window gets a style, and its hints follow from that.

The corpus has a paragraph to a line and every mark. Real editions have columns, indents, notes and
some of the marks. Each style's share is a guess at how common it is, raised where the model needs
more examples to learn it from.
"""

import numpy as np

from ..arrays import Array, first_rows, last_rows
from ..text import hints as hint
from ..text.characters import ENDS_SENTENCE, to_codes
from ..text.line_shapes import LineShapes
from ..text.pairs import TITLES
from .augment import SHORT, TokenWindows

# Words for the throne, before which a line is broken off (擡頭) or a space is left (挪擡).
HONORIFICS = to_codes("皇聖圣上勅敕詔诏旨御睿天朝國国宸欽钦恩諭谕陛太帝祖進进表奏命制廟庙闕阙")

# The widths of columns: each range, and its share.
COLUMN_WIDTHS = np.array([(8, 16), (16, 26), (26, 60), (60, 130)])
COLUMN_SHARES = (0.15, 0.62, 0.14, 0.09)
# The indents of a paragraph's first line and of its other lines, and the share of each pair.
INDENTS = np.array([(0, 0), (2, 0), (1, 0), (0, 1), (0, 2), (1, 2)])
INDENT_SHARES = (0.55, 0.2, 0.04, 0.13, 0.04, 0.04)


class Page:
    """Chooses the style of each window at random. Every array here is [N], one for each gap."""

    def __init__(self, text: TokenWindows, rng: np.random.Generator) -> None:
        self.tokens = text.tokens
        self.lengths = text.lengths
        self.rng = rng
        self.is_break = self.tokens["mark"] > 0
        self.in_heading = self.tokens["heading"] > 0
        self.ends_paragraph = self.tokens["paragraph_end"] > 0
        self.ends_window = np.zeros(len(self.tokens), bool)
        self.ends_window[last_rows(self.lengths)] = True
        self.before_honorific = np.roll(np.isin(self.tokens["code"], HONORIFICS), -1)

    def random_windows(self, share: float | Array) -> Array:
        """True throughout this share of the windows."""
        return self.uniform(0, 1) < share

    def random_gaps(self, share: float | Array) -> Array:
        """True at this share of the gaps."""
        return self.rng.random(len(self.tokens)) < share

    def uniform(self, low: float, high: float) -> Array:
        """A random number that is the same throughout each window."""
        return self.rng.uniform(low, high, len(self.lengths)).repeat(self.lengths)

    def choice(self, options: Array, shares: tuple[float, ...]) -> Array:
        """One of the rows of `options` for each window."""
        return self.rng.choice(options, len(self.lengths), p=shares).repeat(self.lengths, axis=0)


def _lengths_between(ends: Array) -> Array:
    """The lengths of the runs that finish where `ends` holds. It holds at the last place."""
    return np.diff(np.flatnonzero(ends), prepend=-1)


def _is_verse(page: Page) -> Array:
    """True in the windows where most clauses have the length of the clause before."""
    lengths = _lengths_between(page.is_break | page.ends_paragraph | page.ends_window)
    in_metre = (lengths == np.roll(lengths, 1)) & (lengths >= 4)
    counts = np.add.reduceat(in_metre.repeat(lengths), first_rows(page.lengths), dtype=np.int64)
    return (counts >= 0.5 * page.lengths).repeat(page.lengths)


def _existing_marks(page: Page) -> Array:
    """Most windows show no marks. The rest show some or all, with or without their kinds."""
    marks = page.tokens["mark"]
    shown_share = np.where(page.random_windows(0.55), 1.0, page.uniform(0, 1))
    shown = page.is_break & page.random_gaps(shown_share)
    # Some editions mark only whole sentences.
    shown &= ENDS_SENTENCE[marks] | page.random_windows(0.9)
    # And some editors stopped partway.
    stopped = page.random_gaps(0.01).cumsum() % 2 == 1
    shown &= ~(stopped & page.random_windows(0.15))
    kinds = np.where(page.random_windows(0.55), hint.ANY_MARK, marks)
    return np.where(shown & page.random_windows(0.16), kinds, 0)


def _scattered(page: Page, share: float | Array) -> Array:
    """In this share of the windows, something that mostly, but not only, comes at breaks."""
    at_breaks = page.is_break & page.random_gaps(page.uniform(0, 1.2))
    elsewhere = page.random_gaps(page.uniform(0, 0.3) ** 2)
    return (at_breaks | (elsewhere & page.random_windows(0.6))) & page.random_windows(share)


def _spaces(page: Page, is_verse: Array) -> Array:
    spaced = _scattered(page, np.where(is_verse, 0.2, 0.03))
    spaced |= page.before_honorific & page.random_gaps(0.5) & page.random_windows(0.015)
    # Some OCR leaves them nearly everywhere.
    spaced |= page.random_gaps(page.uniform(0.3, 1.5)) & page.random_windows(0.01)
    counts = np.where(page.random_windows(0.7), 1, 2)
    return np.maximum(page.tokens["space"], spaced * counts)


def _notes(page: Page) -> Array:
    """A note follows a clause, a heading, or a word whose sound or variant it gives."""
    after_clause = (page.is_break | page.ends_paragraph) & page.random_gaps(page.uniform(0.05, 0.7))
    after_word = page.random_gaps(page.uniform(0, 0.2) ** 2)
    return (page.tokens["note"] > 0) | ((after_clause | after_word) & page.random_windows(0.12))


def _element_edges(page: Page) -> Array:
    """TEI closes an element after a clause, a title or a name, and after a heading."""
    titles = page.tokens["title"]
    ends_title = (titles > 0) & ~TITLES.spans_gap(titles)
    inline = _scattered(page, 0.012) | (ends_title & page.random_windows(0.02))
    # Names, or a print's lines.
    inline |= page.random_gaps(page.uniform(0.02, 0.1)) & page.random_windows(0.025)
    ends_heading = page.in_heading & page.ends_paragraph & page.random_windows(0.1)
    return np.where(ends_heading, hint.HEADING_END, inline * hint.ELEMENT_END)


def _column_feet(page: Page, forced: Array, first_indent: Array, other_indent: Array) -> Array:
    """Where a line runs out of room, given the line ends that are `forced` anyway."""
    low, high = page.choice(COLUMN_WIDTHS, COLUMN_SHARES).T
    capacity = np.floor(low + page.uniform(0, 1) * (high - low)) - other_indent

    # A character usually takes one place. Some scribes crowd and spread them, and some change to
    # a closer hand for a while.
    unevenness = page.choice(np.array([0, 0.15, 0.45]), (0.65, 0.25, 0.1))
    room = 1 + unevenness * page.rng.uniform(-1.7, 1.7, len(forced))
    other_hand = (page.random_gaps(0.01).cumsum() % 2 == 1) & page.random_windows(0.15)
    room *= np.where(other_hand, page.uniform(0.85, 1.15), 1)

    lengths = _lengths_between(forced)
    used = room.cumsum()
    used -= (used - room)[first_rows(lengths)].repeat(lengths)  # since the last forced end
    used += first_indent - other_indent + 1e-6
    feet = used // capacity > np.maximum(used - room, 0) // capacity
    return feet & ~forced


def _heading_indents(page: Page) -> Array:
    """On half of the pages nearly all headings are of one level, as in a table of contents."""
    usual = page.uniform(1, 5).astype(np.int64)
    other = page.rng.integers(1, 5, len(usual))
    has_many_levels = page.random_windows(0.5)
    is_exception = page.random_gaps(0.1)
    return np.where(has_many_levels | is_exception, other, usual)


def _lines(page: Page, own_line: Array, is_verse: Array) -> tuple[Array, Array]:
    """Where the lines end, and the hints [L, 9] for those ends.

    `own_line` holds at the paragraph ends that the page shows.
    """
    in_columns = page.random_windows(0.42)
    line_per_clause = page.random_windows(np.where(is_verse, 0.3, 0.015)) & ~in_columns
    raises = page.random_windows(np.where(in_columns, 0.1, 0.025))
    raised = raises & page.random_gaps(np.where(page.before_honorific, 0.6, 0.004))
    raised &= ~page.in_heading & ~page.ends_window
    forced = own_line | raised | (page.is_break & line_per_clause) | page.ends_window

    # The indent of a line that starts at each character: after a forced end, and after a foot.
    first_indent, other_indent = page.choice(INDENTS, INDENT_SHARES).T
    body_indent = raises * page.choice(np.array([0, 1, 2]), (0.4, 0.4, 0.2))
    other_indent = other_indent + body_indent
    first_indent = first_indent + body_indent
    heading_indent = _heading_indents(page) * page.random_windows(0.45 + 0.45 * in_columns)
    first_indent = np.where(page.in_heading, heading_indent, first_indent)
    first_indent = np.where(np.roll(raised, 1), 0, first_indent)
    lengths = _lengths_between(forced)
    first_indent = first_indent[first_rows(lengths)].repeat(lengths)

    ends = forced | (in_columns & _column_feet(page, forced, first_indent, other_indent))
    counts = _lengths_between(ends)
    starts = first_rows(counts)
    indents = np.where(np.roll(forced, 1), first_indent, other_indent)[starts]
    # Notes are set smaller, so a line that has them can hold many more characters.
    crowded = (in_columns & page.random_windows(0.15) & page.random_gaps(0.25))[starts]
    widths = indents + (counts * (1 + crowded * page.rng.random(len(counts)))).astype(np.int64)

    double_spaced = page.random_windows(0.1)
    blank_after = (double_spaced | page.ends_window)[ends]
    return ends, LineShapes(widths, indents, blank_after).hints()


def lay_out(text: TokenWindows, rng: np.random.Generator) -> tuple[Array, Array]:
    """The hints [N, 9], and the labels [N] for "a paragraph ends here" that go with them."""
    page = Page(text, rng)
    is_verse = _is_verse(page)

    # The corpus often has a couplet to a line, where an edition runs the whole poem on.
    lengths = _lengths_between(page.ends_paragraph | page.ends_window)
    is_short = (lengths <= SHORT).repeat(lengths)
    between_couplets = page.ends_paragraph & is_short & np.roll(is_short, -1) & is_verse
    solid = page.random_windows(0.08)  # no paragraph gets a line of its own
    hidden = solid | (between_couplets & page.random_windows(0.5))
    hidden &= ~page.in_heading & ~np.roll(page.in_heading, -1)

    line_ends, line_hints = _lines(page, page.ends_paragraph & ~hidden, is_verse)
    hints = hint.no_hints(len(page.tokens))
    hints[line_ends] = line_hints
    hints[page.ends_window] = 0  # the frame says what comes there
    hints[:, hint.MARK] = _existing_marks(page)
    hints[:, hint.SPACE] = _spaces(page, is_verse) * ~line_ends
    hints[:, hint.NOTE] = _notes(page)
    hints[:, hint.EDGE] = _element_edges(page)

    # Inside a line, the question is only asked of solid text. So that is what the answer means.
    asked = (line_ends | solid) & ~page.ends_window & ~(between_couplets & hidden)
    return hints, np.where(asked, page.ends_paragraph, -1)
