import argparse
import json
import sys
from dataclasses import asdict
from importlib import import_module

from threadpoolctl import threadpool_limits

import pyseg
from pyseg_kernels.threads import thread_count

from .timing import HEADER, Bench

SUITES = ("kernels", "inference", "training", "recurrent", "decoders", "end-to-end", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time pyseg beside its peers.")
    parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all of them")
    parser.add_argument("--quick", action="store_true", help="fewer cases and rounds, and no torch.compile")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    parser.add_argument(
        "--threads", type=int, default=thread_count(), metavar="N", help="for every contender"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose names contain this")
    args = parser.parse_args()
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    pyseg.set_threads(args.threads)
    threadpool_limits(args.threads, "blas")
    bench, rows = Bench(args.quick, args.only), []
    table = sys.stderr if args.json else sys.stdout
    print(HEADER, file=table)
    for suite in [args.suite] if args.suite else SUITES:
        for row in import_module(f"benchmarks.{suite.replace('-', '_')}").run(bench):
            print(row, file=table, flush=True)
            rows.append(asdict(row))
    if args.json:
        print(json.dumps(rows, indent=1))


main()
