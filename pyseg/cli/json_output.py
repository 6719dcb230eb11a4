"""--format json. A text arrives in parts, and its JSON is written piece by piece as they come."""

import json
from collections.abc import Iterable, Iterator

from ..inference.punctuated import Punctuated

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def _array(groups: Iterable[list[str]]) -> Iterator[str]:
    """One JSON array, from groups of items that are JSON already."""
    yield "["
    separator = ""
    for items in groups:
        if items:
            yield separator + ", ".join(items)
            separator = ", "
    yield "]"


def gaps_json(parts: Iterable[Punctuated]) -> Iterator[str]:
    """One line: {"gaps", "pairs", "text"}. The gaps are most of it, so they are not held back."""
    texts: list[str] = []
    pairs: list[dict[str, object]] = []

    def gaps() -> Iterator[list[str]]:
        origin = 0  # where the part starts in the whole text
        for part in parts:
            sources = part.sources[part.open_rows]
            yield [
                f'{{"offset": {offset}, "mark": "{mark}", "probability": {probability!r}'
                + (f', "source": {_to_json(source)}}}' if source else "}")
                for (offset, mark, probability), source in zip(
                    part.gaps(origin), sources, strict=True
                )
            ]
            for sign in part.pairs(origin):
                pairs.append({name: value for name, value in sign._asdict().items() if value != ""})
            texts.append(part.document.text)
            origin += len(part.document.text)

    yield '{"gaps": '
    yield from _array(gaps())
    yield f', "pairs": {_to_json(pairs)}, "text": {_to_json("".join(texts))}}}\n'


def clauses_json(parts: Iterable[Punctuated]) -> Iterator[str]:
    """One line: the list of clauses."""
    yield from _array([_to_json(clause) for clause in part.clauses()] for part in parts)
    yield "\n"
