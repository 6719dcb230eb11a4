"""Choosing which columns of a table, or fields of its records, hold the text."""

from collections.abc import Mapping, Sequence

import regex

from ...errors import require

RUNNING_TEXT = 8  # Han characters in the average cell. Names and titles have fewer.
SAMPLE = 1000  # cells

_HAN = regex.compile(r"\p{Han}")


def han_count(text: str) -> int:
    return len(_HAN.findall(text))


def choose_columns(columns: Mapping[str, Sequence[str]], wanted: Sequence[str]) -> list[str]:
    """The `wanted` names, or else the only column that holds running text."""
    names = ", ".join(columns)
    for name in wanted:
        require(name in columns, f"there is no column {name}; give --column one of: {names}")
    if wanted:
        return list(wanted)

    means = {}
    for name, cells in columns.items():
        sample = [cell for cell in cells[:: 1 + len(cells) // SAMPLE] if cell]
        means[name] = sum(map(han_count, sample)) / max(len(sample), 1)
    found = [name for name, mean in means.items() if mean >= RUNNING_TEXT]
    found = found or [name for name, mean in means.items() if mean > 0]
    require(len(found) <= 1, f"several columns could be the text; give --column one of: {names}")
    return found
