"""A run's whole state in one file, so that one atomic write saves it."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pyseg_kernels import Array

from ..errors import PysegError
from ..models.model import Model
from ..models.storage import (
    check_version,
    describe,
    from_description,
    read_tensors,
    with_partner,
    write_tensors,
)
from .recipes import Settings

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Run:
    """What a run was asked to do, and how far it has got. It lasts `steps` steps, or else `minutes`."""

    corpus: list[str]  # empty for the built-in sample
    encoding: str
    digest: str
    settings: Settings
    seed: int
    steps: int | None
    minutes: float | None
    step: int = 0
    seconds: float = 0.0
    characters: int = 0

    @property
    def progress(self) -> float:
        return self.seconds / (60 * self.minutes) if self.minutes else self.step / (self.steps or 1)


def save_checkpoint(folder: Path, run: Run, model: Model, state: dict[str, Array]) -> None:
    write_tensors(
        folder / CHECKPOINT,
        state,
        {"run": json.dumps(asdict(run)), "model": json.dumps(describe(model))},
    )


def load_checkpoint(folder: Path) -> tuple[Run, Model, dict[str, Array]]:
    """The run, its model without weights, and the trainer's state."""
    path = folder / CHECKPOINT
    if not path.is_file():
        raise PysegError(
            f"there is no {path} to resume; check --out, or start the run without --resume"
        )
    state, metadata = read_tensors(path)
    try:
        description, fields = json.loads(metadata["model"]), json.loads(metadata["run"])
        check_version(description["format_version"], path)
        run = replace(Run(**fields), settings=Settings(**fields["settings"]))
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise PysegError(
            f"{path} is not a pyseg checkpoint ({error!r}); start the run again"
        ) from None
    return run, with_partner(from_description(description, path), folder), state
