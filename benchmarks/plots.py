"""A suite's ratios as a picture, with a panel for each machine."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .records import Record


def plot(records: Sequence[Record], path: Path) -> None:
    cases = [list(dict.fromkeys(row.case for row in record.rows)) for record in records]
    peers = list(dict.fromkeys(row.peer for record in records for row in record.rows))
    heights = [len(names) + 1 for names in cases]
    figure = Figure(
        figsize=(9, 0.16 * sum(heights) + 0.5 * len(records) + 0.7), layout="constrained"
    )
    panels = figure.subplots(len(records), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, record, names in zip(panels, records, cases, strict=True):
        for k, peer in enumerate(peers):
            rows = [row for row in record.rows if row.peer == peer]
            places = [row.ratio for row in rows], [names.index(row.case) for row in rows]
            axes.plot(
                *places,
                "osD^vP*X"[k % 8],
                color=f"C{k}",
                markersize=4,
                label=peer * (axes is panels[0]),
            )
        axes.set_xscale("log")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(names)), names, fontsize=7)
        axes.set_ylim(len(names), -1)
        axes.set_title(record.hardware, fontsize=9)
        axes.grid(alpha=0.25)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelbottom=True, labelsize=7)
    panels[-1].set_xlabel("the peer's time over pyseg's: left of the line, pyseg loses", fontsize=9)
    figure.legend(loc="outside upper center", ncols=len(peers), fontsize=8)
    figure.savefig(path, dpi=100)
