"""The options of python -m experiments."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from pyseg import PysegError

from .lab import Lab
from .page import write_page
from .plan import PUBLISHED_BERT, SYSTEMS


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
    add(
        "corpus", type=Path, help="a folder with train/, dev/, test/, manifest.tsv and variants.tsv"
    )
    add(
        "--minutes",
        type=_minutes,
        default=20,
        metavar="M",
        help="for a system, and half for a variant",
    )
    add(
        "--budget",
        type=_budget,
        nargs="+",
        default=[],
        metavar="SYSTEM=M",
        help="other times for some",
    )
    add(
        "--only",
        choices=SYSTEMS,
        nargs="*",
        default=SYSTEMS,
        metavar="SYSTEM",
        help="train just these",
    )
    add("--split", choices=("dev", "test"), default="test", help="dev never reads test/")
    add("--bert", type=Path, metavar="DIR", help=f"a copy of google-bert/{PUBLISHED_BERT}")
    add(
        "--runs",
        type=Path,
        default=Path("runs/experiments"),
        metavar="DIR",
        help="default: %(default)s",
    )
    add(
        "--out",
        type=Path,
        default=Path("docs/results.md"),
        metavar="FILE",
        help="default: %(default)s",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    needed = [args.corpus / name for name in ("manifest.tsv", "variants.tsv", "dev", args.split)]
    for path in needed + ([args.bert] if args.bert else []):
        if not path.exists():
            parser.error(f"there is no {path}")
    minutes = {name: args.minutes * system.share for name, system in SYSTEMS.items()}
    minutes.update(args.budget)
    lab = Lab(args.corpus, args.runs, args.split, minutes, args.bert)
    try:
        for name in args.only:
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
