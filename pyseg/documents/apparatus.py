"""What scholars put into running text of any format, and how each thing is read."""

from collections.abc import Iterator

import regex

from ..text.characters import COMMON_HAN, HAN_PATTERN, LINE_ENDS, SIGNS, TITLE_DOT, URL
from .runs import GLYPH, JOIN, LOST, NOTE_CLOSES, NOTE_OPENS, Run, RunReader, seen_text

# Notes are numbered 12, 12a, A1, 1-2 or 一二. But 〔十〕 and 〔三〕年 are supplied text.
_NUMBER = rf"""(?: [A-Za-z]? \d{{1,4}} [a-z]? (?: [-–,] \d{{1,4}} )*
                 | [〇○一二三四五六七八九]{{1,4}} (?! . [{SIGNS}]* [年月日歲岁] ) )"""
_AID = r"[\p{Hangul}\p{Hiragana}\p{Katakana}ー㆐-㆟]"
_TOKEN = regex.compile(
    rf"""
      (?P<words> [{COMMON_HAN}]+ )   # so that the rest are not tried at each character

    # Not text at all: the model reads across it, and a mark goes before it.
    | (?P<skipped>
          [\[［〔] \^? [注註]? {_NUMBER} [\]］〕]                 # [1] 〔一〕 [注1]
        | [(（【] \d{{1,4}} [)）】]
        | \[\^ [^][\s]{{1,20}} \]                                # [^note]
        | [①-⒛⓪-⓿❶-➓㈠-㈩㉑-㉟㊀-㊉㊱-㊿⁰¹²³⁴-⁹]+
        | </? [A-Za-z] [A-Za-z0-9_:.,-]* (?: \s [^<>]* = [^<>]* | [ -;=?-~]* ) >   # a stray tag
        | \{{\{{ [^{{}}]* \}}\}} | \[\[ [^][]* \]\]              # a wiki's template or link
        | !? \[ [^][]* \] \( [^()]*? [./#] [^()]* \)      # Markdown's link
        | \[ \p{{Han}}+ > \] )                                   # CBETA's deletion

    # Part of the character before it, so a mark goes after it: 學而時習之면，
    | (?P<reading> (?<= \p{{Han}} ) {_AID}{{1,6}}+ (?! {_AID} ) )
    | (?P<bold> \*\* )
    | (?P<asterisk> [*＊†‡] (?<= \p{{Han}} [{SIGNS}]* . ) (?! [A-Za-z0-9] ) )   # as a number is

    # Each of these stands for a character, or a few.
    | (?P<corrected> \[ \p{{Han}}* > (?P<correction> \p{{Han}}+ ) \] )    # CBETA's [謚>諡]
    | (?P<glyph>
          & \#? [A-Za-z0-9_-]{{1,40}} ;                          # &KR0001;
        | \[ (?= [^][]{{0,40}} [*+/@-] ) (?= [^][]{{0,40}} \p{{Han}} )
             (?! [^][]{{0,40}} \p{{Han}}{{2}} )                  # [山*弇]
             [^][\s{SIGNS}]{{2,40}} \] )
    | (?P<line_end> [{LINE_ENDS}] )                              # inside a cell or an element
    | (?P<lost> <□> | [■〓▆█] | ● (?<! ^\ufeff? \s* ● ) )         # unless ● is a list's bullet
    | (?P<separator> [．.] (?<= 《 [^《》]{{0,30}} \p{{Han}} . )  # 《禮記．禮運》
                     (?= \p{{Han}} [^《》]{{0,30}} 》 ) )

    # These get runs of their own: the brackets for `notes`, and a URL to keep its own from there.
    | {URL}
    | [【】（）()/{NOTE_OPENS}{NOTE_CLOSES}]
    """,
    regex.VERBOSE,
)
# Most lines have none of that, and this finds so much sooner.
_ONLY_WORDS = regex.compile(rf"[{COMMON_HAN}\u3000 {SIGNS}]*+")
_HAN = regex.compile(HAN_PATTERN)
_AIDS = regex.compile(_AID)
MOST_AIDS = 0.8  # to each Han character
_STAND_INS = {"glyph": GLYPH, "lost": LOST, "separator": TITLE_DOT, "line_end": JOIN}


def extend_last(runs: list[Run], stop: int) -> None:
    """If the last character is Han, let it stand for the markup up to `stop` too.

    Signs after it then go outside that markup: <name>孔子</name>，
    """
    if runs and _HAN.match(runs[-1].seen[-1]):
        last = runs.pop()
        size = len(last.seen)
        if size > 1:
            runs.append(last.part(0, size - 1))
        runs.append(last.part(size - 1, size)._replace(stop=stop))


def extend_first(runs: list[Run], index: int, start: int) -> None:
    """The same for the first character of runs[index], and the markup from `start` on."""
    if index < len(runs) and _HAN.match(runs[index].seen):
        first = runs[index]
        rest = [first.part(1, len(first.seen))] if len(first.seen) > 1 else []
        runs[index : index + 1] = [first.part(0, 1)._replace(start=min(start, first.start)), *rest]


def stand_in(runs: list[Run], seen: str) -> Iterator[Run]:
    """For all of these runs. Nothing can be inserted between its characters."""
    start = runs[0].start
    if len(seen) > 1:
        yield Run(start, start, seen[:-1], sealed=True)
    yield Run(start, runs[-1].stop, seen[-1], runs[-1].hints, runs[-1].sealed)


def without_apparatus(runs: list[Run]) -> list[Run]:
    """A line's runs, as the model should see them. It makes no difference how they are divided."""
    text = seen_text(runs)
    if _ONLY_WORDS.fullmatch(text):
        return runs
    # Japanese or Korean prose has more of its own letters than that.
    aids = len(_AIDS.findall(text))
    has_reading_aids = 0 < aids <= MOST_AIDS * len(_HAN.findall(text))
    source = RunReader(runs)
    result: list[Run] = []
    bold_since = None  # the index in `result` and the offset of a ** that is open
    done = 0
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "words":
            continue
        result += source.take(token.start() - done)
        own = source.take(len(token[0]))
        done = token.end()

        if kind is None or (kind == "reading" and not has_reading_aids):
            result += own
        elif kind == "reading":
            extend_last(result, own[-1].stop)
        elif kind == "bold" and bold_since is None:
            bold_since = len(result), own[0].start
        elif kind == "bold" and bold_since:
            extend_last(result, own[-1].stop)
            extend_first(result, *bold_since)
            bold_since = None
        elif token[0] == "&nbsp;":
            result += stand_in(own, " ")
        elif kind not in ("skipped", "asterisk"):
            result += stand_in(own, token["correction"] or _STAND_INS[kind])
    return result + source.take(len(text) - done)
