"""Train the `large` recipe on a GPU within a given time, and export it for the wheel.

    python tools/train_large.py --corpus books/ --minutes 20 --out runs/large

After a stop, the same command goes on where it was. Other options are passed to `pyseg train`.
"""

import argparse
import sys
import time
import zlib
from pathlib import Path

from pyseg import PysegError, cli
from pyseg.backends import choose_precision
from pyseg.errors import explain
from pyseg.models import open_model
from pyseg.models.storage import save_model
from pyseg.train.checkpoint import CHECKPOINT
from pyseg.train.corpus import open_corpus
from pyseg.train.training import CACHE

ROOM = 39_000_000  # bytes of a 40 MB wheel that the code leaves
STEPS_SHARE, SETUP_MINUTES = 0.95, 0.5  # the rest is for checkpoints, compiling and the export


def train_and_export(args: argparse.Namespace, others: list[str]) -> int:
    started = time.monotonic()
    choose_precision(args.backend, "auto")
    command = ["train", "--backend", args.backend, "--out", args.out, "--corpus", *args.corpus]
    if (args.out / CHECKPOINT).exists():
        command += ["--resume"]
    else:
        open_corpus(
            args.corpus, args.encoding, args.out / CACHE
        )  # now, to know how much time is left
        left = STEPS_SHARE * (args.minutes - (time.monotonic() - started) / 60) - SETUP_MINUTES
        if not left > 0:
            raise PysegError(f"{args.minutes} minutes leave none for training; raise --minutes")
        command += ["--recipe", "large", "--encoding", args.encoding, "--minutes", left]
    if status := cli.main([*map(str, command), *others]):
        return status
    export = args.export or args.out / "export"
    save_model(open_model(args.out), export, compact=True)
    size = sum(len(zlib.compress(file.read_bytes())) for file in export.glob("model.*"))
    if size > ROOM:
        raise PysegError(
            f"{export} would take {size / 1e6:.1f} MB of a 40 MB wheel; train a smaller --width"
        )
    print(f"{export} takes {size / 1e6:.1f} MB in a wheel.", file=sys.stderr)
    return 0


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
    try:
        return train_and_export(*parser.parse_known_args(argv))
    except (PysegError, OSError) as error:
        print(explain(error), file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
