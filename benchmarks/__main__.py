import argparse
import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

import pyseg
from pyseg.backends import choose_precision
from pyseg_kernels.threads import thread_count

from . import records
from .page import write_page
from .peak import processor
from .timing import HEADER, Bench, Row, installed

SUITES = (
    "inference",
    "training",
    "end-to-end",
    "scale",
    "decoders",
    "recurrent",
    "kernels",
    "ladders",
)
GPU_SUITES = ("kernels", "training", "inference")


def _options(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time pyseg beside its peers."
    )
    parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all of them")
    parser.add_argument(
        "--quick", action="store_true", help="fewer cases and rounds, and no torch.compile"
    )
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    parser.add_argument(
        "--threads", type=int, default=thread_count(), metavar="N", help="for every contender"
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run the cases whose names contain this"
    )
    parser.add_argument(
        "--backend", choices=("numba", "cupy"), default="numba", help="cupy is checked first"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write the table here too, row by row"
    )
    parser.add_argument(
        "--page", action="store_true", help="keep the figures, and remake docs/benchmarks.md"
    )
    args = parser.parse_args(argv)
    if args.page and (args.quick or args.only):
        parser.error("--page keeps whole suites; leave out --quick and --only")
    if args.page and not installed("matplotlib"):
        parser.error("--page needs Matplotlib")
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    if args.backend == "cupy" and args.suite not in (None, *GPU_SUITES):
        parser.error(f"--backend cupy has the suites {', '.join(GPU_SUITES)}")
    return args


def _start_gpu() -> str:
    """What the figures will be of."""
    try:
        choose_precision("cupy", "auto")
    except pyseg.PysegError as error:
        sys.exit(f"pyseg: {error}")
    from .gpu import report

    report.check_everything()
    return report.hardware()


def main(argv: list[str] | None = None) -> None:
    args = _options(argv)
    pyseg.set_threads(args.threads)
    threadpool_limits(args.threads, "blas")
    bench, lines = Bench(args.quick, args.only), []
    rows: list[Row] = []

    def show(line: str) -> None:
        print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
        lines.append(line)
        if args.out:
            args.out.write_text("\n".join(lines) + "\n", encoding="utf-8")

    on_gpu = args.backend == "cupy"
    hardware = _start_gpu() if on_gpu else processor()
    show(f"{hardware}; {records.software()}\n\n{HEADER}")
    package, suites = ("benchmarks.gpu", GPU_SUITES) if on_gpu else ("benchmarks", SUITES)
    for suite in [args.suite] if args.suite else suites:
        first = len(rows)
        for row in import_module(f"{package}.{suite.replace('-', '_')}").run(bench):
            show(str(row))
            rows.append(row)
        if args.page:
            records.store(records.FOLDER, records.of_today(hardware, suite, rows[first:]))
    if args.page:
        write_page(records.FOLDER)
    if args.json:
        print(json.dumps(list(map(asdict, rows)), indent=1))


if __name__ == "__main__":
    main()
