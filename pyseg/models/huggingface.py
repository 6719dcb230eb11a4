"""Reading a BERT (Devlin et al. 2019) or RoBERTa (Liu et al. 2019) that transformers saved.

config.json                   the sizes, and the labels' names
vocab.txt or tokenizer.json   the tokens
model.safetensors             the weights; or shards, which model.safetensors.index.json lists
"""

import re
import sys
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyseg_kernels import reference

from ..arrays import Array
from ..errors import PysegError, require
from ..files import read_text
from ..text.characters import MARKS, mark_label
from ..text.tags import SCHEMES
from ..text.vocabulary import Vocabulary
from .bert import Bert
from .model import Model
from .storage import REMEDY, read_json, read_tensors

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"

# The values that pyseg can read of these keys of the configuration. The first is the default.
_SUPPORTED = {
    "model_type": ("bert", "roberta"),
    "hidden_act": ("gelu",),
    "position_embedding_type": ("absolute",),
}
# Our name for each layer of a block, and theirs.
_BLOCK_NAMES = {
    "attention.out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward.up": "intermediate.dense",
    "feed_forward.down": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}
# The modules that pyseg reads, and those of pre-training, on which no label depends.
_KNOWN_MODULES = {"embeddings", "encoder", "classifier", "pooler", "cls", "lm_head"}


def import_model(folder: Path, encoder_only: bool = False) -> Model:
    """A token classifier; or with `encoder_only`, any encoder, with no output layer yet."""
    config = read_json(folder / CONFIG)
    for key, supported in _SUPPORTED.items():
        value = config.get(key) or supported[0]
        require(
            value in supported,
            f"{folder / CONFIG} has {key} {value!r}; use a model with {' or '.join(supported)}",
        )
    theirs = _read_weights(folder)
    _check_other_modules(folder, theirs, encoder_only)

    try:
        bert = _bert(config)
        model = Model(
            bert,
            _vocabulary(folder, config["vocab_size"]),
            _encoder_weights(theirs, bert.layers, _first_position(config)),
            window=min(Model.window, bert.max_length - 2),
        )
        if not encoder_only:
            model = _with_classifier(model, theirs, _label_names(config), folder / CONFIG)
    except KeyError as error:
        raise PysegError(f"{folder / CONFIG} or {WEIGHTS} lacks {error}; {REMEDY}") from None

    # An encoder's weights are checked under a blank output layer, which is then left out again.
    blank = model.network(reference).weights()
    blank_head = {name: blank[name] for name in ("head.weight", "head.bias")}
    if mismatch := replace(model, weights={**blank_head, **model.weights}).mismatch():
        raise PysegError(f"{folder / WEIGHTS} does not match {CONFIG}: {mismatch}; {REMEDY}")
    return model


# The configuration


def _first_position(config: dict[str, Any]) -> int:
    """RoBERTa numbers its positions from just after the padding id."""
    if config.get("model_type") == "roberta":
        return config.get("pad_token_id", 1) + 1
    return 0


def _bert(config: dict[str, Any]) -> Bert:
    return Bert(
        imported=True,
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        heads=config["num_attention_heads"],
        hidden=config["intermediate_size"],
        positions=config["max_position_embeddings"] - _first_position(config),
        dropout=config.get("hidden_dropout_prob", 0.1),
        eps=config.get("layer_norm_eps", 1e-12),
    )


# The vocabulary


def _read_token_ids(folder: Path) -> tuple[Path, dict[str, int]]:
    """The file that lists the tokens, and each token's id."""
    path = folder / "vocab.txt"
    if path.is_file():
        text = read_text(path).removeprefix("\ufeff").replace("\r\n", "\n")
        # Not splitlines(): some of the characters that it splits at are tokens.
        tokens = text.removesuffix("\n").split("\n")
        return path, {token: i for i, token in enumerate(tokens)}

    path = folder / "tokenizer.json"
    require(
        path.is_file(),
        f"{folder} has no vocab.txt or {path.name}; save the model's tokenizer there too",
    )
    tokenizer = read_json(path)
    try:
        added = {token["content"]: token["id"] for token in tokenizer.get("added_tokens", [])}
        return path, {**tokenizer["model"]["vocab"], **added}
    except KeyError, TypeError:
        raise PysegError(f"{path} is not a WordPiece tokenizer; use a model with BERT's") from None


def _vocabulary(folder: Path, size: int) -> Vocabulary:
    path, ids = _read_token_ids(folder)
    all_fit = all(isinstance(i, int) and 0 <= i < size for i in ids.values())
    require(
        all_fit and {"[UNK]", "[CLS]", "[SEP]"} <= ids.keys(),
        f"{path} should have at most {size} tokens, with [UNK], [CLS] and [SEP]; {REMEDY}",
    )
    tokens = [""] * size
    for token, i in ids.items():
        tokens[i] = token
    # BERT frames every window alike, whether or not it was cut from a longer paragraph.
    return Vocabulary(
        Vocabulary.forms_of(tokens),
        unknown=ids["[UNK]"],
        start=ids["[CLS]"],
        end=ids["[SEP]"],
        cut_start=ids["[CLS]"],
        cut_end=ids["[SEP]"],
    )


# The weights


def _weight_files(folder: Path) -> list[Path]:
    if (folder / WEIGHTS).is_file():
        return [folder / WEIGHTS]
    index = folder / SHARD_INDEX
    require(
        index.is_file(),
        f"{folder / WEIGHTS} is missing; save the model again with transformers' save_pretrained",
    )
    shard_of = read_json(index).get("weight_map")
    names = list(shard_of.values()) if isinstance(shard_of, dict) else []
    require(
        names and all(isinstance(name, str) and Path(name).name == name for name in names),
        f"{index} does not list files of its folder; {REMEDY}",
    )
    return [folder / name for name in sorted(set(names))]


def _read_weights(folder: Path) -> dict[str, Array]:
    """Under the names that a bare encoder has in today's transformers."""
    weights = {}
    for path in _weight_files(folder):
        tensors, _ = read_tensors(path)
        for name, value in tensors.items():
            name = name.removeprefix("bert.").removeprefix("roberta.")
            name = name.replace(".gamma", ".weight").replace(".beta", ".bias")
            weights[name] = value
    return weights


def _check_other_modules(folder: Path, names: Iterable[str], encoder_only: bool) -> None:
    """Without a CRF or an LSTM that it was trained with, a classifier would give other labels."""
    modules = {name.partition(".")[0] for name in names}
    others = ", ".join(f"{module}.*" for module in sorted(modules - _KNOWN_MODULES))
    if not others:
        return
    require(
        encoder_only,
        f"{folder} has weights that pyseg cannot apply ({others}); "
        "train a new head on its encoder with pyseg train --init",
    )
    print(f"pyseg: taking the encoder of {folder}, and leaving out {others}", file=sys.stderr)


def _float32(x: Array) -> Array:
    return np.ascontiguousarray(x, np.float32)


def _linear(name: str, theirs: dict[str, Array], *sources: str) -> dict[str, Array]:
    """Our linear layer `name`, from one of theirs, or from several side by side."""
    weight = np.concatenate([theirs[f"{source}.weight"] for source in sources])
    bias = np.concatenate([theirs[f"{source}.bias"] for source in sources])
    weight = weight.T  # PyTorch's [outputs, inputs] -> [inputs, outputs]
    return {f"{name}.weight": _float32(weight), f"{name}.bias": _float32(bias)}


def _norm(name: str, theirs: dict[str, Array], source: str) -> dict[str, Array]:
    return {
        f"{name}.gain": _float32(theirs[f"{source}.weight"]),
        f"{name}.bias": _float32(theirs[f"{source}.bias"]),
    }


def _encoder_weights(
    theirs: dict[str, Array], layers: int, first_position: int
) -> dict[str, Array]:
    characters = _float32(theirs["embeddings.word_embeddings.weight"])  # [V, C]
    positions = _float32(theirs["embeddings.position_embeddings.weight"])  # [T, C]
    segments = _float32(theirs["embeddings.token_type_embeddings.weight"])  # [2, C]
    ours = {
        "encoder.embeddings.characters.table": characters,
        # A lone passage is all segment 0, so that embedding is added here once and for all.
        "encoder.embeddings.positions.table": positions[first_position:] + segments[0],
    }
    ours |= _norm("encoder.embeddings.norm", theirs, "embeddings.LayerNorm")
    for i in range(layers):
        block = f"encoder.blocks.{i}"
        layer = f"encoder.layer.{i}"
        qkv = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        ours |= _linear(f"{block}.attention.qkv", theirs, *qkv)
        for name, source in _BLOCK_NAMES.items():
            convert = _norm if source.endswith("LayerNorm") else _linear
            ours |= convert(f"{block}.{name}", theirs, f"{layer}.{source}")
    return ours


# The classifier and its labels


def _label_names(config: dict[str, Any]) -> list[str]:
    """In the order of the classifier's outputs."""
    names = config.get("id2label", {})
    return [names[number] for number in sorted(names, key=int)]


def _mark(label: str) -> str | None:
    """The mark that a label puts after its character: none for O, 。 for B, and ， for ， or B-,.

    Quotes and brackets count as no mark, "". None means that the label is not about punctuation.
    """
    if label == "O":
        return ""
    if label == "B":
        return "。"
    symbols = re.sub(r"^[BIES]-", "", label).replace("\\", "、")
    if not all(unicodedata.category(symbol).startswith("P") for symbol in symbols):
        return None
    marks = "".join(MARKS[mark_label(symbol)] for symbol in symbols)
    return marks[:1]


def _with_classifier(model: Model, theirs: dict[str, Array], names: list[str], path: Path) -> Model:
    """The encoder under their output layer, whose labels are the six tags, or else marks."""
    six_tags = SCHEMES["six"].tags
    if sorted(names) == sorted(six_tags):
        head = _linear("head", theirs, "classifier")
        if len(head["head.bias"]) == len(names):  # or else the mismatch is reported later
            our_order = [names.index(tag) for tag in six_tags]
            head = {name: _float32(value[..., our_order]) for name, value in head.items()}
        return replace(model, tags="six", weights={**model.weights, **head})

    marks = [mark for mark in map(_mark, names) if mark is not None]
    require(
        len(marks) == len(names) and "" in marks and any(marks),
        f"{path} is not a punctuator: its labels are {names[:10]}, not O with B or with marks, "
        f"nor {'/'.join(six_tags)}; train it into one with pyseg train --init",
    )
    head = _linear("head", theirs, "classifier")
    return replace(model, labels=marks, weights={**model.weights, **head})
