"""The parts of the results page. Whatever rests on an unfinished system shows as a dash."""

from collections.abc import Iterable, Sequence

from benchmarks.page import table

from .records import Score

MISSING = "–"
Published = tuple[float, float, float] | None  # precision, recall and F1
Finding = tuple[str, str, str]  # the claim, our difference in F1, and the verdict
BESIDE = ("system", "their P", "their R", "their F1", "our P", "our R", "our F1")


def _cells(values: Sequence[float | None] | None) -> list[str]:
    return [MISSING if value is None else f"{value:.2f}" for value in values or [None] * 3]


def figures(score: Score | None) -> list[str]:
    """Precision, recall and F1."""
    return _cells((score.precision, score.recall, score.f1) if score else None)


def f1(score: Score | None) -> str:
    return figures(score)[2]


def side_by_side(name: str, theirs: Published, ours: Score | None) -> list[str]:
    """A row under the heading BESIDE."""
    return [name, *_cells(theirs), *figures(ours)]


def beside(rows: Iterable[tuple[str, Published, Score | None]]) -> str:
    return table(BESIDE, (side_by_side(*row) for row in rows))


def speeds(rows: dict[str, Score | None]) -> str:
    cells = (
        [name, f1(score), f"{score.speed:,}" if score and score.speed else MISSING]
        for name, score in rows.items()
    )
    return table(("decoding", "F1", "characters a second"), cells)


def finding(
    claim: str, a: Score | None, b: Score | None, noise: float, within: float | None = None
) -> Finding:
    """The claim is that a beats b, or with `within`, that they differ by less than that.

    `noise` is the difference that chance could make. Two decodings of one model have none.
    """
    if not (a and b):
        return claim, MISSING, "not run"
    difference = a.f1 - b.f1
    margin = difference if within is None else within - abs(difference)
    if abs(margin) < noise:
        verdict = "not resolved at this scale"
    elif margin > 0:
        verdict = "holds"
    else:
        verdict = "does not hold"
    return claim, f"{difference:+.2f}", verdict


def findings(rows: Iterable[Finding]) -> str:
    return table(("their finding", "our difference in F1", "verdict"), rows)
