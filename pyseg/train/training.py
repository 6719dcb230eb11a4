"""`train`: from its arguments to a run, new or resumed."""

import math
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import filelock

from ..arrays import Array
from ..backends import choose_backend, choose_precision, using
from ..errors import PysegError, require
from ..models.model import Model
from ..models.storage import DESCRIPTION, WEIGHTS, from_description, read_json
from .checkpoint import CHECKPOINT, TrainingRun, load_checkpoint
from .corpus import Corpus, open_corpus
from .loop import LOG, Loop
from .planning import Changes, Plan, fit_to_corpus, plan, with_decoding

type AnyPath = str | os.PathLike[str]

SAMPLE = Path(__file__).with_name("sample.txt")
CACHE = "corpus-cache"
LOCK = ".lock"
FEWEST_STEPS = 200  # of a run whose length is not given
ADAPTING_EPOCHS = 3
FEWEST_ADAPTING_STEPS = 10  # fewer would end inside the warm-up, and more forget other texts
SKIPS_SHOWN = 20


def train(
    corpus: AnyPath | Sequence[AnyPath] = (),
    out: AnyPath | None = None,
    *,
    recipe: str | None = None,
    init: AnyPath | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    rate: float | None = None,
    batch_size: int | None = None,
    backend: str = "auto",
    precision: str = "auto",
    encoding: str = "auto",
    checkpoint_seconds: float = 120,
    **changes: Any,
) -> Path:
    """Train a model on the punctuated files or folders `corpus`, and return its folder, `out`.

    Each argument means what the option of `pyseg train` does. `changes` are those that change a
    recipe, such as `layers=2`. With no corpus, it trains a toy on a built-in sample.
    Progress goes to standard error. Ctrl-C saves a checkpoint, and raises KeyboardInterrupt.
    """
    paths = [Path(corpus)] if isinstance(corpus, str | os.PathLike) else list(map(Path, corpus))
    wanted = Changes(**changes)
    require(out or not (paths or resume), "the model needs a folder; add --out DIR")
    require(not (steps and minutes), "give --steps or --minutes, not both")
    require(not (resume and overwrite), "give --resume or --overwrite, not both")
    amounts = wanted.given("layers", "width", "classes", "combine_weight")
    amounts |= {"steps": steps, "minutes": minutes, "rate": rate, "batch_size": batch_size}
    for name, amount in amounts.items():
        require(amount is None or 0 < amount < math.inf, f"{name} must be above 0, not {amount}")
    backend = choose_backend(backend, worth_compiling=True)
    choose_precision(backend, precision)  # only to refuse one that the back end lacks
    folder = Path(out or tempfile.mkdtemp(prefix="pyseg-demo-"))

    if resume:
        run, model, text, state = _resume(folder, paths, wanted)
    else:
        if not overwrite:
            _refuse_earlier_run(folder)
        planned = plan(recipe or (None if paths or init else "toy"), init, wanted)
        text = _open_corpus(paths, encoding, folder)
        model = fit_to_corpus(planned, text, wanted.no_fold)
        run = TrainingRun(
            corpus=[str(path.resolve()) for path in paths],
            encoding=encoding,
            digest=text.digest,
            settings=planned.settings,
            seed=seed,
            steps=_default_steps(planned, text, batch_size or planned.settings.batch_size),
            minutes=None,
        )
        state = None

    if steps or minutes:
        run.steps = steps
        run.minutes = minutes
    if rate:
        embedding_rate = run.settings.embedding_rate * (rate / run.settings.learning_rate)
        run.settings = replace(run.settings, learning_rate=rate, embedding_rate=embedding_rate)
    if batch_size:
        run.settings = replace(run.settings, batch_size=batch_size)
    if precision != "auto":
        run.settings = replace(run.settings, int8=precision == "int8")

    if not run.corpus:
        _say(
            "This is a demonstration on a small built-in sample. "
            "For a useful model, give --corpus and --out."
        )
    with _only_run_in(folder), using(backend):
        if not resume:
            if not overwrite:  # another run may have come and gone while the corpus was read
                _refuse_earlier_run(folder)
            (folder / LOG).unlink(missing_ok=True)
        Loop(run, model, text, folder, backend, state).train(checkpoint_seconds)
    _say(f"The model is in {folder}. Try it: pyseg punctuate --model {folder} FILE")
    return folder


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _refuse_earlier_run(folder: Path) -> None:
    require(
        not any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS, CHECKPOINT, LOG)),
        f"{folder} holds a model already, or a file of one; choose another --out, "
        "or add --resume or --overwrite",
    )


@contextmanager
def _only_run_in(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when the process ends, however it does."""
    lock = filelock.FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PysegError(f"another run is training into {folder}; choose another --out") from None
    try:
        yield
    finally:
        lock.release()


def _with_edits(model: Model, folder: Path) -> Model:
    """A checkpoint's model, with the fields that the user may have edited in model.json."""
    path = folder / DESCRIPTION
    if not path.is_file():
        return model
    edited = from_description(read_json(path), path)
    return replace(
        model, threshold=edited.threshold, window=edited.window, decoding=edited.decoding
    )


def _open_corpus(paths: list[Path], encoding: str, folder: Path) -> Corpus:
    """Open it, and say what it holds and what was skipped."""
    corpus = open_corpus(paths or [SAMPLE], encoding if paths else "utf-8", folder / CACHE)
    for note in corpus.skipped[:SKIPS_SHOWN]:
        _say(f"skipped: {note}")
    if len(corpus.skipped) > SKIPS_SHOWN:
        log = folder / "skipped.log"
        log.write_text("\n".join(corpus.skipped) + "\n", encoding="utf-8", errors="replace")
        _say(f"skipped: {len(corpus.skipped) - SKIPS_SHOWN} more, all listed in {log}")
    paragraphs = corpus.paragraphs()
    _say(
        f"corpus: {paragraphs.size:,} characters in {len(paragraphs.lengths):,} paragraphs, "
        f"and {corpus.is_heading.sum():,} headings"
    )
    return corpus


def _default_steps(planned: Plan, corpus: Corpus, batch_size: int) -> int:
    """One epoch, or more on a small corpus."""
    epoch = corpus.paragraphs().size / batch_size
    fewest = FEWEST_STEPS
    if planned.initial:  # which would learn a small corpus by heart in so many steps
        fewest = min(fewest, max(FEWEST_ADAPTING_STEPS, math.ceil(ADAPTING_EPOCHS * epoch)))
    return max(fewest, int(epoch))


def _resume(
    folder: Path, paths: list[Path], changes: Changes
) -> tuple[TrainingRun, Model, Corpus, dict[str, Array]]:
    """The recipe, model and seed come from the checkpoint, so the first command can be repeated."""
    run, model, state = load_checkpoint(folder)
    stored = {"tags": model.tags, "marks": len(model.labels) - 1} | asdict(model.system)
    for name, value in changes.given("tags", "marks", "layers", "width", "classes").items():
        require(
            value == stored.get(name),
            f"--resume cannot change --{name}; leave it out, or start a new run",
        )
    model = with_decoding(_with_edits(model, folder), changes)
    if paths:  # it may have moved
        run.corpus = [str(path.resolve()) for path in paths]
    corpus = _open_corpus([Path(path) for path in run.corpus], run.encoding, folder)
    require(
        corpus.digest == run.digest,
        f"the corpus has changed since {folder} began; restore it, "
        f"or start a new run with --init {folder}",
    )
    return run, model, corpus, state
