"""The options of python -m experiments.corpus."""

import argparse
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from pyseg import PysegError
from pyseg.backends import BACKENDS

from .build import build
from .sources import CLASSICAL_MODERN, EVALUATION, PRESETS, Source


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m experiments.corpus",
        description="Build a corpus from your clones of public collections. Nothing is downloaded.",
    )
    add = parser.add_argument
    add("clones", type=Path, help="the folder that holds each clone as OWNER/NAME")
    add("out", type=Path, nargs="?", help="a new folder for the corpus")
    add("--preset", choices=PRESETS, default="small", help="default: %(default)s")
    add("--list", action="store_true", help="print the git commands for the clones that it lacks")
    add("--partial", action="store_true", help="do without the sources that are not cloned")
    add("--backend", choices=BACKENDS, default="auto", help="for the model that judges more/")
    return parser


def _missing(sources: Iterable[Source], clones: Path) -> list[Source]:
    return [source for source in sources if not (clones / source.repository).is_dir()]


def _clone_commands(sources: Iterable[Source], clones: Path) -> str:
    return "".join(f"{shlex.join(source.clone_command(clones))}\n" for source in sources)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    preset = PRESETS[args.preset]
    missing = _missing(preset.sources, args.clones)
    if args.list:
        print(_clone_commands(missing, args.clones), end="")
        return 0
    if not args.out:
        parser.error("name a new folder for the corpus, or give --list")

    needed = _missing([CLASSICAL_MODERN], args.clones) if args.partial else missing
    if needed:
        commands = _clone_commands(needed, args.clones)
        print(f"corpus: make these clones first:\n{commands}", end="", file=sys.stderr)
        return 1
    try:
        sizes = build(args.clones, args.out, preset, args.backend)
    except KeyboardInterrupt:
        print("corpus: interrupted; nothing was written", file=sys.stderr)
        return 130
    except (PysegError, OSError) as error:
        print(f"corpus: {error}", file=sys.stderr)
        return 1

    for path, size in sizes.items():
        print(f"{path:<20}{size:>12,} characters")
    for source in missing:
        print(f"Left out, for want of a clone: {source.repository}", file=sys.stderr)
    if lacking := _missing(EVALUATION, args.clones):
        print("For python -m experiments, build it again with these too:", file=sys.stderr)
        print(_clone_commands(lacking, args.clones), end="", file=sys.stderr)
    return 0
