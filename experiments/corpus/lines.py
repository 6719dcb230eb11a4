"""Which lines of a book are worth learning from."""

from collections.abc import Iterable

import regex

from pyseg.text.characters import HAN_PATTERN, MARKS, from_codes, to_codes
from pyseg.text.vocabulary import fold

# Characters to a mark. Lists and tables have fewer, and half-punctuated text has more.
SHORTEST_CLAUSES = 2.5
LONGEST_CLAUSES = 12
LONGEST_HEADING = 28  # characters

_MARK = regex.compile(f"[{''.join(MARKS)}]")
_FINAL_MARK = regex.compile(f"[{''.join(MARKS)}][”’」』》]*$")
_NOT_HAN = regex.compile(f"[^{HAN_PATTERN}]+", regex.VERSION1)
_LATIN_OR_DIGIT = regex.compile(r"[\p{Latin}\p{Nd}]")
_GLOSS = regex.compile(r"[（(][^（()）]*[)）]")  # 說（音悅）
_NOTE_MARKER = regex.compile(r"[\[〔【［][\d一二三四五六七八九十百〇○]+[\]〕】］]|[①-⒛]")  # 〔一〕
_SPACE = regex.compile(r"[\s\ufeff\u200b]+")
_FULL_WIDTH = dict(zip(",?!:;", "，？！：；", strict=True))
_HALF_WIDTH = regex.compile("[,?!:;]")


def han(text: str) -> str:
    """The Han characters alone."""
    return _NOT_HAN.sub("", text)


def simplified(text: str) -> str:
    return from_codes(fold(to_codes(text)))


def tidy(line: str) -> str:
    """Without spaces, note markers or glosses, and with full-width marks."""
    line = _SPACE.sub("", line)
    line = _NOTE_MARKER.sub("", line)
    removed = 1
    while removed:  # a gloss may have another inside it
        line, removed = _GLOSS.subn("", line)
    return _HALF_WIDTH.sub(lambda found: _FULL_WIDTH[found[0]], line)


def is_paragraph(line: str) -> bool:
    """Whether a tidy line is fully punctuated Chinese."""
    if not _FINAL_MARK.search(line) or _LATIN_OR_DIGIT.search(line):
        return False
    marks = _MARK.findall(line)
    if set(marks) == {"。"}:  # some editions print it for every break
        return False
    return SHORTEST_CLAUSES <= len(han(line)) / len(marks) <= LONGEST_CLAUSES


def is_heading(line: str) -> bool:
    """Whether a tidy line could be the heading of a paragraph below it."""
    if set(_MARK.findall(line)) - {"、"} or _LATIN_OR_DIGIT.search(line):
        return False
    return 0 < len(han(line)) <= LONGEST_HEADING


def tidy_lines(lines: Iterable[str]) -> list[str]:
    return [line for line in map(tidy, lines) if line]


def paragraphs(lines: Iterable[str]) -> list[str]:
    return [line for line in tidy_lines(lines) if is_paragraph(line)]


def with_headings(lines: list[str], kept: list[bool]) -> list[str]:
    """The `kept` paragraphs under their headings, and one blank line wherever text is dropped."""
    result: list[str] = []
    headings: list[str] = []
    dropped = False
    for line, is_kept in zip(lines, kept, strict=True):
        if is_kept:
            if dropped and result:
                result.append("")
            result += [*headings, line]
            headings = []
            dropped = False
        elif is_heading(line):
            headings.append(line)
        else:
            headings = []
            dropped = True
    return result


def first_characters(lines: list[str], most: int) -> list[str]:
    """Whole lines from the start, up to the one that reaches `most` Han characters."""
    total = 0
    for count, line in enumerate(lines, 1):
        total += len(han(line))
        if total >= most:
            return lines[:count]
    return lines
