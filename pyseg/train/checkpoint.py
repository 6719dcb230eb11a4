"""A run's whole state in one file, so that one atomic write saves it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..arrays import Array
from ..errors import PysegError
from ..models.migrations import upgrade_settings, upgrade_tensors
from ..models.model import Model
from ..models.shared.recipe import Settings
from ..models.storage import (
    describe,
    format_version,
    from_description,
    read_tensors,
    with_partner,
    write_tensors,
)

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class TrainingRun:
    """What a run was asked to do, and how far it has got."""

    corpus: list[str]  # empty for the built-in sample
    encoding: str
    digest: str  # of the corpus's files
    settings: Settings
    seed: int
    steps: int | None  # its length, unless that is given in `minutes`
    minutes: float | None

    step: int = 0
    seconds: float = 0.0
    characters: int = 0

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        if self.minutes:
            return self.seconds / (60 * self.minutes)
        return self.step / (self.steps or 1)


def save_checkpoint(folder: Path, run: TrainingRun, model: Model, state: dict[str, Array]) -> None:
    metadata = {"run": json.dumps(asdict(run)), "model": json.dumps(describe(model))}
    write_tensors(folder / CHECKPOINT, state, metadata)


def load_checkpoint(folder: Path) -> tuple[TrainingRun, Model, dict[str, Array]]:
    """The run, its model without weights, and the trainer's state."""
    path = folder / CHECKPOINT
    if not path.is_file():
        raise PysegError(
            f"there is no {path} to resume; check --out, or start the run without --resume"
        )
    state, metadata = read_tensors(path)
    try:
        description = json.loads(metadata["model"])
        fields = json.loads(metadata["run"])
        model = from_description(description, path)
        settings = fields.pop("settings")
        if format_version(description, path) == 1:
            settings = upgrade_settings(settings)
            state = upgrade_tensors(state, model.system.name)
        run = TrainingRun(settings=Settings(**settings), **fields)
    except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise PysegError(
            f"{path} is not a pyseg checkpoint ({error!r}); start the run again"
        ) from None
    return run, with_partner(model, folder), state
