"""What each character of a text is to a punctuator."""

import unicodedata

import numpy as np
import regex

from ..arrays import Array

CODE_POINTS = 0x110000

# A gap's label is an index into this. Label 0 is no mark.
MARKS = ("", "，", "。", "？", "！", "、", "：", "；")
FULL_STOP = MARKS.index("。")
LIST_COMMA = MARKS.index("、")
COLON = MARKS.index("：")
ENDS_SENTENCE = np.isin(MARKS, list("。？！"))  # by label
TITLE_DOT = "·"  # between a book and its chapter: 《漢書·藝文志》
SIGNS = "".join(MARKS) + "“‘「『”’」』《》" + TITLE_DOT  # all that pyseg may add
# By a mark's Unicode normal form, which its full-width, half-width and vertical forms share.
_LABELS = {unicodedata.normalize("NFKC", mark): label for label, mark in enumerate(MARKS) if mark}
_LABELS |= {".": FULL_STOP, "..": COLON}  # ".." is the normal form of ︰

LINE_ENDS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
# Han characters and strokes, and what editions print for one that is lost or outside Unicode.
HAN_PATTERN = r"[\p{Script=Han}\p{Co}□■○〓\u31c0-\u31e5\ufffd\U00020000-\U0003fffd]"
# A quicker test, for the inside of a character class. It leaves out only a few rare ones.
COMMON_HAN = r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003fffd"
# Han characters are part of a URL as its whole host, or as a whole part of its path or query.
# Straight after a Latin letter or a digit, as in www.a.org/index學而, they are text again.
_IN_URL = r"(?:(?!(?<=[A-Za-z0-9])\p{Han})[^\s，。？！、：；<>¶《「『“‘\p{Pe}\p{Pf}])"
URL = rf"(?:://|www\.)(?:[A-Za-z0-9.:@_-]+(?:[/?\#]{_IN_URL}*)?|{_IN_URL}+)"

# Every character has a kind. A mark's is its label, 1 to 7, and the others follow. The first
# pattern that matches a character decides.
HAN, ATTACHED, NEWLINE, PAUSE, WORD, OPENER, NEUTRAL = range(len(MARKS), len(MARKS) + 7)
_PATTERNS = (
    (NEWLINE, f"[{LINE_ENDS}]"),
    # Part of what comes before: accents, variation selectors, and closing brackets but not quotes.
    (ATTACHED, r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\u200d[\p{Pe}--[」』﹂﹄｣〞〟]]]"),
    (HAN, HAN_PATTERN),
    (OPENER, r"[\p{Ps}\p{Pi}\p{GCB=Prepend}<]"),  # part of what comes after
    (PAUSE, r"[…⋯—―─－·‧・～]"),
    (WORD, r"[\p{L}\p{N}+*/\\=@&%_|~^-]"),
    (NEUTRAL, r"."),
)
_KIND = regex.compile("|".join(f"({pattern})" for _, pattern in _PATTERNS), regex.VERSION1)
_URL = regex.compile(URL)

# An ideographic description spells a character that Unicode lacks: ⿰木目 is 木 beside 目.
# This is how many operands each of its operators takes.
_OPERANDS = {
    **dict.fromkeys("\u2ffe\u2fff", 1),
    **dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻\u2ffc\u2ffd\u31ef", 2),
    **dict.fromkeys("⿲⿳", 3),
}
_DESCRIPTION = regex.compile(f"[{''.join(_OPERANDS)}]")

_kinds = np.zeros(CODE_POINTS, np.uint8)  # by code point; 0 until a character is first met


def to_codes(text: str) -> Array:
    """The code point of each character."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def from_codes(codes: Array) -> str:
    return codes.astype("<u4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


def mark_label(character: str) -> int:
    """The label of a mark in its full-width, half-width or vertical form; 0 for anything else."""
    if character == "‥":  # an ellipsis, though it has the normal form of ︰
        return 0
    return _LABELS.get(unicodedata.normalize("NFKC", character), 0)


def _kind(character: str) -> int:
    match = _KIND.match(character)
    assert match and match.lastindex
    return mark_label(character) or _PATTERNS[match.lastindex - 1][0]


def _description_end(text: str, kinds: Array, start: int) -> int:
    """Where the description that begins at text[start] ends. An operand may be a description."""
    end = start
    wanted = 1  # operands still to come
    while wanted and end < len(text):
        if text[end] in _OPERANDS:
            wanted += _OPERANDS[text[end]] - 1  # it stands for one, and needs its own
        elif kinds[end] == HAN:
            wanted -= 1
        elif kinds[end] != ATTACHED:
            break
        end += 1
    return end


def classify(text: str, codes: Array) -> Array:
    """The kind of each character. A URL is all WORD, and a description like ⿰木目 is one HAN."""
    new_codes = codes[_kinds[codes] == 0]
    for code in set(new_codes.tolist()):
        _kinds[code] = _kind(chr(code))
    kinds = _kinds[codes]

    end = 0
    for operator in _DESCRIPTION.finditer(text):
        start = operator.start()
        if start >= end:  # or else it is inside the last description
            end = _description_end(text, kinds, start)
            kinds[start] = HAN
            kinds[start + 1 : end] = ATTACHED
    for url in _URL.finditer(text):
        kinds[url.start() : url.end()] = WORD
    return kinds
