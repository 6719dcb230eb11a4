"""What each character of a text is to a punctuator."""

import unicodedata

import numpy as np
import regex

from pyseg_kernels import Array

CODE_POINTS = 0x110000

# A gap's label is an index into this. Label 0 is no mark.
MARKS = ("", "，", "。", "？", "！", "、", "：", "；")
FULL_STOP, LIST_COMMA, COLON = map(MARKS.index, "。、：")
ENDS_SENTENCE = np.isin(MARKS, list("。？！"))  # by label
SIGNS = "".join(MARKS) + "“‘「『”’」』《》"  # all that pyseg may add
_LABELS = {unicodedata.normalize("NFKC", mark): label for label, mark in enumerate(MARKS) if mark}
_LABELS |= {".": FULL_STOP, "..": COLON}  # ".." is the normal form of ︰

LINE_ENDS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
# Han characters and strokes, and what editions print for a character that is missing or outside Unicode.
HAN_PATTERN = r"[\p{Script=Han}\p{Co}□■○〓\u31c0-\u31e5\ufffd\U00020000-\U0003fffd]"
# Han characters belong to a URL in its path or query, or as its whole host, but not straight after a host.
_IN_URL = r"[^\s，。？！、：；<>¶\p{Pe}\p{Pf}]"
URL = rf"(?:://|www\.)(?:[A-Za-z0-9.:@_-]+(?:[/?\#]{_IN_URL}*)?|{_IN_URL}+)"

# Kinds. A mark's kind is its label, 1 to 7, and 0 stands for a character not yet looked up.
HAN, ATTACHED, NEWLINE, PAUSE, WORD, OPENER, NEUTRAL = range(len(MARKS), len(MARKS) + 7)
_PATTERNS = (
    (NEWLINE, f"[{LINE_ENDS}]"),
    # Part of what comes before: accents, variation selectors, and closing brackets other than quotes.
    (ATTACHED, r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\u200d[\p{Pe}--[」』﹂﹄｣〞〟]]]"),
    (HAN, HAN_PATTERN),
    (OPENER, r"[\p{Ps}\p{Pi}\p{GCB=Prepend}<]"),  # part of what comes after
    (PAUSE, r"[…⋯—―─－·‧・～]"),
    (WORD, r"[\p{L}\p{N}+*/\\=@&%_|~^-]"),
    (NEUTRAL, r"."),
)
_KIND = regex.compile("|".join(f"({pattern})" for _, pattern in _PATTERNS), regex.VERSION1)
_URL = regex.compile(URL)
_OPERANDS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻\u2ffc\u2ffd\u31ef", 2) | {
    "⿲": 3,
    "⿳": 3,
    "\u2ffe": 1,
    "\u2fff": 1,
}
_DESCRIPTION = regex.compile(f"[{''.join(_OPERANDS)}]")

_kinds = np.zeros(CODE_POINTS, np.uint8)  # by code point, filled in as characters are met


def to_codes(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def from_codes(codes: Array) -> str:
    return codes.astype("<u4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


def mark_label(character: str) -> int:
    """The label of a mark in its full-width, half-width or vertical form; 0 for anything else."""
    return 0 if character == "‥" else _LABELS.get(unicodedata.normalize("NFKC", character), 0)


def _kind(character: str) -> int:
    match = _KIND.match(character)
    assert match and match.lastindex
    return mark_label(character) or _PATTERNS[match.lastindex - 1][0]


def classify(text: str, codes: Array) -> Array:
    """The kind of each character. A URL is all WORD, and a description such as ⿰木目 is one HAN."""
    for code in set(codes[_kinds[codes] == 0].tolist()):
        _kinds[code] = _kind(chr(code))
    kinds = _kinds[codes]
    end = 0
    for operator in _DESCRIPTION.finditer(text):
        if operator.start() >= end:
            end, wanted = operator.start(), 1
            while (
                wanted
                and end < len(text)
                and (kinds[end] in (HAN, ATTACHED) or text[end] in _OPERANDS)
            ):
                wanted += 0 if kinds[end] == ATTACHED else _OPERANDS.get(text[end], 0) - 1
                end += 1
            kinds[operator.start() : end] = ATTACHED
            kinds[operator.start()] = HAN
    for url in _URL.finditer(text):
        kinds[url.start() : url.end()] = WORD
    return kinds
