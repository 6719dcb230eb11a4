"""The options of python -m experiments."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from pyseg import PysegError, set_threads

from .lab import Lab
from .page import write_page
from .plan import GPU_MINUTES, GPU_SYSTEMS, MINUTES, PUBLISHED_BERT, SYSTEMS
from .records import Records


def _minutes(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"minutes must be above 0, not {text}")
    return float(text)


def _budget(text: str) -> tuple[str, float]:
    name, _, minutes = text.partition("=")
    if name not in SYSTEMS or not minutes:
        raise argparse.ArgumentTypeError(
            f"must be SYSTEM=MINUTES, with one of {', '.join(SYSTEMS)}"
        )
    return name, _minutes(minutes)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m experiments",
        description="Run both papers' experiments. Run it again to resume.",
    )
    add = parser.add_argument
    add("corpus", type=Path, nargs="?", help="see docs/corpus.md; without it, just make the page")
    add("--minutes", type=_minutes, metavar="M", help=f"for most systems; default: {MINUTES}")
    add("--budget", type=_budget, nargs="+", default=[], metavar="SYSTEM=M", help="other times")
    add("--only", choices=SYSTEMS, nargs="*", metavar="SYSTEM", help="train just these")
    add("--backend", choices=("numba", "cupy"), default="numba", help="cupy has a shorter plan")
    add("--threads", type=int, metavar="N", help="default: every core")
    add("--split", choices=("dev", "test"), default="test", help="dev never reads test/")
    add("--bert", type=Path, metavar="DIR", help=f"a copy of google-bert/{PUBLISHED_BERT}")
    add("--runs", type=Path, metavar="DIR", help="default: runs/experiments")
    add("--out", type=Path, metavar="FILE", help="default: docs/results.md")
    return parser


def _check(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    needed = [args.bert] if args.bert else []
    if args.corpus:
        needed += [
            args.corpus / name for name in ("manifest.tsv", "variants.tsv", "dev", args.split)
        ]
    else:
        needed.append(args.out.with_suffix(".json"))
    for path in needed:
        if not path.exists():
            parser.error(f"there is no {path}")
    if args.only and not args.corpus:
        parser.error("training needs a corpus")
    if args.threads is not None and args.threads < 1:
        parser.error(f"--threads must be at least 1, not {args.threads}")
    if args.backend == "cupy":
        for name in set(args.only or ()) - set(GPU_SYSTEMS):
            parser.error(f"{name} is not in the GPU's plan")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    on_gpu = args.backend == "cupy"
    suffix = "-gpu" if on_gpu else ""  # its models and scores are kept apart
    args.runs = args.runs or Path(f"runs/experiments{suffix}")
    args.out = args.out or Path(f"docs/results{suffix}.md")
    _check(parser, args)
    if args.threads:
        set_threads(args.threads)

    systems = GPU_SYSTEMS if on_gpu else SYSTEMS
    unit = args.minutes or (GPU_MINUTES if on_gpu else MINUTES)
    minutes = {name: unit * system.share for name, system in systems.items()}
    minutes.update(args.budget)
    try:
        records = Records(args.out.with_suffix(".json"))
        lab = Lab(systems, minutes, args.corpus, args.runs, records, args.split, args.bert)
        if args.corpus:
            for name in systems if args.only is None else args.only:
                lab.train(name)
        write_page(lab, args.out)
    except KeyboardInterrupt:
        print("experiments: interrupted; run the same command to go on", file=sys.stderr)
        return 130
    except (PysegError, OSError) as error:
        print(f"experiments: {error}", file=sys.stderr)
        return 1
    print(f"The results are in {args.out}.", file=sys.stderr)
    return 0
