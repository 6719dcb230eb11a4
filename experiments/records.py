"""The scores, in a JSON file beside the page. With it, the page needs no model and no corpus."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from pyseg import PysegError
from pyseg.files import write_bytes


class Training(NamedTuple):
    """What a system was given."""

    characters: int
    minutes: float
    hardware: str


class Score(NamedTuple):
    """A record may have an F1 alone."""

    f1: float
    precision: float | None = None
    recall: float | None = None
    speed: int | None = None  # characters a second


class Records:
    """For each system, its `Training` and its scores by name. Every change is saved at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.systems: dict[str, Any] = {}
        if path.is_file():
            try:
                self.systems = json.loads(path.read_bytes())
            except ValueError as error:
                raise PysegError(f"{path} is not JSON ({error}); restore it") from None

    def training(self, name: str) -> Training | None:
        return Training(**self.systems[name]["training"]) if name in self.systems else None

    def start(self, name: str, training: Training) -> None:
        """The scores of a model that was trained otherwise are dropped."""
        if self.training(name) != training:
            self.systems[name] = {"training": training._asdict(), "scores": {}}
            self._save()

    def score(self, name: str, key: str) -> Score | None:
        found = self.systems[name]["scores"].get(key)
        return Score(**found) if found else None

    def add_score(self, name: str, key: str, score: Score) -> None:
        self.systems[name]["scores"][key] = score._asdict()
        self._save()

    def _save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(self.path, json.dumps(self.systems, indent=1).encode() + b"\n")
