"""The results page."""

import platform
from collections.abc import Iterator
from pathlib import Path

import llvmlite.binding

from pyseg.files import write_bytes
from pyseg_kernels.threads import thread_count

from . import wang, yu
from .lab import Lab
from .markdown import MISSING, f1, table
from .plan import SYSTEMS

TARGETS = (  # a recipe, its text, and its paper's F1
    ("crf", wang.YUEWEI, wang.CRF[2]),
    ("bigru", wang.YUEWEI, wang.BIGRU[2]),
    ("gru-lm", wang.YUEWEI, wang.CLM1[2]),
    ("bilstm-crf", yu.HISTORY, 82.62),
)


def _targets(lab: Lab) -> Iterator[list[str]]:
    for name, gold, theirs in TARGETS:
        ours = lab.score(name, gold)
        difference = f"{ours.f1 - theirs:+.2f}" if ours else MISSING
        yield [
            f"`{name}`",
            f"`{gold.format(split=lab.split)}`",
            f"{theirs:.2f}",
            f1(ours),
            difference,
        ]


def _training(lab: Lab) -> Iterator[list[str]]:
    for name, system in SYSTEMS.items():
        done = lab.progress(name)
        spent = [MISSING, MISSING]
        if done:
            spent = [f"{done['characters']:,.0f}", f"{done['seconds'] / 60:.1f}"]
        yield [name, f"`{system.options}`", system.init or "", system.books, *spent]


def write_page(lab: Lab, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    processor = f"{platform.machine()} ({llvmlite.binding.get_host_cpu_name()})"
    parts = [
        "# The papers' experiments",
        f"Written by `python -m experiments CORPUS --split {lab.split}`, on {thread_count()} "
        f"threads of {processor}, with int8 inference. [The systems](systems.md) describes each "
        "model.",
        "Figures are percentages, for breaks unless they are said to be for marks. Each rests on "
        "one seed, so a small difference may be chance. The papers used other corpora and "
        f"editions, and trained for far longer. A dash ({MISSING}) stands for what was not run, "
        "or not published.",
    ]
    if lab.split == "dev":
        parts.append("**Development texts only: table 6 is scored on its own training text.**")
    parts += [
        "## The recipes against their papers",
        table(("recipe", "text", "their F1", "our F1", "difference"), _targets(lab)),
        *yu.section(lab),
        *wang.section(lab, path.with_name(f"{path.stem}-penalty.png")),
        "## What each system was given",
        table(
            ("system", "options", "starts from", "books", "characters seen", "minutes"),
            _training(lab),
        ),
    ]
    write_bytes(path, "\n\n".join(parts).encode() + b"\n")
