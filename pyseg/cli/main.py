"""Running a command, and turning its failure into one line and an exit status."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from .. import set_threads
from ..errors import PysegError, explain
from .parser import make_parser

# Shells report a signal as 128 plus its number.
INTERRUPTED = 130
BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stderr is None:
        # It was closed, as by `2>&-`. `print` would then put messages among the results.
        sys.stderr = open(os.devnull, "w", encoding="utf-8", errors="replace")  # noqa: SIM115
    # Python would spend 40 ms on collecting Numba's objects as it exits.
    atexit.register(gc.freeze)
    args = make_parser().parse_args(argv)
    if args.threads:
        set_threads(args.threads)
    try:
        return args.action(args)
    except BrokenPipeError:  # the reader has had enough, as under `| head`
        return BROKEN_PIPE
    except KeyboardInterrupt as stop:
        print(f"pyseg: {str(stop) or 'interrupted'}", file=sys.stderr)
        return INTERRUPTED
    except (PysegError, OSError) as error:
        print(explain(error), file=sys.stderr)
        return 1
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Python flushes standard output as it exits, and would report a failed write again."""
    if sys.stdout is None:
        return
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
