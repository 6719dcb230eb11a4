"""The decoders against enumeration and pytorch-crf."""

from itertools import pairwise, product

import numpy as np
import pytest
from conftest import python

from pyseg import PysegError
from pyseg.decode import beam_search, log_partition, marginals, nbest, sliding_window, viterbi

DECODERS = [viterbi, log_partition, marginals, lambda *args, **options: nbest(*args, 2, **options)]
LENGTHS = [4, 1, 0, 5, 2]
both_back_ends = pytest.mark.parametrize("backend", ["numpy", "numba"])


def problem(rng, tags=3, forbidden=0.25, shape=(5, 5)):
    """Tag 0 is never forbidden, so there is always a path."""
    shapes = (*shape, tags), (tags, tags), (tags,), (tags,)
    emissions, transitions, start, end = arrays = [
        3 * rng.standard_normal(shape) for shape in shapes
    ]
    for array in arrays:
        array[..., 1:][rng.random(array[..., 1:].shape) < forbidden] = -np.inf
    return emissions, transitions, {"start": start, "end": end}


def enumerate_paths(emissions, transitions, start, end):
    """The possible paths and their scores, best first."""

    def score(y):
        edges = start[y[0]] + end[y[-1]] if y else 0.0
        return (
            edges
            + sum(emissions[t, k] for t, k in enumerate(y))
            + sum(transitions[p] for p in pairwise(y))
        )

    paths = sorted(product(range(len(start)), repeat=len(emissions)), key=score, reverse=True)
    paths = [path for path in paths if score(path) > -np.inf]
    return np.array(paths, int).reshape(len(paths), -1), np.array([score(path) for path in paths])


@both_back_ends
@pytest.mark.parametrize("seed", range(4))
def test_chains_against_enumeration(seed, backend):
    emissions, transitions, edges = problem(np.random.default_rng(seed))
    emissions[np.arange(5) >= np.c_[LENGTHS]] = np.nan  # padding changes nothing
    options = edges | {"lengths": LENGTHS, "backend": backend}
    (best, top), log_z, p = (decode(emissions, transitions, **options) for decode in DECODERS[:3])
    several, theirs = nbest(emissions, transitions, 7, **options)
    for b, length in enumerate(LENGTHS):
        paths, scores = enumerate_paths(emissions[b, :length], transitions, **edges)
        padded, n = np.pad(paths, ((0, 7), (0, 5 - length)), constant_values=-1), min(7, len(paths))
        np.testing.assert_array_equal(best[b], padded[0])
        np.testing.assert_array_equal(several[b], padded[:7])
        np.testing.assert_allclose(
            [top[b], *theirs[b]], [scores[0], *scores[:n], *[-np.inf] * (7 - n)]
        )
        assert log_z[b] == pytest.approx(np.logaddexp.reduce(scores))
        expected = np.einsum("p,ptk->tk", np.exp(scores - log_z[b]), np.eye(3)[paths])
        np.testing.assert_allclose(p[b], np.pad(expected, ((0, 5 - length), (0, 0))), atol=1e-12)


@pytest.mark.parametrize("tags", [1, 5, 14, 16, 17, 37])
def test_back_ends_agree_even_on_ties(tags, rng):
    emissions, transitions, edges = problem(rng, tags, shape=(3, 41))
    arrays, options = (
        (emissions.round().astype("f"), transitions.round()),
        edges | {"lengths": [41, 1, 23]},
    )
    for decode in DECODERS:
        ours, theirs = (
            decode(*arrays, **options, backend=backend) for backend in ("numba", "numpy")
        )
        for pair in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(*pair, atol=1e-10, equal_nan=False)
    for n, backend in product((1, 4), ("numpy", "numba")):
        first = nbest(*arrays, n, **options, backend=backend)[0][:, 0]
        np.testing.assert_array_equal(first, viterbi(*arrays, **options)[0])


@both_back_ends
def test_scores_far_apart_do_not_underflow(backend):
    emissions, stay = [[0, -2000], [-5000, 0]], [[0, -np.inf], [-np.inf, 0]]
    assert log_partition(emissions, stay, backend=backend) == pytest.approx(-2000)
    np.testing.assert_allclose(
        marginals(emissions, stay, backend=backend), [[0, 1], [0, 1]], atol=1e-12
    )


@both_back_ends
def test_a_position_where_every_tag_is_hugely_unlikely_favours_none(backend, rng):
    emissions, transitions = rng.normal(size=(6, 3)), rng.normal(size=(3, 3))
    emissions[2] = 0
    expected = marginals(emissions, transitions, backend=backend)
    emissions[2] = -1e30
    np.testing.assert_allclose(marginals(emissions, transitions, backend=backend), expected)


def test_chains_against_pytorch_crf(rng):
    torch, torchcrf = pytest.importorskip("torch"), pytest.importorskip("torchcrf")
    emissions, transitions, edges = problem(rng, 14, forbidden=0, shape=(3, 30))
    crf, lengths = torchcrf.CRF(14, batch_first=True).double(), [30, 7, 19]
    for parameter, value in zip(crf.parameters(), (*edges.values(), transitions), strict=True):
        parameter.data = torch.tensor(value)
    x, mask = (
        torch.tensor(emissions, requires_grad=True),
        torch.tensor(np.arange(30) < np.c_[lengths]),
    )
    (paths, scores), log_z, p = (
        f(emissions, transitions, **edges, lengths=lengths) for f in DECODERS[:3]
    )
    assert [path[path >= 0].tolist() for path in paths] == crf.decode(x, mask)
    log_p = crf(x, torch.tensor(paths.clip(0)), mask, reduction="none")
    np.testing.assert_allclose(scores - log_z, log_p.detach())
    log_p.sum().backward()
    np.testing.assert_allclose((paths[..., None] == np.arange(14)) - p, x.grad, atol=1e-9)


@both_back_ends
def test_one_sequence_has_no_batch_axis_and_sums_in_doubles(backend):
    emissions = np.float32([[2**24, 0], [1, 0], [0, 1]])
    path, score = viterbi(emissions, np.zeros((2, 2)), backend=backend)
    assert (path.tolist(), score) == ([0, 0, 1], 2**24 + 2)
    shapes = [
        f(emissions, [[0, 0], [0, 0]], backend=backend).shape for f in (log_partition, marginals)
    ]
    assert shapes == [(), (3, 2)]
    assert viterbi(np.zeros((0, 4, 2)), np.zeros((2, 2)), backend=backend)[0].shape == (0, 4)


@both_back_ends
@pytest.mark.parametrize("decode", DECODERS)
def test_an_impossible_sequence_is_named(decode, backend):
    alternate, even = [[-np.inf, 0], [0, -np.inf]], [0, -np.inf]
    with pytest.raises(PysegError, match="sequence 2 is impossible"):
        decode(
            np.zeros((3, 4, 2)), alternate, start=even, end=even, lengths=[3, 0, 4], backend=backend
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"emissions": np.zeros(3)}, r"\[B, T, K\] or \[T, K\].*not \(3,\)"),
        ({"emissions": [[[0, 0]], [[0, 0], [0, 0]]]}, "rectangular"),
        ({"emissions": np.full((2, 3, 2), np.nan)}, "NaN in emissions"),
        ({"transitions": np.zeros((2, 3))}, r"\(2, 2\), not \(2, 3\)"),
        ({"transitions": np.ones((2, 2), bool)}, "real numbers"),
        ({"start": [0, np.inf]}, r"\+inf in start"),
        ({"end": [0]}, r"end must have the shape \[K\]"),
        ({"lengths": [1, 4]}, "at most T = 3"),
        ({"lengths": [1, -1]}, "at least 0"),
        ({"lengths": [1]}, r"\(2,\), not \(1,\)"),
        ({"lengths": np.ones((2, 3), bool)}, "mask"),
        ({"n": 0}, "at least 1"),
        ({"backend": "jax"}, "unknown back end"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(PysegError, match=message):
        nbest(
            **{"emissions": np.zeros((2, 3, 2)), "transitions": np.zeros((2, 2)), "n": 1} | change
        )


def test_only_a_large_input_loads_numba():
    script = (
        "import sys, numpy as np; from pyseg.decode import viterbi\n"
        "for t in (9, 99_999):\n"
        "    viterbi(np.zeros((t, 5), 'f'), np.eye(5))\n"
        "    print('numba' in sys.modules, 'cupy' in sys.modules)"
    )
    assert python("-c", script).stdout.split() == [b"False", b"False", b"True", b"False"]


def chain_scorer(emissions, transitions):
    def scorer(beams):
        return (
            emissions[beams.sequences, beams.step, None]
            + (beams.step > 0) * transitions[beams.choices]
        )

    return scorer


@both_back_ends
def test_a_wide_beam_finds_the_n_best_under_a_length_penalty(rng, backend):
    emissions, transitions, _ = problem(rng, forbidden=0)
    sizes = np.array([1, 2, 4])
    found = beam_search(
        chain_scorer(emissions, transitions),
        LENGTHS,
        81,
        length_penalty=0.7,
        sizes=sizes,
        backend=backend,
    )
    for ours, exact in zip(
        found, nbest(emissions + 0.7 * sizes, transitions, 81, lengths=LENGTHS), strict=True
    ):
        np.testing.assert_allclose(ours, exact)


@both_back_ends
def test_merging_makes_a_narrow_beam_exact(rng, backend):
    emissions, transitions, _ = problem(rng, forbidden=0, shape=(4, 60))
    paths, _ = beam_search(
        chain_scorer(emissions, transitions), [60] * 4, 3, history=1, backend=backend
    )
    np.testing.assert_array_equal(paths[:, 0], viterbi(emissions, transitions)[0])


def test_a_scorer_keeps_its_state_by_following_parents(rng):
    table, state = rng.standard_normal((5, 99, 2)), np.zeros(5, int)

    def scorer(beams):
        nonlocal state  # each hypothesis's choices so far, as a binary number after a leading 1
        state = (2 * state[beams.parents] + np.abs(beams.choices)).ravel()
        return table[beams.sequences[:, None], state.reshape(beams.parents.shape)]

    def score(b, y):
        return sum(table[b, int("".join(map(str, (1, *y[:t]))), 2), k] for t, k in enumerate(y))

    for b, path in enumerate(beam_search(scorer, LENGTHS, 16)[0][:, 0]):
        assert tuple(path[path >= 0]) == max(
            product((0, 1), repeat=LENGTHS[b]), key=lambda y: score(b, y)
        )


@pytest.mark.parametrize(("penalty", "expected"), [(0, [0, -1, -1]), (2, [1, 1, 1])])
def test_a_positive_length_penalty_favours_longer_results(penalty, expected):
    paths, _ = beam_search(
        lambda _: np.tile([-1.5, -1], (1, 4, 1)), 3, 4, length_penalty=penalty, stop=0
    )
    assert paths[0, 0].tolist() == expected


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.zeros(2), "A, W, K"),
        (np.full((1, 2, 3), np.nan), "NaN"),
        (np.full((1, 2, 3), -np.inf), "impossible"),
    ],
)
def test_a_bad_scorer_is_named(result, message):
    with pytest.raises(PysegError, match=message):
        beam_search(lambda _: result, [2], 2)


@pytest.mark.parametrize(("keep", "starts"), [(1, [0, 2, 5, 9, 16]), (2, [0, 5, 9, 16])])
def test_the_sliding_window_goes_on_from_the_clauses_it_keeps(keep, starts):
    truth, seen = np.zeros(27, int), []
    truth[[1, 4, 15, 23, 26]] = 1, 2, 1, 2, 1

    def scorer(windows):
        seen.append(windows.starts[0])
        labels = truth[windows.indices()]
        labels[windows.lengths.cumsum()[~windows.closes] - 1] = 7  # taggers take a cut for an end
        return labels

    np.testing.assert_array_equal(sliding_window(scorer, [24, 0, 3], 8, keep), truth)
    assert seen == starts


def test_the_sliding_window_refuses_what_is_not_labels():
    assert sliding_window(lambda windows: np.zeros(1, bool), 3, size=1).tolist() == [0, 0, 0]
    for result, message in ((np.zeros(2, int), r"\(3,\), not \(2,\)"), (np.zeros(3), "integers")):
        with pytest.raises(PysegError, match=message):
            sliding_window(lambda _, result=result: result, 3)
