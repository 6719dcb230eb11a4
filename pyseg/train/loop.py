"""The training loop: steps, progress, checkpoints."""

import json
import math
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import SupportsFloat

import numpy as np
from tqdm import tqdm

import pyseg_kernels
from pyseg_kernels import Array

from ..errors import PysegError
from ..evaluate import confusion, scores
from ..models.model import Model
from ..models.storage import save_model
from ..segmenter import Segmenter
from .checkpoint import CHECKPOINT, Run, save_checkpoint
from .corpus import Corpus
from .resident import batches_for
from .trainer import Trainer

LOG = "log.jsonl"
LAG = 2  # steps that stay queued on a GPU while the host reads an earlier one's loss


@contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM only sets an event, the first time, so that the step in hand is saved."""
    asked = threading.Event()
    numbers = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    previous = {number: signal.getsignal(number) for number in numbers}

    def ask_to_stop(*_: object) -> None:
        asked.set()
        for number, handler in previous.items():
            signal.signal(number, handler)

    for number in numbers:
        signal.signal(number, ask_to_stop)
    try:
        yield asked
    finally:
        ask_to_stop()


class Loop:
    """Trains `model` on `corpus` from where `run` stands, and keeps the results in `folder`."""

    def __init__(
        self,
        run: Run,
        model: Model,
        corpus: Corpus,
        folder: Path,
        backend: str,
        state: dict[str, Array] | None,
    ) -> None:
        self.run, self.model, self.folder, self.backend = run, model, folder, backend
        self.ops = pyseg_kernels.backend(backend)
        self.trainer = Trainer(self.ops, model, run.settings, run.seed)
        paragraphs, self.held_out = corpus.hold_out()
        self.batches = batches_for(self.ops, corpus, paragraphs, model, run.settings, run.seed)
        self.unread: deque[SupportsFloat] = deque()  # losses
        self.figures: dict[str, float] = {}
        if state is not None:
            self._restore(state)

    def _restore(self, saved: dict[str, Array]) -> None:
        for name, value in self.trainer.state().items():
            if name not in saved or saved[name].shape != value.shape:
                raise PysegError(
                    f"{self.folder / CHECKPOINT} lacks {name} {value.shape}; start the run again"
                )
            value[:] = self.ops.to_device(saved[name])

    def train(self, checkpoint_seconds: float) -> None:
        run = self.run
        look = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        bar = tqdm(
            total=1.0,
            initial=min(run.progress, 1),
            bar_format=look,
            mininterval=1 if sys.stderr.isatty() else 30,
        )
        with _deferred_signals() as stop, bar:
            self._save()
            saved_at = run.seconds
            while run.progress < 1 and not stop.is_set():
                self._step()
                if (
                    run.seconds - saved_at >= checkpoint_seconds
                    or run.progress >= 1
                    or stop.is_set()
                ):
                    self._save()
                    saved_at = run.seconds
                bar.set_postfix_str(self._summary(), refresh=False)
                bar.update(min(run.progress, 1) - bar.n)
        if run.progress < 1:
            raise KeyboardInterrupt(
                f"stopped at step {run.step}; go on with --resume --out {self.folder}"
            )

    def _step(self) -> None:
        run, started = self.run, time.perf_counter()
        batch = self.batches[run.step]
        self.unread.append(
            self.trainer.step(batch, run.step, run.settings.schedule(run.step, run.progress))
        )
        self._read_losses(leave=LAG if self.ops.asynchronous() else 0)
        run.step += 1
        run.characters += batch.characters
        run.seconds += time.perf_counter() - started

    def _read_losses(self, leave: int) -> None:
        while len(self.unread) > leave:
            if not math.isfinite(loss := float(self.unread.popleft())):
                raise self._diverged("the loss is")
            self.figures["loss"] = 0.95 * self.figures.get("loss", loss) + 0.05 * loss

    def _diverged(self, what: str) -> PysegError:
        return PysegError(
            f"{what} not finite at step {self.run.step}; {self.folder} keeps the last good checkpoint; "
            "go on from it with --resume and a lower --rate"
        )

    def _save(self) -> None:
        self._read_losses(leave=0)
        run, state = (
            self.run,
            {name: self.ops.to_host(x) for name, x in self.trainer.state().items()},
        )
        if not all(np.isfinite(value).all() for value in state.values()):
            raise self._diverged("the weights are")
        weights = {
            name: state[f"tagger.{name}"] for name in self.trainer.objective.tagger.weights()
        }
        model = replace(self.model, weights=weights)
        save_checkpoint(self.folder, run, model, state)
        save_model(model, self.folder)
        if self.held_out and run.step:
            score = scores(confusion(Segmenter(model, self.backend), [self.held_out]))
            self.figures |= {"break_f1": score["break"]["f1"], "mark_f1": score["mark"]["f1"]}
        if "loss" in self.figures:
            line = {
                "step": run.step,
                "characters": run.characters,
                "seconds": run.seconds,
            } | self.figures
            with (self.folder / LOG).open("a", encoding="utf-8") as log:
                print(json.dumps({key: round(value, 4) for key, value in line.items()}), file=log)

    def _summary(self) -> str:
        run, figures = self.run, self.figures
        loss = f", loss {figures['loss']:.3f}" if "loss" in figures else ""
        summary = f"step {run.step}{loss}, {run.characters / run.seconds:,.0f} characters/s"
        if "break_f1" in figures:
            summary += (
                f", held-out F1 {figures['break_f1']:.1f} breaks / {figures['mark_f1']:.1f} marks"
            )
        return summary
