"""One training step: gradients on every thread, and then the optimisers."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np

from pyseg_kernels import Backend

from ..arrays import Array, split_evenly
from ..models.model import Model
from ..models.shared.loss import Batch
from ..models.shared.recipe import Settings
from ..nn import Parameter, Table
from .optimizers import Adagrad, AdamW, Muon, Optimizer

SHARD_ROWS = 1400  # characters that one thread takes forward and back at a time
AVERAGE_EVERY = 8  # steps between two updates of the averaged weights, which cost a pass over all


class Trainer:
    """Each thread has a replica of the loss, with shared weights and gradients of its own."""

    def __init__(self, ops: Backend, model: Model, settings: Settings, seed: int) -> None:
        """Start from the model's weights, and at random where it has none."""
        self.ops = ops
        self.settings = settings
        self.seed = seed
        self.shard_rows = ops.rows_at_a_time(SHARD_ROWS * model.system.batch_factor)
        self.replicas = [model.system.loss(ops, model, settings) for _ in range(ops.workers())]
        self.loss = self.replicas[0]

        self.loss.initialize(np.random.default_rng(seed))
        for name, value in self.loss.network.weights().items():
            value[:] = model.weights.get(name, value)
        weights = {name: ops.to_device(value) for name, value in self.loss.weights().items()}
        for replica in self.replicas:
            replica.use_weights(weights)
            replica.network.use_int8(settings.int8)
            for parameter in replica.parameters().values():
                if not isinstance(parameter, Table):  # whose gradient is a list of rows
                    parameter.grad = ops.to_device(parameter.grad)

        trees = [replica.parameters() for replica in self.replicas]
        self.optimizers = {
            name: self._optimizer([tree[name] for tree in trees]) for name in weights
        }
        self.averages: dict[str, Array] = {}
        if settings.average_steps:
            self.averages = {name: x.copy() for name, x in self.loss.network.weights().items()}

    def _optimizer(self, copies: Sequence[Parameter]) -> Optimizer:
        settings = self.settings
        network = self.loss.network
        parameter = copies[0]
        if isinstance(parameter, Table):
            return Adagrad(self.ops, copies, settings.embedding_rate, weight_decay=0.0)
        rate = settings.learning_rate
        if settings.muon and parameter in network.hidden_matrices():
            return Muon(self.ops, copies, rate, settings.weight_decay)
        if parameter in network.head_parameters():
            rate *= settings.head_rate_factor
        return AdamW(self.ops, copies, rate, settings.weight_decay)

    def model_weights(self) -> dict[str, Array]:
        """What has been learnt so far, on the host."""
        weights = self.averages or self.loss.network.weights()
        return {name: self.ops.to_host(value) for name, value in weights.items()}

    def state(self) -> dict[str, Array]:
        """Every array that a step changes, by name. Writing into them restores a checkpoint."""
        state = self.loss.weights()
        for name, optimizer in self.optimizers.items():
            for moment, value in optimizer.moments.items():
                state[f"{name}:{moment}"] = value
        for name, value in self.averages.items():
            state[f"network.{name}:average"] = value
        return state

    def step(self, batch: Batch, step: int, schedule: float) -> SupportsFloat:
        """Learn at `schedule` times the peak learning rates, and return the mean loss.

        A loss that is not finite changes no weight, except on a GPU, where the host would have
        to wait to see it.
        """
        ops = self.ops
        # Masking fades with the learning rates, so that the run ends on text like the users'.
        batch = batch._replace(mask_rate=self.settings.mask_rate * math.sqrt(schedule))
        shares = split_evenly(batch.lengths, len(batch.ids), len(self.replicas))
        weight = 1 / batch.characters

        def find_gradients(thread: int) -> float:
            share = batch.select(shares[thread])
            rng = np.random.default_rng([self.seed, step, thread])
            shards = split_evenly(share.lengths, self.shard_rows)
            return sum(self.replicas[thread](share.select(shard), weight, rng) for shard in shards)

        def update(optimizer: Optimizer) -> None:
            optimizer.update(step, schedule)

        loss = sum(ops.parallel_map(find_gradients, range(len(shares))))
        if ops.asynchronous() or math.isfinite(loss):
            with ops.batched_updates():
                ops.parallel_map(update, list(self.optimizers.values()))
            for replica in self.replicas:
                replica.weights_changed()
            if self.averages and step % AVERAGE_EVERY == 0:
                self._update_averages(step)
        return ops.send_to_host(loss)

    def _update_averages(self, step: int) -> None:
        """An exponential moving average (Polyak and Juditsky 1992).

        Early in a run it looks back only a fifth of the way, so that the start is soon forgotten.
        """
        horizon = min(self.settings.average_steps, step / 5)
        share = AVERAGE_EVERY / max(horizon, AVERAGE_EVERY)
        for name, value in self.loss.network.weights().items():
            self.averages[name] += share * (value - self.averages[name])
