"""What real books have and a corpus of clean paragraphs lacks, made up for each batch.

This changes the text. `layouts.py` then sets it on a page.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, last_rows
from ..text.characters import ENDS_SENTENCE, to_codes
from .corpus import Corpus
from .short_lines import Pieces, ShortLines

# The chance that a line is read together with the next.
JOINED_AFTER_HEADING = 0.85
JOINED_SHORT = 0.8  # where both are short, as lines of verse are
JOINED_OTHERWISE = 0.4
SHORT = 24  # characters

BROKEN_OFF = 0.03  # the share of the windows' cuts that are passed off as a real start or end
DAMAGED = 0.004  # the share of the characters that go missing
DAMAGE = to_codes("□\ufffd")  # how editions print one, and a character outside the vocabulary

# One of each kind of short line is added for so many characters.
CHARACTERS_PER_HEADING = 500
CHARACTERS_PER_SENTENCE = 250
CHARACTERS_PER_CITATION = 10_000
LISTED = 0.3  # the chance that such a line is read together with the next
# Likewise for long lists: a table of contents, and a text with a sentence to each line.
CHARACTERS_PER_TABLE = 4_000
CHARACTERS_PER_LIST = 10_000
LONGEST_LIST = 160  # characters
LIST_GOES_ON = 0.3  # the chance, at each end of a list, that it is framed as cut off there

HEADING_INSERTED = 0.06  # the chance of a heading after a paragraph that has none
COMMENTARIES = 0.04  # the share of the windows that get labels such as 注 and 疏
LABELLED = 0.25  # and the share of their sentences that get one


class TokenWindows(NamedTuple):
    """B windows of tokens, end to end."""

    tokens: Array  # [N] of TOKEN
    lengths: Array  # [B]
    opens: Array  # [B]: whether a window starts where a paragraph does
    closes: Array  # [B]: whether it ends where one does


def run_together(corpus: Corpus, layout: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """The starts and lengths of runs of neighbouring lines.

    A model that is not told the `layout` cannot see a heading's end, so it gets headings alone.
    """
    starts = corpus.starts
    lengths = corpus.lengths
    both_short = np.maximum(lengths[:-1], lengths[1:]) <= SHORT
    chances = np.where(both_short, JOINED_SHORT, JOINED_OTHERWISE)
    if layout:
        chances[corpus.is_heading[:-1]] = JOINED_AFTER_HEADING
    else:
        chances[corpus.is_heading[:-1] | corpus.is_heading[1:]] = 0
    adjacent = starts[:-1] + lengths[:-1] == starts[1:]
    joined = adjacent & (rng.random(len(chances)) < chances)
    firsts = np.flatnonzero(np.append(True, ~joined))
    return starts[firsts], np.add.reduceat(lengths, firsts)


def _insert(text: TokenWindows, after: Array, pieces: Pieces, longest: int) -> TokenWindows:
    """Put each piece after its token in `after`, as far as its window has room."""
    windows = np.searchsorted(last_rows(text.lengths), after)
    added = np.bincount(windows, pieces.lengths, len(text.lengths)).astype(np.int64)
    has_room = text.lengths + added <= longest
    kept = np.flatnonzero(has_room[windows])
    pieces = pieces.select(kept)
    tokens = np.insert(text.tokens, (after[kept] + 1).repeat(pieces.lengths), pieces.tokens)
    return text._replace(tokens=tokens, lengths=text.lengths + added * has_room)


def _with_headings(
    text: TokenWindows, headings: Pieces, longest: int, rng: np.random.Generator
) -> TokenWindows:
    tokens = text.tokens
    chosen = (tokens["paragraph_end"] > 0) & (rng.random(len(tokens)) < HEADING_INSERTED)
    after = np.flatnonzero(chosen)
    drawn = headings.draw(len(after), rng)
    return _insert(text, after[: len(drawn.lengths)], drawn, longest)


def _with_layer_names(
    text: TokenWindows, names: Pieces, longest: int, rng: np.random.Generator
) -> TokenWindows:
    tokens = text.tokens
    in_commentary = (rng.random(len(text.lengths)) < COMMENTARIES).repeat(text.lengths)
    chosen = in_commentary & ENDS_SENTENCE[tokens["mark"]] & (rng.random(len(tokens)) < LABELLED)
    chosen[last_rows(text.lengths)] |= in_commentary[last_rows(text.lengths)] & text.closes
    after = np.flatnonzero(chosen)
    drawn = names.draw(len(after), rng)

    # A label that follows a paragraph becomes its end.
    drawn.tokens["paragraph_end"][last_rows(drawn.lengths)] = tokens["paragraph_end"][after]
    text = _insert(text, after, drawn, longest)
    in_label = text.tokens["heading"] < 0
    text.tokens["paragraph_end"][np.roll(in_label, -1) & ~in_label] = 0
    return text


def _how_many(size: int, characters_for_each: int, rng: np.random.Generator) -> int:
    """Rounded at random, so that a small batch gets its share of the rare kinds too."""
    return int(size / characters_for_each + rng.random())


def _short_windows(
    lines: ShortLines, size: int, layout: bool, longest: int, rng: np.random.Generator
) -> TokenWindows:
    """The short lines that go with `size` characters, each alone or in a short, mixed list."""
    pieces = Pieces.join(
        lines.headings.draw(_how_many(size, CHARACTERS_PER_HEADING, rng), rng),
        lines.sentences.draw(_how_many(size, CHARACTERS_PER_SENTENCE, rng), rng),
        lines.citations.draw(_how_many(size, CHARACTERS_PER_CITATION, rng), rng),
    )
    pieces = pieces.select(rng.permutation(np.flatnonzero(pieces.lengths <= longest)))
    lengths = pieces.lengths
    if layout and len(lengths):
        # A list never crosses a multiple of half a window, so it is never longer than a window.
        crosses = np.diff(lengths.cumsum() // (longest // 2), prepend=-1) > 0
        after_long = np.roll(lengths, 1) > longest // 2
        starts_list = crosses | after_long | (rng.random(len(lengths)) > LISTED)
        lengths = np.add.reduceat(lengths, np.flatnonzero(starts_list))
    whole = np.ones(len(lengths), bool)
    return TokenWindows(pieces.tokens, lengths, opens=whole, closes=whole)


def _long_lists(
    lines: ShortLines, size: int, longest: int, rng: np.random.Generator
) -> TokenWindows:
    """Without these, a model would read any long run of short lines as verse."""
    longest = min(longest, LONGEST_LIST)
    lists = Pieces.join(
        lines.headings.draw_lists(_how_many(size, CHARACTERS_PER_TABLE, rng), longest, rng),
        lines.sentences.draw_lists(_how_many(size, CHARACTERS_PER_LIST, rng), longest, rng),
    )
    opens, closes = rng.random((2, len(lists.lengths))) > LIST_GOES_ON
    return TokenWindows(lists.tokens, lists.lengths, opens, closes)


def _damaged(text: TokenWindows, rng: np.random.Generator) -> TokenWindows:
    """Some characters are lost, and some windows start or end in mid-sentence."""
    lost = np.flatnonzero(rng.random(len(text.tokens)) < DAMAGED)
    text.tokens["code"][lost] = rng.choice(DAMAGE, len(lost))
    count = len(text.lengths)
    return text._replace(
        opens=text.opens | (rng.random(count) < BROKEN_OFF),
        closes=text.closes | (rng.random(count) < BROKEN_OFF),
    )


def augment(
    text: TokenWindows, lines: ShortLines, layout: bool, longest: int, rng: np.random.Generator
) -> TokenWindows:
    """The windows with their additions, and then some short ones. None exceeds `longest`."""
    size = len(text.tokens)
    added = [_short_windows(lines, size, layout, longest, rng)]
    if layout:
        text = _with_layer_names(text, lines.layer_names, longest, rng)
        text = _with_headings(text, lines.headings, longest, rng)
        added.append(_long_lists(lines, size, longest, rng))
    text = _damaged(text, rng)
    return TokenWindows(*(np.concatenate(parts) for parts in zip(text, *added, strict=True)))
