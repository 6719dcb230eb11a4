"""How much of a difference between two models is chance."""

import math
from collections.abc import Iterator
from statistics import fmean, variance

from .lab import Lab
from .markdown import f1, table
from .plan import RESEEDED, TEXTS
from .records import Score

# Chance goes beyond so many one time in twenty, by Student's t. Two systems with three seeds each
# give it 4 degrees of freedom. The texts add few, since the same models are scored on them all.
STANDARD_ERRORS = 2.78


def _repeats(lab: Lab) -> dict[tuple[str, str], list[Score | None]]:
    """For each system and text, the score with each seed."""
    return {
        (name, gold): [lab.score(copy, gold, protocol="pieces") for copy in copies]
        for name, copies in RESEEDED.items()
        for gold in TEXTS
    }


def seed_noise(lab: Lab) -> float:
    """The least difference in F1 that counts. Until the seeds have been run, none does."""
    variances = [
        variance([score.f1 for score in scores if score])
        for scores in _repeats(lab).values()
        if all(scores)
    ]
    if not variances:
        return math.inf
    # A difference between two models has twice the variance of one.
    return STANDARD_ERRORS * math.sqrt(2 * fmean(variances))


def section(lab: Lab) -> Iterator[str]:
    noise = seed_noise(lab)
    yield "## The noise of the seeds"
    rows = [
        [name, f"`{gold.format(split=lab.split)}`", *map(f1, scores)]
        for (name, gold), scores in _repeats(lab).items()
    ]
    seeds = (f"seed {seed}" for seed in range(len(rows[0]) - 2))
    yield table(("system", "text", *seeds), rows, left=2)
    if math.isfinite(noise):
        yield (
            "By the mean of these variances, chance alone puts two models up to "
            f"**{noise:.2f}** apart, 19 times in 20 (Student's t, with 4 degrees of freedom). So a "
            "finding about two models is not resolved unless it is met or missed by more than "
            "that. Other systems, other texts and the marks are taken to be as noisy as these."
        )
