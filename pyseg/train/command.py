"""From the options of `pyseg train` to a run, new or resumed."""

import math
import sys
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from pyseg_kernels import Array

from ..backends import settle_precision, using
from ..errors import PysegError
from ..models.model import Model
from ..models.storage import DESCRIPTION, WEIGHTS
from .checkpoint import CHECKPOINT, Run, load_checkpoint
from .corpus import Corpus, open_corpus
from .loop import LOG, Loop
from .systems import fit_to_corpus, plan, with_decoding

SAMPLE = Path(__file__).with_name("sample.txt")
CACHE = "corpus-cache"
LEAST_STEPS = 200  # of a run whose length is not given; otherwise that is one pass over the corpus
ADAPTING_PASSES = 3
SKIPS_SHOWN = 20


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _open_corpus(paths: list[Path], encoding: str, out: Path) -> Corpus:
    corpus = open_corpus(paths or [SAMPLE], encoding if paths else "utf-8", out / CACHE)
    for note in corpus.skipped[:SKIPS_SHOWN]:
        _say(f"skipped: {note}")
    if len(corpus.skipped) > SKIPS_SHOWN:
        (out / "skipped.log").write_text(
            "\n".join(corpus.skipped) + "\n", encoding="utf-8", errors="replace"
        )
        _say(
            f"skipped: {len(corpus.skipped) - SKIPS_SHOWN} more, all listed in {out / 'skipped.log'}"
        )
    _say(f"corpus: {len(corpus.tokens):,} characters in {len(corpus.lengths):,} paragraphs")
    return corpus


def _start(args: Namespace, out: Path) -> tuple[Run, Model, Corpus]:
    if not args.overwrite and any(
        (out / name).exists() for name in (DESCRIPTION, WEIGHTS, CHECKPOINT)
    ):
        raise PysegError(
            f"{out} holds a model already; choose another --out, or add --resume or --overwrite"
        )
    model, settings, initial = plan(args)
    corpus = _open_corpus(args.corpus, args.encoding, out)
    model = fit_to_corpus(model, initial, corpus, args.no_fold)
    one_pass = len(corpus.tokens) / settings.characters
    # More passes over a small corpus would have a model that is trained already learn it by heart.
    least = min(LEAST_STEPS, math.ceil(ADAPTING_PASSES * one_pass)) if initial else LEAST_STEPS
    steps = max(least, int(one_pass))
    paths = [str(path.resolve()) for path in args.corpus]
    (out / LOG).unlink(missing_ok=True)
    return Run(paths, args.encoding, corpus.digest, settings, args.seed, steps, None), model, corpus


def _resume(args: Namespace, out: Path) -> tuple[Run, Model, Corpus, dict[str, Array]]:
    """The recipe, model and seed come from the checkpoint, so the first command may be repeated."""
    run, model, state = load_checkpoint(out)
    model = with_decoding(model, args)
    run.corpus = [str(path.resolve()) for path in args.corpus] or run.corpus
    corpus = _open_corpus([Path(path) for path in run.corpus], run.encoding, out)
    if corpus.digest != run.digest:
        raise PysegError(
            f"the corpus has changed since {out} began; restore it, or start a new run with --init {out}"
        )
    return run, model, corpus, state


def train(args: Namespace) -> None:
    if args.out is None and (args.corpus or args.resume):
        raise PysegError("the model needs a folder; add --out DIR")
    backend = "numba" if args.backend == "auto" else args.backend
    settle_precision(backend, args.precision)
    out = args.out or Path(tempfile.mkdtemp(prefix="pyseg-demo-"))
    run, model, corpus, state = _resume(args, out) if args.resume else (*_start(args, out), None)
    if not run.corpus:
        _say(
            "This is a demonstration on a small built-in sample. For a useful model, give --corpus and --out."
        )
    if args.steps or args.minutes:
        run.steps, run.minutes = args.steps, args.minutes
    if args.rate:
        table_rate = run.settings.table_rate * (args.rate / run.settings.rate)
        run.settings = replace(run.settings, rate=args.rate, table_rate=table_rate)
    if args.precision != "auto":
        run.settings = replace(run.settings, int8=args.precision == "int8")
    with using(backend):
        Loop(run, model, corpus, out, backend, state).train(args.checkpoint_seconds)
    _say(f"The model is in {out}. Try it: pyseg punctuate --model {out} FILE")
