"""pyseg's model folder: model.json and model.safetensors. docs/formats.md describes both."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from pyseg_kernels import reference
from pyseg_kernels.reference.int8 import quantize, quantize_columns

from ..arrays import Array
from ..errors import PysegError, check_choice
from ..files import write_bytes
from ..nn import Table, Weight
from ..text.vocabulary import Vocabulary
from .migrations import upgrade_description, upgrade_tensors
from .model import Decoding, Model
from .registry import SYSTEMS

FORMAT_VERSION = 2
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
PARTNER = "partner"  # the folder, inside a language model's, of the model that it is combined with
REMEDY = "copy or train the model again"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise PysegError(f"{path} is truncated or is not JSON ({error}); {REMEDY}") from None
    if not isinstance(content, dict):
        raise PysegError(f"{path} does not describe a model; {REMEDY}")
    return content


def read_tensors(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """A safetensors file's arrays and metadata."""
    if not path.is_file():
        raise PysegError(f"{path} is missing; {REMEDY}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise PysegError(f"{path} is truncated or damaged ({error}); {REMEDY}") from None
    except TypeError as error:
        raise PysegError(
            f"{path} holds numbers that NumPy cannot read ({error}); save it in float32"
        ) from None


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str]) -> None:
    write_bytes(path, safetensors.numpy.save(dict(tensors), metadata))


def format_version(description: dict[str, Any], path: Path) -> int:
    """The version of a description that this pyseg can read. `path` is named in errors."""
    version = description.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise PysegError(f"{path} has no pyseg format version; {REMEDY}")
    if version > FORMAT_VERSION:
        raise PysegError(
            f"{path} has format {version}, newer than this pyseg's {FORMAT_VERSION}; upgrade pyseg"
        )
    return version


def describe(model: Model) -> dict[str, Any]:
    """Everything but the weights, as JSON values."""
    return {
        "format_version": FORMAT_VERSION,
        "system": model.system.name,
        "config": asdict(model.system),
        "labels": list(model.labels),
        "tags": model.tags,
        "pairs": model.pairs,
        "layout": model.layout,
        "lstm": model.lstm,
        "crf": model.crf,
        "window": model.window,
        "threshold": model.threshold,
        "decoding": asdict(model.decoding),
        "vocabulary": asdict(model.vocabulary),
    }


def from_description(description: dict[str, Any], path: Path) -> Model:
    """The model that `describe` described, without weights. `path` is named in errors."""
    version = format_version(description, path)
    try:
        if version == 1:
            description = upgrade_description(description)
        check_choice("system", description["system"], SYSTEMS)
        model = Model(
            system=SYSTEMS[description["system"]](**description["config"]),
            vocabulary=Vocabulary(**description["vocabulary"]),
            labels=tuple(description["labels"]),
            tags=description["tags"],
            pairs=bool(description["pairs"]),
            layout=bool(description["layout"]),
            lstm=bool(description["lstm"]),
            crf=bool(description["crf"]),
            window=int(description["window"]),
            threshold=float(description["threshold"]),
            decoding=Decoding(**description["decoding"]),
        )
        model.check()
    except PysegError as error:
        raise PysegError(f"{path} does not describe a model that this pyseg has: {error}") from None
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise PysegError(f"{path} does not describe a model ({error!r}); {REMEDY}") from None
    return model


def _fingerprint(description: dict[str, Any]) -> str:
    """Ties the two files together. Weights mean nothing under another vocabulary."""
    config = "architecture" if description["format_version"] == 1 else "config"
    fixed = [description[key] for key in (config, "labels", "vocabulary")]
    return hashlib.sha256(json.dumps(fixed, sort_keys=True).encode()).hexdigest()


def checksum(model: Model) -> int:
    """Of all that a model's results depend on."""
    total = checksum(model.partner) if model.partner else 0
    total = zlib.crc32(json.dumps(describe(model)).encode(), total)
    for name in sorted(model.weights):
        total = zlib.crc32(model.weights[name].data, total)
    return total


def _compact(model: Model) -> dict[str, Array]:
    """The weights, with each matrix as int8 levels and their scales.

    A layer's matrix is rounded just as int8 inference rounds it, which then loses nothing more.
    """
    tensors = dict(model.weights)
    for name, parameter in model.network(reference).parameters().items():
        if isinstance(parameter, Weight):
            levels, scale = quantize_columns(tensors[name])
        elif isinstance(parameter, Table):
            levels, scale = quantize(tensors[name], axis=1)
        else:
            continue
        tensors[name] = levels.astype(np.int8)
        tensors[f"{name}.scale"] = scale
    return tensors


def _expanded(tensors: dict[str, Array]) -> dict[str, Array]:
    """The weights in float32, whether the file was compact or not."""
    for name in list(tensors):
        if f"{name}.scale" in tensors:
            tensors[name] = tensors[name] * tensors.pop(f"{name}.scale")
    return {name: value.astype(np.float32, copy=False) for name, value in tensors.items()}


def save_model(model: Model, folder: Path, compact: bool = False) -> None:
    """Write a model. A compact one is a quarter of the size."""
    folder.mkdir(parents=True, exist_ok=True)
    if model.partner:
        save_model(model.partner, folder / PARTNER, compact)
    description = describe(model)
    tensors = _compact(model) if compact else model.weights
    write_tensors(folder / WEIGHTS, tensors, {"fingerprint": _fingerprint(description)})
    write_bytes(folder / DESCRIPTION, json.dumps(description, ensure_ascii=False).encode() + b"\n")


def load_model(folder: Path) -> Model:
    description = read_json(folder / DESCRIPTION)
    model = from_description(description, folder / DESCRIPTION)

    path = folder / WEIGHTS
    tensors, metadata = read_tensors(path)
    if metadata.get("fingerprint") != _fingerprint(description):
        raise PysegError(f"{path} does not belong with {folder / DESCRIPTION}; {REMEDY}")
    if not all(np.isfinite(x).all() for x in tensors.values() if x.dtype.kind == "f"):
        raise PysegError(f"{path} has weights that are NaN or infinite; {REMEDY}")
    if description["format_version"] == 1:
        tensors = upgrade_tensors(tensors, model.system.name)

    model = replace(model, weights=_expanded(tensors))
    if mismatch := model.mismatch():
        raise PysegError(f"{path} does not match {DESCRIPTION}: {mismatch}; {REMEDY}")
    return with_partner(model, folder)


def with_partner(model: Model, folder: Path) -> Model:
    if not model.decoding.partner_weight:
        return model
    partner = folder / PARTNER
    if not (partner / DESCRIPTION).is_file():
        raise PysegError(f"{partner} is missing, and the model is combined with it; {REMEDY}")
    return replace(model, partner=load_model(partner))
