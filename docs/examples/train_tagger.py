"""Train a small tagger to find breaks, with every step of the loop written out.

    python docs/examples/train_tagger.py                   on the built-in sample
    python docs/examples/train_tagger.py FILE --mixer gru  on punctuated text, a paragraph a line

Shapes: N characters in a batch, C channels. The two classes are "no break" and "a break".
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pyseg.nn import GRU, Backward, Convolution, Embedding, Layer, Linear, SelfAttention, Table
from pyseg.text.characters import CODE_POINTS
from pyseg.text.gaps import Gaps
from pyseg.text.vocabulary import Vocabulary
from pyseg.train.training import SAMPLE
from pyseg_kernels import Array
from pyseg_kernels import reference as ops

WIDTH = 32
BATCH = 16  # paragraphs
LONGEST = 64  # a paragraph is cut off after so many characters and marks
LEARNING_RATE = 0.01

# The layer that lets a character see the others. Each takes x [N, C] and lengths, and gives [N, C].
MIXERS: dict[str, Callable[[], Convolution | SelfAttention | GRU]] = {
    "alone": lambda: Convolution(ops, WIDTH, size=1),  # which sees no other character
    "convolution": lambda: Convolution(ops, WIDTH, size=5),
    "attention": lambda: SelfAttention(ops, WIDTH, heads=2),
    "rotary": lambda: SelfAttention(ops, WIDTH, heads=2, rotary_length=LONGEST),
    "forward-gru": lambda: GRU(ops, WIDTH, WIDTH, directions=1),
    "gru": lambda: GRU(ops, WIDTH, WIDTH // 2),
}


class Tagger(Layer):
    """A vector for each character, plus what the mixer gathers, and then two linear layers."""

    def __init__(self, vocabulary_size: int, mixer: str) -> None:
        self.embedding = Embedding(ops, vocabulary_size, WIDTH)
        self.mixer = MIXERS[mixer]()
        self.hidden = Linear(ops, WIDTH, WIDTH, gelu=True)
        self.head = Linear(ops, WIDTH, 2)

    def __call__(self, ids: Array, lengths: Array) -> tuple[Array, Backward]:
        x, embedding_backward = self.embedding(ids)  # [N] -> [N, C]
        mixed, mixer_backward = self.mixer(x, lengths)
        h, hidden_backward = self.hidden(x + mixed)
        logits, head_backward = self.head(h)  # [N, C] -> [N, 2]

        def backward(dlogits: Array) -> None:
            dh = head_backward(dlogits)
            dsum = hidden_backward(dh)
            dx = dsum + mixer_backward(dsum)  # x reaches the sum by two paths
            embedding_backward(dx)

        return logits, backward


def encode(paragraphs: list[str], vocabulary: Vocabulary) -> tuple[Array, Array, Array]:
    """The ids [N], the paragraphs' lengths, and whether a mark follows each character [N]."""
    gaps = Gaps("\n".join(paragraphs))
    ids = vocabulary.encode("".join(map(chr, gaps.codes)))
    return ids, gaps.lengths, (gaps.labels > 0).astype(np.int64)


def update(tagger: Tagger, moments: dict[str, Array], step: int) -> None:
    """One step of Adam, which moves each parameter against its gradient and then clears that."""
    for name, parameter in tagger.parameters().items():
        if isinstance(parameter, Table):  # which keeps the gradients of the rows that were used
            for rows, gradients in parameter.row_grads:
                np.add.at(parameter.grad, rows, gradients)
            parameter.row_grads.clear()
        mean, square = moments[name]
        ops.adamw(parameter.value, parameter.grad, mean, square, step, LEARNING_RATE, decay=0.0)
    tagger.weights_changed()


def f1(predicted: Array, gold: Array, lengths: Array) -> float:
    """Without each paragraph's last gap, which is a break that anyone could guess."""
    last = lengths.cumsum() - 1
    predicted = np.delete(predicted, last)
    gold = np.delete(gold, last)
    return 200 * (predicted & gold).sum() / (predicted.sum() + gold.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small tagger to find breaks.")
    parser.add_argument("file", type=Path, nargs="?", default=SAMPLE)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--mixer", choices=MIXERS, default="convolution")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    lines = [line[:LONGEST] for line in args.file.read_text(encoding="utf-8").split()]
    held_out = lines[::5]
    training = [line for number, line in enumerate(lines) if number % 5]
    counts = np.bincount(Gaps("\n".join(training)).codes, minlength=CODE_POINTS)
    vocabulary = Vocabulary.from_counts(counts, at_least=2)  # rarer characters share one id

    rng = np.random.default_rng(args.seed)
    tagger = Tagger(len(vocabulary.forms), args.mixer)
    tagger.initialize(rng)
    # Adam's running means of each gradient, and of its square.
    moments = {name: np.zeros((2, *value.shape)) for name, value in tagger.weights().items()}
    for step in range(1, args.steps + 1):
        batch = [training[number] for number in rng.integers(len(training), size=BATCH)]
        ids, lengths, breaks = encode(batch, vocabulary)
        logits, backward = tagger(ids, lengths)
        loss, dlogits = ops.cross_entropy(logits, breaks, weight=1 / len(ids))  # the mean
        backward(dlogits)
        update(tagger, moments, step)
        if step == 1 or step % 100 == 0:
            print(f"step {step}: loss {loss:.2f}")

    for name, paragraphs in (("training", training), ("held-out", held_out)):
        ids, lengths, breaks = encode(paragraphs, vocabulary)
        logits, _ = tagger(ids, lengths)
        learnt = f1(logits.argmax(1), breaks, lengths)
        always = f1(np.ones_like(breaks), breaks, lengths)
        print(f"{name} F1 {learnt:.0f}, against {always:.0f} for a break everywhere")


if __name__ == "__main__":
    main()
