"""The parts of the results page. Whatever rests on an unfinished system shows as a dash."""

from collections.abc import Iterable

from benchmarks.page import table

from .lab import Score

MISSING = "–"
Published = tuple[float, float, float] | None  # precision, recall and F1
Finding = tuple[str, str, str]  # the claim, our difference in F1, and the verdict
BESIDE = ("system", "their P", "their R", "their F1", "our P", "our R", "our F1")


def figures(score: Score | Published) -> list[str]:
    return [f"{figure:.2f}" for figure in score[:3]] if score else [MISSING] * 3


def f1(score: Score | None) -> str:
    return figures(score)[2]


def beside(rows: Iterable[tuple[str, Published, Score | None]]) -> str:
    return table(BESIDE, ([name, *figures(theirs), *figures(ours)] for name, theirs, ours in rows))


def speeds(rows: dict[str, Score | None]) -> str:
    cells = (
        [name, f1(score), f"{score.speed:,.0f}" if score else MISSING]
        for name, score in rows.items()
    )
    return table(("decoding", "F1", "characters a second"), cells)


def finding(claim: str, a: Score | None, b: Score | None, within: float | None = None) -> Finding:
    """The claim is that a beats b, or with `within`, that they differ by less than that."""
    if not (a and b):
        return claim, MISSING, "not run"
    holds = a.f1 > b.f1 if within is None else abs(a.f1 - b.f1) < within
    return claim, f"{a.f1 - b.f1:+.2f}", "holds" if holds else "does not hold"


def findings(rows: Iterable[Finding]) -> str:
    return table(("their finding", "our difference in F1", "at this scale"), rows)
