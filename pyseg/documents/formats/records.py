"""JSON Lines, and JSON. A field is named by its keys, as in `text` or `meta.title`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import regex

from ...errors import PysegError
from ..lines import Line, LineBuilder, Span
from .columns import choose_columns

_TOKEN = regex.compile(r'"(?P<string>(?:[^"\\]++|\\.)*+)"(?P<colon>\s*:)?|[{}]')
# A run of \uXXXX that are one character each, a surrogate pair, or a short escape.
_ESCAPES = regex.compile(
    r"(?P<end>(?:\\r)?\\n)|(?:\\u(?![dD][89a-fA-F])\w{4})+|\\u[dD][89abAB]\w\w\\u\w{4}|\\u\w{4}|\\."
)
_SPACE = regex.compile(r"[\s\ufeff]*")


def _check(text: str) -> None:
    """It must be one JSON value after another."""
    decoder = json.JSONDecoder(strict=False)
    done = 0
    try:
        while (space := _SPACE.match(text, done)) and space.end() < len(text):
            _, done = decoder.raw_decode(text, space.end())
    except (ValueError, RecursionError) as error:
        raise PysegError(f"the JSON is not well formed ({error}); mend it there") from None


def _decoded(escaped: str) -> str:
    return json.loads(f'"{escaped}"', strict=False)


def _strings(text: str) -> Iterator[tuple[str, Span]]:
    """Each string that is a value, with the name of its field."""
    keys: list[str] = []  # the latest of each open object
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            keys.append("")
        elif token[0] == "}":
            keys.pop()
        elif token["colon"]:
            keys[-1] = _decoded(token["string"])
        else:
            yield ".".join(keys), token.span("string")


def find_lines(text: str, wanted: Sequence[str]) -> list[Line]:
    _check(text)
    strings = list(_strings(text))
    if not strings:
        return []
    columns = defaultdict(list)
    for name, (start, stop) in strings:
        columns[name].append(_decoded(text[start:stop]))
    chosen = choose_columns(columns, wanted)

    builder = LineBuilder(text)
    for name, (start, stop) in strings:
        if name not in chosen:
            continue
        for escapes in _ESCAPES.finditer(text, start, stop):
            builder.add_text(start, escapes.start())
            start = escapes.end()
            if escapes["end"]:
                builder.end_line_or_blank()
            else:
                builder.add_character(*escapes.span(), _decoded(escapes[0]))
        builder.add_text(start, stop)
        builder.end_block()
    return builder.finish()
