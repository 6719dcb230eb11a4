"""Every kind of model, a small one of each, trained and run on the GPU and on the reference."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyseg.labeller import Labeller
from pyseg.models.language import LanguageArchitecture
from pyseg.models.model import AnyArchitecture, Model
from pyseg.models.recurrent import RecurrentArchitecture
from pyseg.models.templates import TemplateArchitecture
from pyseg.nn import Table
from pyseg.text.vocabulary import Vocabulary
from pyseg.train.batches import Batch, Batches
from pyseg.train.command import SAMPLE
from pyseg.train.corpus import Corpus, open_corpus
from pyseg.train.recipes import BERT, DEFAULT, LARGE, RECIPES, Settings
from pyseg.train.resident import batches_for
from pyseg.train.systems import fit_to_corpus
from pyseg.train.trainer import Trainer
from pyseg_kernels import Array, gpu, reference, threads

from ..timing import check

_BERT = replace(BERT, layers=1, width=32, heads=2, hidden=48)
SMALL: dict[str, AnyArchitecture] = {
    "default": replace(
        DEFAULT, layers=2, width=32, heads=1, hidden=48, bigram_buckets=999, bigram_width=4
    ),
    "large": replace(
        LARGE, layers=1, width=32, heads=1, hidden=48, bigram_buckets=999, bigram_width=4
    ),
    "bert-pretrain": replace(_BERT, segments=True),
    "bert": _BERT,
    "bert-bilstm-crf": replace(_BERT, lstm=True),
    "bilstm-crf": RecurrentArchitecture("lstm", layers=2, width=12, dropout=0.1),
    "bigru": RecurrentArchitecture("gru", layers=1, width=20, dropout=0.0),
    "gru-lm": LanguageArchitecture(embedding=12, width=16, classes=3),
    "crf": TemplateArchitecture(buckets=9999),
}
STEPS = 3


def small_run(name: str, corpus: Corpus) -> tuple[Model, Settings]:
    recipe = replace(RECIPES[name], architecture=SMALL[name], window=20)
    settings = replace(recipe.settings, characters=150, int8=False, augment=False, rate=0.01)
    return fit_to_corpus(recipe.model(Vocabulary([])), None, corpus, None), settings


def gradients(trainer: Trainer, batch: Batch) -> dict[str, Array]:
    """A table's are those of the rows that it looked up, in turn."""
    trainer.objective(batch, 1 / batch.characters, np.random.default_rng(0))
    return {
        name: trainer.ops.to_host(p.row_grads[0][1] if isinstance(p, Table) else p.grad)
        for name, p in trainer.objective.parameters().items()
    }


def _training(name: str, corpus: Corpus) -> Model:
    """The first gradients agree, and so do the losses after the optimisers have used them."""
    model, settings = small_run(name, corpus)
    plan = corpus, np.arange(len(corpus.lengths)), model, settings, 0
    our_batch, their_batch = batches_for(gpu, *plan)[0], Batches(*plan)[0]
    ours, theirs = (Trainer(ops, model, settings, seed=0) for ops in (gpu, reference))
    found = gradients(ours, our_batch)
    for parameter, expected in gradients(theirs, their_batch).items():
        if expected.any():
            check(f"{name}: the gradient of {parameter}", found[parameter], expected, 0.05)
    our_losses, their_losses = (
        np.array([float(trainer.step(batch, step, 1.0)) for step in range(STEPS)])
        for trainer, batch in ((ours, our_batch), (theirs, their_batch))
    )
    check(f"{name}: the losses", our_losses, their_losses, 0.02)
    check(
        f"{name}: the fall in the loss",
        our_losses - our_losses[0],
        their_losses - their_losses[0],
        0.1,
    )
    return replace(model, weights=theirs.objective.tagger.weights())


def model_agrees(name: str) -> None:
    count = threads.thread_count()
    threads.set_threads(1)  # so that both draw the same dropout
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            corpus = open_corpus([SAMPLE], "utf-8", Path(folder))
            model = _training(name, corpus)
            text = corpus.read(np.arange(40))[0], np.array([1, 9, 30])
    finally:
        threads.set_threads(count)
    ours, theirs = Labeller(model, "cupy"), Labeller(model, "numpy", "fp32")
    ids = np.random.default_rng(0).integers(len(model.vocabulary.forms), size=(2, 19))
    check(f"{name}: the logits", ours.logits(ids), theirs.logits(ids), 0.03)
    check(
        f"{name}: the probabilities of a break",
        ours.label(*text).breaks,
        theirs.label(*text).breaks,
        0.05,
    )
