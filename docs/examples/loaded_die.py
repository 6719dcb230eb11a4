"""The CRF's decoders on a task that has nothing to do with text.

    python docs/examples/loaded_die.py

A dealer throws a die, and now and then swaps it for a loaded one or back. We see only the throws.
When was the loaded die in use? For a task of your own, replace the three tables of probabilities,
or take the emissions from any classifier's log probabilities.

Shapes: T throws, K = 2 tags.
"""

import numpy as np

from pyseg.decode import log_partition, marginals, nbest, viterbi
from pyseg_kernels import Array

FAIR, LOADED = range(2)
FIRST_DIE = np.array([0.5, 0.5])  # [K]
NEXT_DIE = np.array([[0.95, 0.05], [0.05, 0.95]])  # [K, K]: from, to
FACES = np.array([[1 / 6] * 6, [0.06] * 5 + [0.7]])  # [K, 6]: the loaded die favours a six
THROWS = 2000
SHOWN = 70


def play(rng: np.random.Generator) -> tuple[Array, Array]:
    """Which die was used [T], and the face that it showed [T], from 0 to 5."""
    dice = [rng.choice(2, p=FIRST_DIE)]
    while len(dice) < THROWS:
        dice.append(rng.choice(2, p=NEXT_DIE[dice[-1]]))
    faces = [rng.choice(6, p=FACES[die]) for die in dice]
    return np.array(dice), np.array(faces)


def picture(dice: Array) -> str:
    return "".join("#" if die == LOADED else "." for die in dice[:SHOWN])


def main() -> None:
    dice, faces = play(np.random.default_rng(0))

    # A path's score is a sum, so a product of probabilities goes in as their logarithms.
    emissions = np.log(FACES[:, faces].T)  # [T, K]
    transitions = np.log(NEXT_DIE)
    start = np.log(FIRST_DIE)

    path, score = viterbi(emissions, transitions, start=start, backend="numpy")
    probabilities = marginals(emissions, transitions, start=start, backend="numpy")  # [T, K]
    guesses = {
        "each alone": emissions.argmax(1),
        "viterbi": path,
        "marginals": probabilities.argmax(1),
    }
    print(f"{'throws':<12}{''.join(map(str, faces[:SHOWN] + 1))}")
    print(f"{'truth':<12}{picture(dice)}")
    for name, guess in guesses.items():
        print(f"{name:<12}{picture(guess)} {(guess == dice).mean():.0%} right")

    # The best path is still very unlikely to be right at every one of the throws.
    log_z = log_partition(emissions, transitions, start=start, backend="numpy")
    print(f"log P(the best path) = {score - log_z:.1f}")
    paths, scores = nbest(emissions, transitions, 3, start=start, backend="numpy")
    for other, other_score in zip(paths[1:], scores[1:], strict=True):
        differences = np.count_nonzero(other != path)
        print(f"a runner-up scores {score - other_score:.2f} less, and differs at {differences}")


if __name__ == "__main__":
    main()
