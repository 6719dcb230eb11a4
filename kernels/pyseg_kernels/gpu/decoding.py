"""Decoding works on scores that are back on the host, so Numba does it. It is imported on use."""

from .. import Array, backend
from ..interface import Chain


def viterbi(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array]:
    return backend("numba").viterbi(emissions, lengths, chain)


def nbest(emissions: Array, lengths: Array, chain: Chain, n: int) -> tuple[Array, Array]:
    return backend("numba").nbest(emissions, lengths, chain, n)


def log_partition(emissions: Array, lengths: Array, chain: Chain) -> Array:
    return backend("numba").log_partition(emissions, lengths, chain)


def forward_backward(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array, Array]:
    return backend("numba").forward_backward(emissions, lengths, chain)


def keep_best(candidates: Array, recent: Array, merge: bool) -> tuple[Array, Array, Array]:
    return backend("numba").keep_best(candidates, recent, merge)
