"""Draw the guide's pictures from real models: python tools/draw_guide.py CRF_MODEL LANGUAGE_MODEL

It needs Matplotlib, and the font Noto Serif CJK.
"""

import sys
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import pyseg
from pyseg.decode import Beams, beam_search, marginals, viterbi
from pyseg.models import open_model
from pyseg.models.gru_lm import InsertionScorer
from pyseg.models.model import Model
from pyseg.text.characters import to_codes
from pyseg_kernels import Array, reference
from pyseg_kernels.reference.softmax import softmax

FOLDER = Path(__file__).parents[1] / "docs" / "guide"
TEXT = "學而時習之不亦說乎有朋自遠方來不亦樂乎"
LENGTHS, WHOLE = np.array([len(TEXT)]), np.array([True])
BLOCK, BEAM = 5, 4


def framed(model: Model) -> Array:
    return model.vocabulary.frame(to_codes(TEXT), LENGTHS, WHOLE, WHOLE)[0]


def draw_attention() -> Figure:
    model, seen = open_model("default"), []
    network = model.frozen(reference, "fp32")
    network.encoder.blocks[BLOCK].attention.attend = lambda *x: (
        seen.append(x[0]) or reference.attention(*x)
    )
    network(framed(model), LENGTHS + 2)
    q, k, _ = seen[0].transpose(1, 2, 0, 3)
    figure, names = Figure(figsize=(12, 3.4), layout="constrained"), ["〈", *TEXT, "〉"]
    for head, (axes, p) in enumerate(
        zip(figure.subplots(1, len(q)), softmax(q @ k.mT / q.shape[2] ** 0.5), strict=True)
    ):
        axes.imshow(p, cmap="Blues", vmin=0, vmax=0.6)
        axes.set_title(f"head {head}", fontsize=10)
        axes.set_xticks(range(len(names)), names, fontsize=8)
        axes.set_yticks(range(len(names)), names, fontsize=8)
    return figure


def draw_trellis(folder: str) -> Figure:
    segmenter = pyseg.load(folder)
    model, scheme = segmenter.model, segmenter.model.scheme
    chain = (
        segmenter.logits([framed(model)])[0, 1:-1],
        np.where(scheme.allowed, model.weights["crf.transitions"], -np.inf),
    )
    edges = {
        "start": np.where(scheme.opens, 0, -np.inf),
        "end": np.where(scheme.closes, 0, -np.inf),
    }
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes, p = figure.subplots(), marginals(*chain, **edges)
    for t in range(len(TEXT) - 1):
        for before, after in np.argwhere(scheme.allowed):
            axes.plot([t, t + 1], [before, after], color="0.88", linewidth=0.6, zorder=0)
    axes.plot(viterbi(*chain, **edges)[0], color="C3", zorder=1)
    dots = axes.scatter(
        *np.indices(p.shape), c=p, s=130, cmap="Blues", vmin=0, vmax=1, edgecolors="0.6"
    )
    figure.colorbar(dots, label="marginal", pad=0.01)
    axes.set_xticks(range(len(TEXT)), TEXT)
    axes.set_yticks(range(len(scheme.tags)), scheme.tags)
    axes.invert_yaxis()
    return figure


def draw_beam(folder: str) -> Figure:
    model, trail = open_model(folder), []
    ids = framed(model)
    bonuses = np.zeros((len(ids), len(model.labels)))
    scorer = InsertionScorer(model.frozen(reference, "fp32"), ids, LENGTHS, bonuses)

    def recorded(beams: Beams) -> Array:
        trail.append(beams)
        return scorer(beams)

    best = beam_search(
        recorded, LENGTHS, BEAM, length_penalty=model.decoding.length_penalty, sizes=[1, 2]
    )[0][0, 0]
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes, paths = figure.subplots(), [[]] * BEAM
    for t, beams in enumerate(trail[1:]):
        paths = [
            [*paths[parent], choice]
            for parent, choice in zip(beams.parents[0], beams.choices[0], strict=True)
        ]
        for w in np.flatnonzero(beams.scores[0] > -np.inf):
            colour = "C3" if paths[w] == best[: t + 1].tolist() else "0.6"
            axes.plot([t - 1, t], [beams.parents[0, w], w], color=colour, zorder=0)
            axes.scatter(t, w, s=70, color="black" if paths[w][-1] else "white", edgecolors="black")
            axes.text(
                t,
                w - 0.2,
                f"{beams.scores[0, w] - beams.scores[0, 0]:.1f}" * bool(w),
                ha="center",
                size=7,
            )
    axes.set_xticks(range(len(TEXT) - 1), TEXT[:-1])
    axes.set_yticks(range(BEAM), range(1, BEAM + 1))
    axes.set(ylabel="rank", ylim=(BEAM - 0.6, -0.4))
    return figure


if __name__ == "__main__":
    crf, language_model = sys.argv[1:]
    matplotlib.rcParams["font.family"] = (
        "Noto Serif CJK JP"  # the name of the collection's first face
    )
    pictures = {
        "attention": draw_attention(),
        "trellis": draw_trellis(crf),
        "beam": draw_beam(language_model),
    }
    for name, picture in pictures.items():
        picture.savefig(FOLDER / f"{name}.png", dpi=90)
