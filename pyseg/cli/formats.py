"""What the commands write, from the parts of one text."""

import json
from collections.abc import Iterable, Iterator

from ..inference.punctuated import Punctuated


def _joined(lists: Iterable[list[str]]) -> Iterator[str]:
    """A JSON array, from runs of its items."""
    yield "["
    for number, items in enumerate(filter(None, lists)):
        yield ", " * (number > 0) + ", ".join(items)
    yield "]"


def gaps_json(parts: Iterable[Punctuated]) -> Iterator[str]:
    """One line: {"gaps", "pairs", "text"}. The gaps are most of it, so they are not held back."""
    texts: list[str] = []
    pairs: list[dict[str, object]] = []

    def gaps() -> Iterator[list[str]]:
        origin = 0
        for part in parts:
            yield [
                '{"offset": %d, "mark": "%s", "probability": %r}' % gap for gap in part.gaps(origin)
            ]  # noqa: UP031
            pairs.extend({"offset": offset, "sign": sign} for offset, sign in part.pairs(origin))
            texts.append(part.document.text)
            origin += len(part.document.text)

    yield '{"gaps": '
    yield from _joined(gaps())
    yield ", " + json.dumps({"pairs": pairs, "text": "".join(texts)}, ensure_ascii=False)[1:] + "\n"


def clauses_json(parts: Iterable[Punctuated]) -> Iterator[str]:
    """One line: the list of clauses."""
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    yield from _joined([quoted(clause) for clause in part.clauses()] for part in parts)
    yield "\n"
