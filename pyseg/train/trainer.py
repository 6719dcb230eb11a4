"""One training step: gradients on every thread, then the optimisers."""

import math
from typing import SupportsFloat

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.sequences import split_evenly

from ..models.language import LanguageArchitecture
from ..models.model import Model
from ..nn import Parameter, Table
from .batches import Batch
from .objective import LanguageModelling, Objective, Tagging, Task
from .pretraining import Pretraining
from .recipes import Settings

SHARD_ROWS = 1024  # what one thread takes forward and back at a time
HEADS = (
    "tagger.head.",
    "tagger.crf.",
    "tagger.encoder.lstm.",
)  # what fine-tuning adds to an encoder


def task_for(ops: Backend, model: Model, settings: Settings) -> Task:
    if settings.pretrain:
        return Pretraining(ops, model)
    if isinstance(model.architecture, LanguageArchitecture):
        return LanguageModelling(ops, model)
    return Tagging(ops, model) if model.scheme else Objective(ops, model, settings)


class Trainer:
    """Each thread has a replica of the objective. They share the weights, and keep their own gradients.

    Embedding tables are updated by Adagrad, the blocks' matrices by Muon if the settings say so,
    and the rest by AdamW.
    """

    def __init__(self, ops: Backend, model: Model, settings: Settings, seed: int) -> None:
        """Start from the model's weights, and at random where it has none."""
        self.ops, self.settings, self.seed = ops, settings, seed
        self.shard_rows = ops.rows_at_a_time(SHARD_ROWS * model.architecture.batch_gain)
        self.replicas = [task_for(ops, model, settings) for _ in range(ops.workers())]
        self.objective = self.replicas[0]
        self.objective.initialize(np.random.default_rng(seed))
        for name, value in self.objective.tagger.weights().items():
            value[:] = model.weights.get(name, value)
        weights = {name: ops.to_device(value) for name, value in self.objective.weights().items()}
        for replica in self.replicas:
            replica.use_weights(weights)
            for parameter in replica.parameters().values():
                if not isinstance(parameter, Table):
                    parameter.grad = ops.to_device(parameter.grad)
            replica.tagger.encoder.use_int8(settings.int8)
        trees = [replica.parameters() for replica in self.replicas]
        self.copies = {name: [tree[name] for tree in trees] for name in trees[0]}
        self.moments = {
            name: self._new_moments(name, parameter) for name, parameter in trees[0].items()
        }

    def _new_moments(self, name: str, parameter: Parameter) -> dict[str, Array]:
        shape, moments = parameter.value.shape, ["mean", "square"]
        if isinstance(parameter, Table):
            shape, moments = shape[:1], ["square"]
        elif self.settings.muon and ".blocks." in name and name.endswith(".weight"):
            moments = ["mean"]
        return {moment: self.ops.to_device(np.zeros(shape, np.float32)) for moment in moments}

    def state(self) -> dict[str, Array]:
        """Every array that a step changes, by name. Writing into them restores a checkpoint."""
        moments = {
            f"{name}:{key}": value
            for name, own in self.moments.items()
            for key, value in own.items()
        }
        return self.objective.weights() | moments

    def step(self, batch: Batch, step: int, schedule: float) -> SupportsFloat:
        """Learn at `schedule` times the peak rates, and return the loss.

        One that is not finite changes nothing, except on a GPU, where the host would have to wait to see it.
        """
        threads = len(self.replicas)
        # Masking fades with the rates, but later, so that the run ends on text like the users'.
        batch = batch._replace(masked=self.settings.masked * math.sqrt(schedule))
        shares = split_evenly(batch.lengths, len(batch.ids), threads)
        weight = 1 / batch.characters

        def find_gradients(thread: int) -> float:
            share, rng = (
                batch.select(shares[thread]),
                np.random.default_rng([self.seed, step, thread]),
            )
            shards = split_evenly(share.lengths, self.shard_rows)
            return sum(self.replicas[thread](share.select(shard), weight, rng) for shard in shards)

        loss = sum(self.ops.parallel_map(find_gradients, range(len(shares))))
        if self.ops.asynchronous() or math.isfinite(loss):
            with self.ops.together():
                self.ops.parallel_map(
                    lambda name: self._update(name, step, schedule), list(self.copies)
                )
            for replica in self.replicas:
                replica.weights_changed()
        return self.ops.send_to_host(loss)

    def _update(self, name: str, step: int, schedule: float) -> None:
        copies, moments, settings = self.copies[name], self.moments[name], self.settings
        value, grad = copies[0].value, copies[0].grad
        if tables := [copy for copy in copies if isinstance(copy, Table)]:
            ids, grads = zip(*(pair for table in tables for pair in table.row_grads), strict=True)
            rate = schedule * settings.table_rate
            self.ops.adagrad_rows(value, ids, grads, moments["square"], rate)
            for table in tables:
                table.row_grads.clear()
            return
        for copy in copies[1:]:
            grad += copy.grad
            copy.grad.fill(0)
        rate, decay = (
            schedule * settings.rate,
            settings.weight_decay if name.endswith(".weight") else 0.0,
        )
        if name.startswith(HEADS):
            rate *= settings.head_gain
        if "square" in moments:
            self.ops.adamw(value, grad, moments["mean"], moments["square"], step + 1, rate, decay)
        else:
            self.ops.muon(value, grad, moments["mean"], rate, decay)
