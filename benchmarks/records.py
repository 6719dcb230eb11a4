"""The latest full run of each suite, in one file for each machine. The page is made from them."""

import json
import platform
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date
from importlib.metadata import distributions
from pathlib import Path

from pyseg.files import write_bytes

from .timing import Row

FOLDER = Path("docs/benchmarks")
PACKAGES = ("numpy", "numba", "cupy", "torch", "onnxruntime", "openvino")


@dataclass
class Record:
    hardware: str
    suite: str
    date: str
    software: str
    rows: list[Row]


def software() -> str:
    versions = {package.name.partition("-cuda")[0]: package.version for package in distributions()}
    found = (f"{name} {versions[name]}" for name in PACKAGES if name in versions)
    return ", ".join([f"Python {platform.python_version()}", *found])


def _read(path: Path) -> list[Record]:
    stored = json.loads(path.read_bytes()) if path.is_file() else []
    return [
        Record(**fields | {"rows": [Row(**row) for row in fields["rows"]]}) for fields in stored
    ]


def read_all(folder: Path) -> list[Record]:
    return [record for path in sorted(folder.glob("*.json")) for record in _read(path)]


def store(folder: Path, new: Record) -> None:
    """In place of this machine's last run of the suite."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{re.sub('[^a-z0-9]+', '-', new.hardware.lower()).strip('-')}.json"
    others = [record for record in _read(path) if record.suite != new.suite]
    records = [asdict(record) for record in [*others, new]]
    write_bytes(path, json.dumps(records).replace('{"case"', '\n{"case"').encode() + b"\n")


def of_today(hardware: str, suite: str, rows: Iterable[Row]) -> Record:
    return Record(hardware, suite, date.today().isoformat(), software(), list(rows))
