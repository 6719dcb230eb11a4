"""What inference hands to a system, and what it asks of the system's decoder."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

import pyseg_kernels

from ...arrays import Array
from ...backends import choose_backend
from ...decode.windows import Windows
from ..model import Model


class Inputs(NamedTuple):
    """B windows of text laid end to end, each between its two frame ids."""

    ids: Array  # [N]
    windows: Windows  # whose lengths do not count the frames
    hints: Array | None  # [N, 9], see `text.hints`
    partner_breaks: Array | None  # [N], the partner's probability of a break


class Predictions(NamedTuple):
    """What a model makes of the gaps after N characters."""

    marks: Array  # [N], the likeliest mark if there is a break; never 0
    breaks: Array  # [N], the probability of a break
    chosen: Array  # [N], whether the model's own decoding breaks there
    probabilities: dict[str, Array]  # [N, K] for each of its outputs, if it predicts marks

    def settle(self, name: str, where: Array, answers: Array | int) -> None:
        """Make an output certain of `answers` [N] at these characters, if the model has it."""
        if name in self.probabilities and where.any():
            p = self.probabilities[name]
            p[where] = np.eye(p.shape[1])[np.broadcast_to(answers, len(p))[where].astype(int)]

    def put(self, places: Array, other: Predictions) -> None:
        """Overwrite the characters at these places."""
        self.marks[places] = other.marks
        self.breaks[places] = other.breaks
        self.chosen[places] = other.chosen
        for name, values in other.probabilities.items():
            if name not in self.probabilities:
                self.probabilities[name] = np.zeros((len(self.marks), values.shape[1]), np.float32)
            self.probabilities[name][places] = values


class Decoder(ABC):
    """Turns a network's outputs into breaks, in two stages.

    A long passage is read in several windows. `read` gives a row of numbers for each character
    of a window. `decide` gets those rows joined up into whole passages again.
    """

    def __init__(self, model: Model, backend: str, precision: str) -> None:
        self.model = model
        self.ops = pyseg_kernels.backend(backend)
        self.search_backend = choose_backend(backend, worth_compiling=True, on_cpu=True)
        self.network = model.frozen(self.ops, precision)

    @property
    def row_size(self) -> int:
        return self.model.output_size

    def read(self, inputs: Inputs) -> Array:
        """[N, row_size]: the logits, unless a decoder has a use for something else."""
        logits, _ = self.network(inputs.ids, inputs.windows.lengths + 2)
        return self.ops.to_host(logits)

    @abstractmethod
    def decide(self, rows: Array, passages: Windows) -> Predictions:
        """For passages whose rows lie end to end, without frames."""
