"""Reading a BERT or RoBERTa folder that transformers saved: config.json, model.safetensors, vocab.txt."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyseg_kernels import Array, reference

from ..errors import PysegError
from ..files import read_text
from ..text.characters import MARKS, mark_label
from ..text.vocabulary import Vocabulary
from .bert import Bert
from .model import Model
from .storage import REMEDY, read_json, read_tensors

CONFIG = "config.json"
_SUPPORTED = {
    "model_type": ("bert", "roberta"),
    "hidden_act": ("gelu",),
    "position_embedding_type": ("absolute",),
}
_BLOCK_NAMES = {
    "attention.out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward.up": "intermediate.dense",
    "feed_forward.down": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}


def _mark(label: str) -> str | None:
    """The mark that a label puts after its character: "" for O, 。 for a bare B, and ， for ， or B-,.

    Quotes and brackets count as no mark. None means that the label is not about punctuation.
    """
    if label in ("O", "B"):
        return "。" if label == "B" else ""
    symbols = re.sub(r"^[BIES]-", "", label).replace("\\", "、")
    if not all(unicodedata.category(symbol).startswith("P") for symbol in symbols):
        return None
    return "".join(MARKS[mark_label(symbol)] for symbol in symbols)[:1]


def _labels(config: dict[str, Any], path: Path) -> list[str]:
    names = [
        name
        for _, name in sorted(config.get("id2label", {}).items(), key=lambda item: int(item[0]))
    ]
    marks = [mark for name in names if (mark := _mark(name)) is not None]
    if len(marks) < len(names) or "" not in marks or not any(marks):
        raise PysegError(
            f"{path} is not a punctuator: its labels are {names[:10]}, not O with B or with marks; "
            "train it into one with python -m pyseg.train --init"
        )
    return marks


def _vocabulary(path: Path, size: int) -> Vocabulary:
    if not path.is_file():
        raise PysegError(f"{path} is missing; copy it from the model's tokenizer")
    tokens = (
        read_text(path).removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
    )
    if len(tokens) > size or not {"[UNK]", "[CLS]", "[SEP]"} <= set(tokens):
        raise PysegError(
            f"{path} should have at most {size} tokens, with [UNK], [CLS] and [SEP]; {REMEDY}"
        )
    unknown, start, end = (tokens.index(token) for token in ("[UNK]", "[CLS]", "[SEP]"))
    return Vocabulary(
        Vocabulary.forms_of(tokens + [""] * (size - len(tokens))), unknown, start, end, start, end
    )


def _weights(
    stored: dict[str, Array], layers: int, first_position: int, with_head: bool
) -> dict[str, Array]:
    theirs = {
        re.sub(r"^(ro)?berta?\.", "", name)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias"): value
        for name, value in stored.items()
    }
    ours = {
        "encoder.embeddings.characters.table": theirs["embeddings.word_embeddings.weight"],
        # A lone passage is all segment 0, so that embedding is added here once and for all.
        "encoder.embeddings.positions.table": theirs["embeddings.position_embeddings.weight"][
            first_position:
        ]
        + theirs["embeddings.token_type_embeddings.weight"][0].astype(np.float32),
    }

    def take(name: str, *sources: str) -> None:
        """PyTorch keeps a linear weight as [outputs, inputs]. Several sources are joined side by side."""
        weight = np.concatenate([theirs[f"{source}.weight"] for source in sources]).T
        ours[f"{name}.gain" if weight.ndim == 1 else f"{name}.weight"] = weight
        ours[f"{name}.bias"] = np.concatenate([theirs[f"{source}.bias"] for source in sources])

    take("encoder.embeddings.norm", "embeddings.LayerNorm")
    for i in range(layers):
        block, layer = f"encoder.blocks.{i}", f"encoder.layer.{i}"
        take(
            f"{block}.attention.qkv",
            *(f"{layer}.attention.self.{part}" for part in ("query", "key", "value")),
        )
        for name, source in _BLOCK_NAMES.items():
            take(f"{block}.{name}", f"{layer}.{source}")
    if with_head:
        take("head", "classifier")
    return {name: np.ascontiguousarray(value, np.float32) for name, value in ours.items()}


def import_model(folder: Path, encoder_only: bool = False) -> Model:
    """A token classifier; or with `encoder_only`, any encoder, with no output layer yet."""
    path, weights_path = folder / CONFIG, folder / "model.safetensors"
    config = read_json(path)
    for key, supported in _SUPPORTED.items():
        if (value := config.get(key) or supported[0]) not in supported:
            raise PysegError(
                f"{path} has {key} {value!r}; use a model with {' or '.join(supported)}"
            )
    if not weights_path.is_file():
        raise PysegError(
            f"{weights_path} is missing; save the model again with transformers' save_pretrained"
        )
    labels = MARKS if encoder_only else _labels(config, path)
    # RoBERTa numbers its positions from just after the padding id.
    first_position = (
        config.get("pad_token_id", 1) + 1 if config.get("model_type") == "roberta" else 0
    )
    try:
        bert = Bert(
            imported=True,
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            heads=config["num_attention_heads"],
            hidden=config["intermediate_size"],
            positions=config["max_position_embeddings"] - first_position,
            dropout=config.get("hidden_dropout_prob", 0.1),
            eps=config.get("layer_norm_eps", 1e-12),
        )
        vocabulary = _vocabulary(folder / "vocab.txt", config["vocab_size"])
        weights = _weights(
            read_tensors(weights_path)[0], bert.layers, first_position, not encoder_only
        )
    except KeyError as error:
        raise PysegError(f"{path} or {weights_path.name} lacks {error}; {REMEDY}") from None
    model = Model(
        bert,
        vocabulary,
        weights,
        labels,
        window=min(Model.window, bert.max_length - 2),
    )
    # An encoder's weights are checked under a blank output layer, which is then left out again.
    blank = model.network(reference).weights()
    head = {name: blank[name] for name in ("head.weight", "head.bias")}
    if mismatch := replace(model, weights=head | weights).mismatch():
        raise PysegError(f"{weights_path} does not match {CONFIG}: {mismatch}; {REMEDY}")
    return model
