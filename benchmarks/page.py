"""docs/benchmarks.md: page.md, with the records' tables and plots in place of each {suite}."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pyseg.files import write_bytes

from .records import Record, read_all
from .timing import milliseconds

WORDS = Path(__file__).with_name("page.md")
# The same network on every back end: each case's name and its characters, on the CPU and on a GPU.
SHARED_WORK = {
    "inference": {"default int8 32x128": 4096, "inference default 256x128": 32768},
    "training": {"default": 8192, "training step default": 8192},
}
# What the page opens with: a suite and a case, what pyseg does in it, and what the peers do.
HEADLINES = (
    ("end-to-end", "command 400000 characters", "a book, with the shipped model", "BERT-base"),
    ("inference", "large int8 8x254", "the shipped network in int8, a batch", "the same"),
    ("inference", "large int8 1x19", "the shipped network in int8, a sentence", "the same"),
    ("inference", "bert-12x768 int8 8x128", "BERT-base in int8, a batch", "the same"),
    ("inference", "bert-12x768 int8 1x19", "BERT-base in int8, a sentence", "the same"),
    ("inference", "bert-4x256 int8 16x128", "a small BERT in int8, a batch", "the same"),
    ("inference", "bert-4x256 int8 1x19", "a small BERT in int8, a sentence", "the same"),
    ("training", "default", "a training step in int8", "bf16 or fp32"),
    ("training", "default-fp32", "a training step in fp32", "the same"),
)
NOT_RIVALS = ("numpy", "import-numba")  # pyseg's own reference, and a floor


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    rule = ["---"] * left + ["--:"] * (len(header) - left)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 1 else f"*{ratio:.2f}*"


def _headlines(records: Sequence[Record]) -> str:
    """A column for each machine, with the ratio to the fastest peer and that peer's name."""
    machines = sorted({record.hardware for record in records}, reverse=True)
    lines = []
    for suite, case, ours, theirs in HEADLINES:
        cells = dict.fromkeys(machines, "")
        for record in records:
            rows = [row for row in record.rows if (record.suite, row.case) == (suite, case)]
            if rivals := [row for row in rows if row.peer not in NOT_RIVALS]:
                fastest = min(rivals, key=lambda row: row.peer_seconds)
                cells[record.hardware] = f"{_ratio(fastest.ratio)}, {fastest.peer}"
        lines.append([ours, theirs, *cells.values()])
    return table(("pyseg runs", "the peers run", *machines), lines, left=2 + len(machines))


def _figures(record: Record) -> str:
    """A line for each case, and a column for each peer. An empty column is left out."""
    cases: dict[str, dict[str, str]] = {}
    for row in record.rows:
        cells = cases.setdefault(row.case, {"case": row.case, "ms": milliseconds(row.seconds)})
        cells["of peak"] = f"{row.share_of_peak:.0%}" if row.share_of_peak else ""
        cells["error"] = "" if row.error is None else f"{row.error:.0e}"
        cells[row.peer] = _ratio(row.ratio)
    names = dict.fromkeys(name for cells in cases.values() for name in cells)
    header = [name for name in names if any(cells.get(name) for cells in cases.values())]
    return table(header, ([cells.get(name, "") for name in header] for cells in cases.values()))


def _machines(records: Sequence[Record]) -> str:
    runs: dict[tuple[str, str, str], list[str]] = {}
    for record in records:
        runs.setdefault((record.hardware, record.date, record.software), []).append(record.suite)
    lines = ([*run, ", ".join(suites)] for run, suites in runs.items())
    return table(("hardware", "date", "software", "suites"), lines, left=4)


def _back_ends(records: Sequence[Record]) -> str:
    rates: dict[tuple[str, str], dict[str, str]] = {}
    for record in records:
        for row in record.rows:
            if characters := SHARED_WORK.get(record.suite, {}).get(row.case):
                times = {"numpy": row.peer_seconds} if row.peer == "numpy" else {}
                times["cupy" if row.case.startswith(record.suite) else "numba"] = row.seconds
                for backend, seconds in times.items():
                    rate = float(f"{characters / seconds:.3g}")
                    rates.setdefault((record.hardware, backend), {})[record.suite] = f"{rate:,.0f}"
    lines = ([*key, *(rate.get(suite, "") for suite in SHARED_WORK)] for key, rate in rates.items())
    return table(("hardware", "back end", *SHARED_WORK), lines, left=2)


def _suite(name: str, records: Sequence[Record]) -> Iterator[str]:
    if own := [record for record in records if record.suite == name]:
        yield f"![The ratios of the {name} suite](benchmarks/{name}.png)"
    for record in own:
        yield f"**{record.hardware}**\n\n{_figures(record)}"


def text(records: Sequence[Record]) -> str:
    summaries = {
        "headlines": _headlines(records),
        "machines": _machines(records),
        "back-ends": _back_ends(records),
    }
    return re.sub(
        r"(?m)^\{(.+)\}$",
        lambda slot: (
            summaries.get(slot[1]) or "\n\n".join(_suite(slot[1], records)) or "Not run yet."
        ),
        WORDS.read_text(encoding="utf-8"),
    )


def write_page(folder: Path) -> None:
    from .plots import plot  # only now, since nothing else needs Matplotlib

    records = read_all(folder)
    for suite in {record.suite for record in records}:
        plot([record for record in records if record.suite == suite], folder / f"{suite}.png")
    write_bytes(folder.with_suffix(".md"), text(records).encode())
