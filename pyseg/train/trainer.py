"""One training step: gradients on every thread, then the optimisers."""

import math

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.threads import thread_count

from ..decode.windows import split_evenly
from ..models.language import LanguageArchitecture
from ..models.model import Model
from ..nn import Parameter, Table
from .batches import Batch
from .objective import LanguageModelling, Objective, Tagging, Task
from .pretraining import Pretraining
from .recipes import Settings

SHARD_ROWS = 1024  # what one thread takes forward and back at a time
HEADS = ("tagger.head.", "tagger.crf.", "tagger.encoder.lstm.")  # what fine-tuning adds to an encoder


def task_for(ops: Backend, model: Model, settings: Settings) -> Task:
    if settings.pretrain:
        return Pretraining(ops, model)
    if isinstance(model.architecture, LanguageArchitecture):
        return LanguageModelling(ops, model)
    return Tagging(ops, model) if model.scheme else Objective(ops, model, settings.side_weight)


class Trainer:
    """Each thread has a replica of the objective. They share the weights, and keep their own gradients.

    Embedding tables are updated by Adagrad, the blocks' matrices by Muon if the settings say so,
    and the rest by AdamW.
    """

    def __init__(self, ops: Backend, model: Model, settings: Settings, seed: int) -> None:
        """Start from the model's weights, and at random where it has none."""
        self.ops, self.settings, self.seed = ops, settings, seed
        self.shard_rows = SHARD_ROWS * model.architecture.batch_gain
        self.replicas = [task_for(ops, model, settings) for _ in range(thread_count())]
        self.objective = self.replicas[0]
        self.objective.initialize(np.random.default_rng(seed))
        for name, value in self.objective.tagger.weights().items():
            value[:] = model.weights.get(name, value)
        for replica in self.replicas:
            replica.use_weights(self.objective.weights())
            replica.tagger.encoder.use_int8(settings.int8)
        trees = [replica.parameters() for replica in self.replicas]
        self.copies = {name: [tree[name] for tree in trees] for name in trees[0]}
        self.moments = {name: self._new_moments(name, parameter) for name, parameter in trees[0].items()}

    def _new_moments(self, name: str, parameter: Parameter) -> dict[str, Array]:
        shape = parameter.value.shape
        if isinstance(parameter, Table):
            return {"square": np.zeros(shape[0], np.float32)}
        uses_muon = self.settings.muon and ".blocks." in name and name.endswith(".weight")
        return {
            moment: np.zeros(shape, np.float32) for moment in (("mean",) if uses_muon else ("mean", "square"))
        }

    def state(self) -> dict[str, Array]:
        """Every array that a step changes, by name. Writing into them restores a checkpoint."""
        moments = {f"{name}:{key}": value for name, own in self.moments.items() for key, value in own.items()}
        return self.objective.weights() | moments

    def step(self, batch: Batch, step: int, schedule: float) -> float:
        """Learn at `schedule` times the peak rates, and return the loss. One not finite changes nothing."""
        threads = len(self.replicas)
        shares = split_evenly(batch.lengths, len(batch.ids), threads)
        weight = 1 / np.count_nonzero(batch.labels[:, 0] >= 0)

        def find_gradients(thread: int) -> float:
            share, rng = batch.select(shares[thread]), np.random.default_rng([self.seed, step, thread])
            shards = split_evenly(share.lengths, self.shard_rows)
            return sum(self.replicas[thread](share.select(shard), float(weight), rng) for shard in shards)

        loss: float = sum(self.ops.parallel_map(find_gradients, range(len(shares))))
        if math.isfinite(loss):
            self.ops.parallel_map(lambda name: self._update(name, step, schedule), list(self.copies))
        return loss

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
        rate, decay = schedule * settings.rate, settings.weight_decay if name.endswith(".weight") else 0.0
        if name.startswith(HEADS):
            rate *= settings.head_gain
        if "square" in moments:
            self.ops.adamw(value, grad, moments["mean"], moments["square"], step + 1, rate, decay)
        else:
            self.ops.muon(value, grad, moments["mean"], rate, decay)
