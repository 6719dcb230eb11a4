import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from oracle import knowing

from pyseg.models.model import Model
from pyseg.models.registry import RECIPES
from pyseg.models.storage import save_model
from pyseg.text.characters import SIGNS, to_codes
from pyseg.text.gaps import Gaps
from pyseg.text.vocabulary import Vocabulary
from pyseg.train.training import SAMPLE
from pyseg_kernels import reference

STORED = sorted(Path(__file__).parent.glob("data/format-*/*"))
PASSAGE = "子曰學而時習之不亦說乎有朋自遠方來不亦樂乎人不知而不慍不亦君子乎"


def bare(text):
    return re.sub(f"[{SIGNS}]", "", text)


def entropy(values):
    """The loss of a model that knows how common each value is, and nothing else."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return -(shares * np.log(shares)).sum()


def free_f1(text):
    """The break F1 of a model that knows only that paragraphs end in a mark."""
    gaps = Gaps(text)
    return 200 * len(gaps.lengths) / (len(gaps.lengths) + np.count_nonzero(gaps.labels))


def last_loss(folder):
    return json.loads(Path(folder, "log.jsonl").read_text().splitlines()[-1])["loss"]


def python(*args, stdin=b"", **environment):
    """Run Python in a process of its own."""
    command = [sys.executable, *map(str, args)]
    return subprocess.run(
        command, input=stdin, capture_output=True, env=os.environ | environment, timeout=300
    )


def refusal(capsys):
    """The one line with which a command failed, having written no result."""
    out, err = capsys.readouterr()
    assert out == ""
    assert len(err.splitlines()) == 1, err
    return err


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_model(**fields):
    """Random weights, which put marks wherever they are allowed to."""
    counts = np.bincount(to_codes(SAMPLE.read_text(encoding="utf-8")), minlength=0x110000)
    vocabulary = Vocabulary.from_counts(counts, 2)
    model = Model(RECIPES["toy"].model.system, vocabulary, pairs=True, window=24, **fields)
    network = model.network(reference)
    if model.layout:
        network.encoder.embeddings.hints.embedding.table.std = 0.1
    network.initialize(np.random.default_rng(0))
    network.head.weight.value *= 30
    return replace(model, weights=network.weights())


@pytest.fixture(scope="session")
def erratic_model():
    return random_model()


@pytest.fixture(scope="session")
def erratic_layout_model():
    """It is swayed by every hint, doubts many breaks, and takes few lines for headings."""
    model = random_model(layout=True)
    bias = model.weights["head.bias"]
    bias[0] = 4
    bias[model.outputs["heading"].start] = 3
    return model


@pytest.fixture
def model_folder(erratic_model, tmp_path):
    save_model(erratic_model, tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def oracle(erratic_model):
    return knowing(erratic_model)
