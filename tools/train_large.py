"""Train the `large` recipe on a GPU within a given time, and export it for the wheel.

    python tools/train_large.py --corpus books/ --minutes 20 --out runs/large

After a stop, the same command goes on where it was. Other options are those of `pyseg train`.
"""

import argparse
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from pyseg import PysegError, set_threads
from pyseg.backends import choose_precision
from pyseg.cli.commands import train_keywords
from pyseg.cli.main import INTERRUPTED
from pyseg.cli.parser import make_parser
from pyseg.errors import explain
from pyseg.models import open_model
from pyseg.models.storage import save_model
from pyseg.train import train
from pyseg.train.checkpoint import CHECKPOINT
from pyseg.train.corpus import open_corpus
from pyseg.train.training import CACHE

ROOM = 39_000_000  # bytes of a 40 MB wheel that the code leaves
STEPS_SHARE = 0.95  # of the time; the rest is for checkpoints
SETUP_MINUTES = 0.5  # for compiling and the export


def train_in_time(args: argparse.Namespace, keywords: dict[str, Any]) -> None:
    started = time.monotonic()
    choose_precision(args.backend, "auto")  # so that a missing GPU is reported at once
    keywords |= {
        "corpus": args.corpus,
        "out": args.out,
        "backend": args.backend,
        "encoding": args.encoding,
    }
    if (args.out / CHECKPOINT).exists():
        keywords["resume"] = True
    else:
        # Read the corpus now, to know how much time that leaves.
        open_corpus(args.corpus, args.encoding, args.out / CACHE)
        spent = (time.monotonic() - started) / 60
        left = STEPS_SHARE * (args.minutes - spent) - SETUP_MINUTES
        if not left > 0:
            raise PysegError(f"{args.minutes} minutes leave none for training; raise --minutes")
        keywords["recipe"] = keywords["recipe"] or "large"
        keywords["minutes"] = left
    train(**keywords)


def export_model(args: argparse.Namespace) -> None:
    export = args.export or args.out / "export"
    save_model(open_model(args.out), export, compact=True)
    size = sum(len(zlib.compress(file.read_bytes())) for file in export.glob("model.*"))
    if size > ROOM:
        raise PysegError(
            f"{export} would take {size / 1e6:.1f} MB of a 40 MB wheel; train a smaller --width"
        )
    print(f"{export} takes {size / 1e6:.1f} MB in a wheel.", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--corpus", nargs="+", type=Path, required=True, metavar="PATH")
    parser.add_argument(
        "--minutes", type=float, required=True, metavar="M", help="for the whole run"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--export", type=Path, metavar="DIR", help="default: export, inside --out")
    parser.add_argument("--backend", default="cupy")
    parser.add_argument("--encoding", default="utf-8", metavar="E")
    args, others = parser.parse_known_args(argv)
    train_options = make_parser().parse_args(["train", *others])
    if train_options.threads:
        set_threads(train_options.threads)
    try:
        train_in_time(args, train_keywords(train_options))
        export_model(args)
    except KeyboardInterrupt:
        print("pyseg: interrupted; run the same command to go on", file=sys.stderr)
        return INTERRUPTED
    except (PysegError, OSError) as error:
        print(explain(error), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
