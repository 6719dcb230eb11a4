"""Training and scoring the systems. Both keep their results on disk, so that nothing is done twice."""

import csv
import json
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pyseg import PysegError, Segmenter, cli
from pyseg.files import list_files, read_text, write_bytes
from pyseg.inference.evaluate import confusion, scores
from pyseg.models import open_model
from pyseg.text.gaps import Gaps
from pyseg.train.checkpoint import CHECKPOINT
from pyseg.train.loop import LOG
from pyseg.train.training import CACHE

from .plan import BOOKS, PUBLISHED_BERT, SYSTEMS

SCORES = "scores.json"
WARM_UP = 500  # characters, so that loading the kernels is not timed


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float
    speed: float  # characters a second


def _read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(read_text(path).splitlines(), delimiter="\t"))


@dataclass
class Lab:
    corpus: Path
    runs: Path
    split: str  # "dev" or "test"
    minutes: dict[str, float]  # for each system
    bert: Path | None

    def progress(self, name: str) -> dict[str, float] | None:
        """The last line of a system's log, if it has had all its time."""
        log = self.runs / name / LOG
        lines = log.read_text(encoding="utf-8").splitlines() if log.is_file() else []
        last = json.loads(lines[-1]) if lines else None
        return last if last and last["seconds"] >= 60 * self.minutes[name] - 1e-3 else None

    def train(self, name: str) -> None:
        """Start or resume a system, after the one that it starts from."""
        system, folder = SYSTEMS[name], self.runs / name
        if self.progress(name):
            return
        variants = "".join(row["variant"] for row in _read_table(self.corpus / "variants.tsv"))
        options = system.options.format(variants=variants).split()
        if system.init == PUBLISHED_BERT:
            if not self.bert:
                print(
                    f"leaving out {name}: give --bert, a copy of {PUBLISHED_BERT}", file=sys.stderr
                )
                return
            options += ["--init", str(self.bert)]
        elif system.init:
            self.train(system.init)
            options += ["--init", str(self.runs / system.init)]
        print(f"training {name} for {self.minutes[name]:g} minutes", file=sys.stderr)
        options += [
            "--corpus",
            *map(str, self._books(system.books)),
            "--minutes",
            str(self.minutes[name]),
        ]
        self._share_cache(folder, system.books)
        options += [
            "--out",
            str(folder),
            "--resume" if (folder / CHECKPOINT).is_file() else "--overwrite",
        ]
        if cli.main(["train", *options]):
            raise PysegError(f"{name} did not finish; run the same command to go on")

    def _books(self, books: str) -> list[Path]:
        if books not in BOOKS:
            return [self.corpus / books]
        rows, wanted = _read_table(self.corpus / "manifest.tsv"), BOOKS[books]
        paths = [row["path"] for row in rows if not wanted or row[wanted[0]] == wanted[1]]
        if not (paths := [path for path in paths if path.startswith("train/")]):
            raise PysegError(
                f"{self.corpus / 'manifest.tsv'} lists no training books for {books!r}; add some"
            )
        return [self.corpus / path for path in paths]

    def _share_cache(self, folder: Path, books: str) -> None:
        """Systems on the same books tokenise them once, and keep one copy."""
        shared = Path("caches", Path(books).stem)
        for path in (folder, self.runs / shared):
            path.mkdir(parents=True, exist_ok=True)
        if not (folder / CACHE).exists():
            (folder / CACHE).symlink_to(".." / shared, target_is_directory=True)

    def score(
        self, name: str, gold: str, kind: str = "break", partner: str | None = None, **decoding: Any
    ) -> Score | None:
        """On the corpus's file or folder `gold`, with {split} filled in. None for an unfinished system."""
        progress = [self.progress(system) for system in (name, partner) if system]
        if not all(progress):
            return None
        gold, path = gold.format(split=self.split), self.runs / name / SCORES
        key = json.dumps([gold, kind, decoding, progress], sort_keys=True)
        known = json.loads(path.read_bytes()) if path.is_file() else {}
        if key not in known:
            print(f"scoring {name} on {gold} {decoding or ''}", file=sys.stderr)
            model = open_model(self.runs / name)
            model = replace(model, decoding=replace(model.decoding, **decoding))
            if partner:
                model = replace(model, partner=open_model(self.runs / partner))
            known[key] = self._measure(Segmenter(model, "numba"), self.corpus / gold, kind)
            write_bytes(path, json.dumps(known, indent=1).encode())
        return Score(*known[key])

    @staticmethod
    def _measure(segmenter: Segmenter, gold: Path, kind: str) -> Score:
        texts = [read_text(file) for file in list_files(gold)[0]]
        segmenter.punctuate("".join(texts)[:WARM_UP])
        started = time.perf_counter()
        score = scores(confusion(segmenter, texts, lines="paragraphs"))[kind]
        speed = 1 / (time.perf_counter() - started) * sum(len(Gaps(text).codes) for text in texts)
        return Score(score["precision"], score["recall"], score["f1"], speed)
