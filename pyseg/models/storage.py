"""pyseg's model folder: model.json and model.safetensors. docs/formats.md describes both."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors.numpy

from pyseg_kernels import Array
from pyseg_kernels.reference.int8 import quantize

from ..errors import PysegError
from ..files import write_bytes
from ..text.vocabulary import Vocabulary
from .model import AnyArchitecture, Decoding, Model

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
PARTNER = "partner"  # the folder, inside a language model's, of the model that it is combined with
NETWORKS = {architecture.kind: architecture for architecture in get_args(AnyArchitecture)}
RESTORE = "copy or train the model again"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise PysegError(f"{path} is truncated or is not JSON ({error}); {RESTORE}") from None
    if not isinstance(content, dict):
        raise PysegError(f"{path} does not describe a model; {RESTORE}")
    return content


def read_tensors(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """A safetensors file's arrays and metadata."""
    if not path.is_file():
        raise PysegError(f"{path} is missing; {RESTORE}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise PysegError(f"{path} is truncated or damaged ({error}); {RESTORE}") from None
    except TypeError as error:
        raise PysegError(
            f"{path} holds numbers that NumPy cannot read ({error}); save it in float32"
        ) from None


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str]) -> None:
    write_bytes(path, safetensors.numpy.save(dict(tensors), metadata))


def check_version(version: object, path: Path) -> None:
    if not isinstance(version, int) or version < 1:
        raise PysegError(f"{path} has no pyseg format version; {RESTORE}")
    if version > FORMAT_VERSION:
        raise PysegError(
            f"{path} has format {version}, newer than this pyseg's {FORMAT_VERSION}; upgrade pyseg"
        )


def describe(model: Model) -> dict[str, Any]:
    """Everything but the weights, as JSON values."""
    return {
        "format_version": FORMAT_VERSION,
        "network": model.architecture.kind,
        "architecture": asdict(model.architecture),
        "labels": list(model.labels),
        "pairs": model.pairs,
        "window": model.window,
        "threshold": model.threshold,
        "tags": model.tags,
        "crf": model.crf,
        "decoding": asdict(model.decoding),
        "vocabulary": asdict(model.vocabulary),
    }


def from_description(description: dict[str, Any], path: Path) -> Model:
    """The model that `describe` described, without weights. `path` is named in errors."""
    check_version(description.get("format_version"), path)
    try:
        model = Model(
            NETWORKS[description["network"]](**description["architecture"]),
            Vocabulary(**description["vocabulary"]),
            labels=tuple(description["labels"]),
            pairs=bool(description["pairs"]),
            window=int(description["window"]),
            threshold=float(description["threshold"]),
            tags=description["tags"],
            crf=bool(description["crf"]),
            decoding=Decoding(**description["decoding"]),
        )
        if conflict := model.conflict():
            raise ValueError(conflict)
    except (KeyError, TypeError, ValueError) as error:
        raise PysegError(f"{path} does not describe a model ({error!r}); {RESTORE}") from None
    return model


def _fingerprint(description: dict[str, Any]) -> str:
    """Ties the two files together: weights of the right shapes mean nothing under another vocabulary."""
    fixed = [description[key] for key in ("architecture", "labels", "vocabulary")]
    return hashlib.sha256(json.dumps(fixed, sort_keys=True).encode()).hexdigest()


def checksum(model: Model) -> int:
    """Of all that a model's results depend on."""
    found = zlib.crc32(
        json.dumps(describe(model)).encode(), checksum(model.partner) if model.partner else 0
    )
    for _, value in sorted(model.weights.items()):
        found = zlib.crc32(value.data, found)
    return found


def _compact(weights: Mapping[str, Array]) -> dict[str, Array]:
    """Matrices as bytes: tables by row, and linear weights by column, just as int8 inference takes them."""
    tensors = dict(weights)
    for name, value in weights.items():
        if name.endswith((".table", ".weight")):
            levels, scale = quantize(value, axis=1 if name.endswith(".table") else 0)
            tensors[name], tensors[f"{name}.scale"] = levels.astype(np.int8), scale
    return tensors


def save_model(model: Model, folder: Path, compact: bool = False) -> None:
    """Write a model. A compact one is a quarter of the size."""
    folder.mkdir(parents=True, exist_ok=True)
    if model.partner:
        save_model(model.partner, folder / PARTNER, compact)
    description = describe(model)
    tensors = _compact(model.weights) if compact else model.weights
    write_tensors(folder / WEIGHTS, tensors, {"fingerprint": _fingerprint(description)})
    write_bytes(folder / DESCRIPTION, json.dumps(description, ensure_ascii=False).encode() + b"\n")


def load_model(folder: Path) -> Model:
    description = read_json(folder / DESCRIPTION)
    model = from_description(description, folder / DESCRIPTION)
    tensors, metadata = read_tensors(folder / WEIGHTS)
    if metadata.get("fingerprint") != _fingerprint(description):
        raise PysegError(
            f"{folder / WEIGHTS} does not belong with {folder / DESCRIPTION}; {RESTORE}"
        )
    for name in [name for name in tensors if f"{name}.scale" in tensors]:
        tensors[name] = tensors[name] * tensors.pop(f"{name}.scale")
    model = replace(
        model,
        weights={name: value.astype(np.float32, copy=False) for name, value in tensors.items()},
    )
    if mismatch := model.mismatch():
        raise PysegError(f"{folder / WEIGHTS} does not match {DESCRIPTION}: {mismatch}; {RESTORE}")
    return with_partner(model, folder)


def with_partner(model: Model, folder: Path) -> Model:
    if not model.decoding.partner_weight:
        return model
    if not (folder / PARTNER / DESCRIPTION).is_file():
        raise PysegError(
            f"{folder / PARTNER} is missing, and the model is combined with it; {RESTORE}"
        )
    return replace(model, partner=load_model(folder / PARTNER))
