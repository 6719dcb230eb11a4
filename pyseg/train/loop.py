"""The training loop: steps, progress and checkpoints."""

import json
import math
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
from tqdm import tqdm

import pyseg_kernels

from ..arrays import Array
from ..errors import PysegError, require
from ..inference.evaluate import confusion, scores
from ..inference.segmenter import Segmenter
from ..models.model import Model
from ..models.shared.loss import Batch
from ..models.storage import save_model
from .batches import Batches
from .checkpoint import CHECKPOINT, TrainingRun, save_checkpoint
from .corpus import Corpus
from .trainer import Trainer

LOG = "log.jsonl"
LOSS_SMOOTHING = 0.05  # the weight of the latest step in the loss that is shown
GPU_LAG = 2  # steps that stay queued on a GPU while the host reads an earlier one's loss
GPU_PREFETCH = 4  # batches that are made at the same time, to keep up with a GPU


@contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets an event, so that the step in hand can be saved."""
    stop = threading.Event()
    previous_handlers: dict[int, Any] = {}

    def ask_to_stop(*_: object) -> None:
        stop.set()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    if threading.current_thread() is threading.main_thread():  # no other may handle signals
        for number in (signal.SIGINT, signal.SIGTERM):
            previous_handlers[number] = signal.signal(number, ask_to_stop)
    try:
        yield stop
    finally:
        ask_to_stop()


def _prefetched(batches: Batches, first_step: int) -> Iterator[Batch]:
    """Each step's batch in turn, made ahead of time on other threads."""
    with ThreadPoolExecutor(GPU_PREFETCH) as pool:
        coming: deque[Future[Batch]] = deque()
        for step in count(first_step):
            coming.append(pool.submit(batches.__getitem__, step))
            if len(coming) > GPU_PREFETCH:
                yield coming.popleft().result()


class Loop:
    """Trains `model` on `corpus` from where `run` stands, and keeps the results in `folder`."""

    def __init__(
        self,
        run: TrainingRun,
        model: Model,
        corpus: Corpus,
        folder: Path,
        backend: str,
        state: dict[str, Array] | None,
    ) -> None:
        self.run = run
        self.model = model
        self.folder = folder
        self.backend = backend
        self.ops = pyseg_kernels.backend(backend)
        self.trainer = Trainer(self.ops, model, run.settings, run.seed)
        if state is not None:
            self._restore(state)

        training, held_out = corpus.split()
        self.held_out = held_out.text()
        batches = Batches(training, model, run.settings, run.seed)
        if self.ops.asynchronous():
            self.batches = _prefetched(batches, run.step)
        else:
            self.batches = (batches[step] for step in count(run.step))

        self.unread_losses: deque[SupportsFloat] = deque()
        self.figures: dict[str, float] = {}  # the loss and the held-out scores, for the log

    def train(self, checkpoint_seconds: float) -> None:
        run = self.run
        bar = tqdm(
            total=1.0,
            initial=min(run.progress, 1),
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=1 if sys.stderr.isatty() else 30,
        )
        with _deferred_signals() as stop, bar:
            self._save()
            saved_at = run.seconds
            while run.progress < 1 and not stop.is_set():
                self._step()
                is_last = run.progress >= 1 or stop.is_set()
                if is_last or run.seconds - saved_at >= checkpoint_seconds:
                    self._save()
                    saved_at = run.seconds
                bar.set_postfix_str(self._summary(), refresh=False)
                bar.update(min(run.progress, 1) - bar.n)
        if run.progress < 1:
            raise KeyboardInterrupt(
                f"stopped at step {run.step}; go on with --resume --out {self.folder}"
            )

    def _step(self) -> None:
        run = self.run
        started = time.perf_counter()
        batch = next(self.batches)
        schedule = run.settings.schedule(run.step, run.progress)
        self.unread_losses.append(self.trainer.step(batch, run.step, schedule))
        self._read_losses(leave=GPU_LAG if self.ops.asynchronous() else 0)
        run.step += 1
        run.characters += batch.characters
        run.seconds += time.perf_counter() - started

    def _read_losses(self, leave: int) -> None:
        while len(self.unread_losses) > leave:
            loss = float(self.unread_losses.popleft())
            if not math.isfinite(loss):
                raise self._diverged("the loss is")
            smoothed = self.figures.get("loss", loss)
            self.figures["loss"] = smoothed + LOSS_SMOOTHING * (loss - smoothed)

    def _diverged(self, what: str) -> PysegError:
        return PysegError(
            f"{what} not finite at step {self.run.step}; {self.folder} keeps the last good "
            "checkpoint; go on from it with --resume and a lower --rate"
        )

    def _restore(self, saved: dict[str, Array]) -> None:
        for name, value in self.trainer.state().items():
            require(
                name in saved and saved[name].shape == value.shape,
                f"{self.folder / CHECKPOINT} lacks {name} {value.shape}; start the run again",
            )
            value[:] = self.ops.to_device(saved[name])

    def _save(self) -> None:
        """Write the checkpoint and the model, score the model, and add a line to the log."""
        run = self.run
        self._read_losses(leave=0)
        state = {name: self.ops.to_host(value) for name, value in self.trainer.state().items()}
        if not all(np.isfinite(value).all() for value in state.values()):
            raise self._diverged("the weights are")
        model = replace(self.model, weights=self.trainer.model_weights())
        save_checkpoint(self.folder, run, model, state)
        save_model(model, self.folder)

        if self.held_out and run.step:
            segmenter = Segmenter(model, self.backend)
            score = scores(confusion(segmenter, [self.held_out], lines="paragraphs"))
            self.figures["break_f1"] = score["break"]["f1"]
            self.figures["mark_f1"] = score["mark"]["f1"]
        if "loss" in self.figures:
            line = {"step": run.step, "characters": run.characters, "seconds": run.seconds}
            rounded = {name: round(value, 4) for name, value in (line | self.figures).items()}
            with (self.folder / LOG).open("a", encoding="utf-8") as log:
                print(json.dumps(rounded), file=log)

    def _summary(self) -> str:
        run = self.run
        figures = self.figures
        parts = [f"step {run.step}"]
        if "loss" in figures:
            parts.append(f"loss {figures['loss']:.3f}")
        parts.append(f"{run.characters / run.seconds:,.0f} characters/s")
        if "break_f1" in figures:
            parts.append(
                f"held-out F1 {figures['break_f1']:.1f} breaks / {figures['mark_f1']:.1f} marks"
            )
        return ", ".join(parts)
