"""The recurrent networks, and the language model's beam search, in PyTorch."""

from collections.abc import Callable, Mapping

import numpy as np
from torch import Tensor, nn

from pyseg.models.model import Model
from pyseg_kernels import Array

from .torch_peer import torch


class SlidesGRU(nn.Module):
    """Wang et al.'s equations, which nn.GRU does not compute. Both directions share each product."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        super().__init__()
        matrices = (
            np.array([weights[f"matrices.{i}.weight"] for i in (0, 2)]),
            np.array([weights[f"matrices.{i}.weight"] for i in (1, 3)]),
        )
        self.w, self.b, self.u_rz, self.u = (
            nn.Parameter(torch.tensor(value))
            for value in (weights["inputs.weight"], weights["inputs.bias"], *matrices)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        """[B, T, C] -> [B, T, 2H], and no last state."""
        width = self.u.shape[1]
        ahead, behind = nn.functional.linear(x.transpose(0, 1), self.w.T, self.b).chunk(2, 2)
        x_rz, x_g = torch.stack([ahead, behind.flip(0)], 1).split(2 * width, 3)  # [T, 2, B, ...]
        states = [x.new_zeros(2, len(x), width)]
        for rz, g in zip(x_rz.unbind(), x_g.unbind(), strict=True):
            h = states[-1]
            r, z = torch.baddbmm(rz, h, self.u_rz).sigmoid().chunk(2, 2)
            states.append(torch.lerp(torch.baddbmm(g, r * h, self.u).tanh(), h, z))
        ahead, behind = torch.stack(states[1:]).unbind(1)
        return torch.cat([ahead, behind.flip(0)], 2).transpose(0, 1), None


def built_in(cell: str, weights: Mapping[str, Array]) -> nn.Module:
    """nn.LSTM or nn.GRU, both ways, with the weights of one of our layers."""
    count = len(weights) // 2 - 1  # of matrices for each direction
    inputs, biases = np.split(weights["inputs.weight"], 2, 1), np.split(weights["inputs.bias"], 2)
    sizes = len(inputs[0]), len(weights["matrices.0.weight"])
    layer = getattr(nn, cell.upper())(*sizes, batch_first=True, bidirectional=True)
    for d, parameters in enumerate(layer.all_weights):
        u = np.hstack([weights[f"matrices.{count * d + i}.weight"] for i in range(count)])
        for parameter, value in zip(
            parameters, (inputs[d].T, u.T, biases[d], 0 * biases[d]), strict=True
        ):
            parameter.data.copy_(torch.tensor(value))
    return layer


def _multiplier(weight: Tensor, int8: bool) -> Callable[[Tensor], Tensor]:
    if not int8:
        return lambda x: x @ weight
    layer = nn.Linear(*weight.shape, bias=False)
    layer.weight.data.copy_(weight.T)
    return torch.ao.quantization.quantize_dynamic(nn.Sequential(layer))[0]


class TorchSearch:
    """pyseg's search on the same weights, with the same classes and merging, for B windows of one length.

    Each token's share of the gates is computed once, beforehand. With `int8`, the GRU's products are
    PyTorch's dynamically quantised ones.
    """

    def __init__(self, model: Model, int8: bool = False) -> None:
        self.decoding, self.characters = model.decoding, len(model.vocabulary.forms)
        self.w = w = {
            name.removeprefix("encoder."): torch.tensor(v) for name, v in model.weights.items()
        }
        self.gates = w["tokens.table"] @ w["gru.inputs.weight"] + w["gru.inputs.bias"]
        self.u_rz, self.u = (_multiplier(w[f"gru.matrices.{i}.weight"], int8) for i in (0, 1))
        classes, pad = range(len(w["classes.bias"])), nn.utils.rnn.pad_sequence
        self.members = pad([w[f"members.{c}.weight"].T for c in classes], True).mT.contiguous()
        self.member_bias = pad([w[f"members.{c}.bias"] for c in classes], True, -torch.inf)

    def _step(self, gates: Tensor, h: Tensor) -> Tensor:
        x_rz, x_g = gates.split(2 * h.shape[-1], -1)
        r, z = self.u_rz(h).add_(x_rz).sigmoid_().chunk(2, -1)
        return torch.lerp(self.u(r * h).add_(x_g).tanh_(), h, z)

    def _log_p(self, name: str, h: Tensor) -> Tensor:
        return nn.functional.linear(
            h, self.w[f"{name}.weight"].T, self.w[f"{name}.bias"]
        ).log_softmax(2)

    def _character(self, h: Tensor, ids: Tensor) -> Tensor:
        rows, size = torch.arange(len(ids)), self.members.shape[2]
        classes, members = ids // size, ids % size
        within = torch.baddbmm(
            self.member_bias[classes, None], h, self.members[classes]
        ).log_softmax(2)
        return self._log_p("classes", h)[rows, :, classes] + within[rows, :, members]

    @torch.inference_mode()
    def search(self, framed: Array) -> Array:
        """Framed ids [B, T + 2] -> the labels [B, T]."""
        ids, beam, labels = torch.from_numpy(framed), self.decoding.beam, len(self.w["head.bias"])
        rows, states = torch.arange(len(ids))[:, None], labels ** (self.decoding.history - 1)
        h = self._step(
            self.gates[ids[:, :1]], torch.zeros(len(ids), beam, len(self.w["head.weight"]))
        )
        scores, recent = (
            torch.full((len(ids), beam), -torch.inf),
            torch.zeros(len(ids), beam, dtype=int),
        )
        scores[:, 0], trail = 0, []
        for t in range(1, ids.shape[1] - 1):
            scores = scores + self._character(h, ids[:, t])
            h = self._step(self.gates[ids[:, t, None]], h)
            candidates = scores[:, :, None] + self._log_p("head", h)
            candidates[:, :, 1:] += self.decoding.length_penalty
            if t == ids.shape[1] - 2:
                candidates[:, :, 0] = -torch.inf
            rivals = candidates[:, None].where(
                (recent[:, :, None] == recent[:, None])[..., None], -torch.inf
            )
            scores, best = (
                candidates.where(candidates == rivals.amax(2), -torch.inf).flatten(1).topk(beam)
            )
            parents, choices = best // labels, best % labels
            h, recent = h[rows, parents], (recent[rows, parents] * labels + choices) % states
            marked = choices.nonzero(as_tuple=True)
            h[marked] = self._step(self.gates[self.characters - 1 + choices[marked]], h[marked])
            trail.append((parents, choices))
        place, path = torch.zeros_like(rows), []
        for parents, choices in reversed(trail):
            path.append(choices[rows, place])
            place = parents[rows, place]
        found = torch.cat(path[::-1], 1)
        found[:, -1] *= found[:, :-1].any(1)  # the rule for titles
        return found.numpy()
