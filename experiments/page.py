"""The results page."""

from collections.abc import Iterator
from pathlib import Path

from pyseg.files import write_bytes

from . import noise, wang, yu
from .lab import Lab
from .markdown import MISSING, table


def _training(lab: Lab) -> Iterator[list[str]]:
    for name, system in lab.systems.items():
        given = [MISSING] * 3
        if run := lab.training(name):
            given = [run.hardware, f"{run.minutes:.3g}", f"{run.characters:,}"]
        yield [name, f"`{system.options}`", system.init or "", system.books, *given]


def write_page(lab: Lab, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    chance = noise.seed_noise(lab)
    parts = [
        "# The papers' experiments",
        f"`python -m experiments` writes this page from the scores in `{lab.records.path.name}`. "
        "[The systems](systems.md) describes each model, and how to run the experiments.",
        "Figures are percentages, for breaks unless they are said to be for marks, with int8 "
        "inference. P is precision and R is recall. The papers used other corpora and editions, "
        "and trained for far longer. The plan gives equal time to the systems that a finding "
        "compares, and the last table shows what each had. "
        f"A dash ({MISSING}) stands for what was not run, or not published.",
    ]
    if lab.split == "dev":
        parts.append("**Development texts only: table 6 is scored on its own training text.**")
    parts += yu.section(lab, chance, path.with_name(f"{path.stem}-time.png"))
    if "gru-lm" in lab.systems:
        parts += wang.section(lab, chance, path.with_name(f"{path.stem}-penalty.png"))
    parts += noise.section(lab)
    columns = ("system", "options", "starts from", "books", "hardware", "minutes", "characters")
    parts += ["## What each system was given", table(columns, _training(lab), left=5)]
    write_bytes(path, "\n\n".join(parts).encode() + b"\n")
