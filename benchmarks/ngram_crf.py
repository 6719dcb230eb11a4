"""The `crf` recipe beside CRFsuite, from a paragraph's characters to its breaks.

CRFsuite cannot be given weights. So both learn the built-in sample, with the same features and
tags, and both must then give its breaks back.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pyseg
from pyseg.inference.labeller import Labeller
from pyseg.models.ngram_crf import TEMPLATES
from pyseg.text.gaps import Gaps
from pyseg.text.tags import SCHEMES
from pyseg.train import train
from pyseg.train.training import SAMPLE
from pyseg_kernels import Array

from .timing import Bench, Contenders, Row, check, installed

COPIES = (1, 40)  # of the sample
REACH = 2  # of the templates, to each side
SCHEME = SCHEMES["six"]


def _features(paragraph: str) -> list[tuple[str, ...]]:
    """CRFsuite takes each character's features as strings."""
    padded = paragraph[0] * REACH + paragraph + paragraph[-1] * REACH
    columns = []
    for number, template in enumerate(TEMPLATES):
        names = [f"{number}="] * len(paragraph)
        shifted = [padded[REACH + offset :] for offset in template]
        columns.append(map("".join, zip(names, *shifted, strict=False)))
    return list(zip(*columns, strict=True))


class Crfsuite:
    def __init__(self, sample: Gaps, path: Path) -> None:
        import pycrfsuite

        trainer = pycrfsuite.Trainer(params={"c2": 0.01}, verbose=False)
        tags = np.split(SCHEME.encode(sample.labels, sample.lengths), sample.lengths.cumsum()[:-1])
        for paragraph, own_tags in zip(sample.passages(), tags, strict=True):
            trainer.append(_features(paragraph), list(map(str, own_tags)))
        trainer.train(str(path))
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open(str(path))

    def breaks(self, gaps: Gaps) -> Array:
        tags = [tag for text in gaps.passages() for tag in self.tagger.tag(_features(text))]
        return SCHEME.decode(np.array(tags, np.int64), gaps.lengths) > 0


def _our_breaks(labeller: Labeller, gaps: Gaps) -> Array:
    return labeller.label(gaps.codes, gaps.lengths).chosen


def run(bench: Bench) -> Iterator[Row]:
    text = SAMPLE.read_text(encoding="utf-8")
    texts = [Gaps(text * copies) for copies in COPIES]
    cases = {f"n-gram CRF {len(gaps.codes)} characters": gaps for gaps in texts}
    if not any(map(bench.wants, cases)):
        return
    with tempfile.TemporaryDirectory() as folder:
        model = pyseg.load(train(SAMPLE, Path(folder, "ours"), recipe="crf", steps=40)).model
        ours = partial(_our_breaks, Labeller(model, "numba"))
        peers = {"numpy": partial(_our_breaks, Labeller(model, "numpy"))}
        if installed("pycrfsuite"):
            peers["crfsuite"] = partial(Crfsuite(Gaps(text), Path(folder, "theirs")).breaks)
        for case, gaps in cases.items():
            if bench.wants(case):
                for name, breaks in ({"pyseg": ours} | peers).items():
                    check(f"{case}: {name}", 1.0 * breaks(gaps), 1.0 * (gaps.labels > 0), 0.25)
                timed: Contenders = {name: partial(breaks, gaps) for name, breaks in peers.items()}
                yield from bench.race(case, partial(ours, gaps), timed)
