"""Time and memory as the text grows tenfold, to 30 million characters.

The network is the toy's, so that reading and writing are as large a share as they can be, and the
suite takes minutes. A network's own time and memory depend on a batch alone.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from pyseg.cli import main
from pyseg_kernels.threads import thread_count

from .formats import paragraphs
from .timing import Bench, Row

BOOK = 100_000  # characters


def _punctuate(model: Path, source: Path, out: Path) -> tuple[float, int]:
    """The seconds that the command takes, and its peak memory in bytes."""
    command = [sys.executable, "-m", "pyseg", "punctuate", str(source), "-o", str(out)]
    command += ["--model", str(model), "--backend", "numba", "--threads", str(thread_count())]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise AssertionError(f"punctuating {source} failed")
    unit = 1 if sys.platform == "darwin" else 1024  # bytes
    return time.perf_counter() - started, usage.ru_maxrss * unit


def run(bench: Bench) -> Iterator[Row]:
    book, books = paragraphs(BOOK), 1 if bench.quick else 30
    with tempfile.TemporaryDirectory() as folder:
        model, sources = Path(folder, "model"), Path(folder, "sources")
        main(["train", "--out", str(model)])
        for shape in ("library", "line"):
            if not bench.wants(case := f"{10 * books * BOOK:,} characters as a {shape}"):
                continue
            measured: list[tuple[float, int]] = []
            for count in (1, books, 10 * books):  # the first fills Numba's cache
                (source := sources / f"{shape}-{count}-{len(measured)}").mkdir(parents=True)
                for number in range(count):
                    with (source / f"{number * (shape == 'library')}.txt").open("ab") as file:
                        file.write(("\n" * (shape == "library")).join(book).encode())
                measured.append(_punctuate(model, source, source.with_suffix(".out")))
            _, (tenth, _), (seconds, memory) = measured
            title = f"{case}, in {memory / 1e6:.0f} MB"
            yield Row(title, "ten-tenths", "", seconds, 10 * tenth, 10 * tenth / seconds, None)
