"""Training and scoring the systems. Nothing is done twice."""

import csv
import json
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.peak import processor
from pyseg import PysegError, Segmenter
from pyseg.backends import using
from pyseg.files import list_files, read_text, write_bytes
from pyseg.inference.evaluate import confusion, scores
from pyseg.models import open_model
from pyseg.text.gaps import Gaps
from pyseg.train import train
from pyseg.train.checkpoint import CHECKPOINT
from pyseg.train.loop import LOG
from pyseg.train.training import CACHE

from .plan import BOOKS, PUBLISHED_BERT, VARIANTS, System
from .protocol import score_pieces
from .records import Records, Score, Training

HARDWARE = "hardware.txt"  # in a system's folder: what it was trained on
WARM_UP = 500  # characters, so that loading the kernels is not timed


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(read_text(path).splitlines(), delimiter="\t"))


@dataclass
class Lab:
    systems: dict[str, System]
    minutes: dict[str, float]  # for each system
    corpus: Path | None  # without one, only the records are read
    runs: Path
    records: Records
    split: str  # "dev" or "test"
    bert: Path | None

    def _finished(self, name: str) -> Training | None:
        """What a system in `runs` was given, if it has had all its time."""
        log = self.runs / name / LOG
        lines = read_text(log).splitlines() if log.is_file() and self.corpus else []
        last = json.loads(lines[-1]) if lines else None
        if not last or last["seconds"] < 60 * self.minutes[name] - 1e-3:
            return None
        hardware = read_text(self.runs / name / HARDWARE)
        return Training(last["characters"], round(last["seconds"] / 60, 2), hardware)

    def training(self, name: str) -> Training | None:
        """Of the model whose scores count: one in `runs`, or else the one on record."""
        if finished := self._finished(name):
            self.records.start(name, finished)
        return self.records.training(name)

    def train(self, name: str) -> None:
        """Start or resume a system, after the one that it starts from."""
        assert self.corpus
        if self._finished(name):
            return
        system = self.systems[name]
        init = None
        if system.init == PUBLISHED_BERT:
            if not self.bert:
                _say(f"leaving out {name}: give --bert, a copy of {PUBLISHED_BERT}")
                return
            init = self.bert
        elif system.init:
            self.train(system.init)
            init = self.runs / system.init

        keywords = dict(system.keywords)
        if keywords.get("no_fold") == VARIANTS:
            rows = _read_table(self.corpus / "variants.tsv")
            keywords["no_fold"] = "".join(row["variant"] for row in rows)

        _say(f"training {name} for {self.minutes[name]:g} minutes")
        books = _books(self.corpus, system.books)
        folder = self.runs / name
        self._share_cache(folder, system.books)
        write_bytes(folder / HARDWARE, _hardware(keywords.get("backend")).encode())
        started = (folder / CHECKPOINT).is_file()
        train(
            books,
            folder,
            init=init,
            minutes=self.minutes[name],
            resume=started,
            overwrite=not started,
            **keywords,
        )

    def _share_cache(self, folder: Path, books: str) -> None:
        """Systems on the same books tokenise them once, and keep one copy."""
        shared = Path("caches", Path(books).stem)
        for path in (folder, self.runs / shared):
            path.mkdir(parents=True, exist_ok=True)
        if not (folder / CACHE).exists():
            (folder / CACHE).symlink_to(".." / shared, target_is_directory=True)

    def score(
        self,
        name: str,
        gold: str,
        kind: str = "break",
        protocol: str = "paragraphs",
        partner: str | None = None,
        **decoding: Any,
    ) -> Score | None:
        """On the corpus's file or folder `gold`, with {split} filled in. None if it is not known.

        The `protocol` is ours, "paragraphs", or Yu et al.'s, "pieces".
        """
        gold = gold.format(split=self.split)
        words = [gold, kind, protocol, *(f"{key}={value:g}" for key, value in decoding.items())]
        if partner and (partner_training := self.training(partner)):
            words.append(f"{partner}@{partner_training.characters}")
        key = " ".join(words)
        if not self.training(name):
            return None
        known = self.records.score(name, key)
        if known or not all(self._finished(system) for system in (name, partner) if system):
            return known

        assert self.corpus
        _say(f"scoring {name} on {key}")
        model = open_model(self.runs / name)
        model = replace(model, decoding=replace(model.decoding, **decoding))
        if partner:
            model = replace(model, partner=open_model(self.runs / partner))
        score = _measure(Segmenter(model, "numba"), self.corpus / gold, kind, protocol)
        self.records.add_score(name, key, score)
        return score


def _hardware(backend: str | None) -> str:
    if backend != "cupy":
        return processor()
    with using(backend):  # which reports a missing GPU
        from benchmarks.gpu.report import hardware

        return hardware()


def _books(corpus: Path, books: str) -> list[Path]:
    if books not in BOOKS:
        return [corpus / books]
    rows = _read_table(corpus / "manifest.tsv")
    wanted = BOOKS[books]
    paths = [row["path"] for row in rows if not wanted or row[wanted[0]] == wanted[1]]
    paths = [path for path in paths if path.startswith("train/")]
    if not paths:
        raise PysegError(
            f"{corpus / 'manifest.tsv'} lists no training books for {books!r}; add some"
        )
    return [corpus / path for path in paths]


def _measure(segmenter: Segmenter, gold: Path, kind: str, protocol: str) -> Score:
    texts = [read_text(file) for file in list_files(gold)[0]]
    segmenter.punctuate("".join(texts)[:WARM_UP])
    started = time.perf_counter()
    if protocol == "pieces":
        score = score_pieces(segmenter, texts, with_marks=kind == "mark")
    else:
        score = scores(confusion(segmenter, texts, lines="paragraphs"))[kind]
    seconds = time.perf_counter() - started
    speed = sum(len(Gaps(text).codes) for text in texts) / seconds
    return Score(
        precision=round(score["precision"], 2),
        recall=round(score["recall"], 2),
        f1=round(score["f1"], 2),
        speed=round(speed),
    )
