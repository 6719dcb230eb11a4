"""Reading what earlier releases stored. Each function takes format 1 to format 2."""

import re
from typing import Any

from ..arrays import Array

# Each pattern is replaced wherever it is found in the name of a weight or of a moment.
_TENSOR_NAMES = {
    r"^tagger\.": "network.",
    r"encoder\.lstm\.": "lstm.",
    r"^side_heads\.": "distance_heads.",
    r"^cloze\.": "masked_head.",
}
_GRU_LM_NAMES = {r"encoder\.blocks\.0\.": "encoder.gru."}
_SETTINGS_NAMES = {
    "characters": "batch_size",
    "rate": "learning_rate",
    "table_rate": "embedding_rate",
    "head_gain": "head_rate_factor",
    "side_weight": "distance_weight",
    "masked": "mask_rate",
    "warmup": "warmup_steps",
    "cooldown": "decay_share",
}
_PUNCTUATOR_FIELDS = ("convolution", "bigram_buckets", "bigram_width", "bigram_dropout")


def upgrade_description(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had four kinds of network, and told the systems apart by their options."""
    new = dict(old)
    network = new.pop("network")
    config = dict(new.pop("architecture"))
    new["lstm"] = config.pop("lstm", False)
    new["layout"] = False
    new["decoding"] = {key: x for key, x in old["decoding"].items() if key != "heading_odds"}

    if network == "transformer":
        system = "bert" if config.pop("post_norm") else "punctuator"
        config["positions"] = config.pop("max_length")
        del config["rotary"]  # which only the punctuator had
        if system == "bert":
            config = {key: x for key, x in config.items() if key not in _PUNCTUATOR_FIELDS}
            # Only an imported vocabulary lacks a frame of its own for a cut window.
            config["imported"] = old["vocabulary"]["cut_start"] == old["vocabulary"]["start"]
    elif network == "recurrent":
        system = {"lstm": "bilstm_crf", "gru": "bigru"}[config.pop("cell")]
    else:
        system = {"templates": "ngram_crf", "language": "gru_lm"}[network]
    return new | {"system": system, "config": config}


def upgrade_tensors(tensors: dict[str, Array], system: str) -> dict[str, Array]:
    """For a model's weights, or a checkpoint's weights and moments."""
    patterns = _TENSOR_NAMES | (_GRU_LM_NAMES if system == "gru_lm" else {})
    renamed = {}
    for name, value in tensors.items():
        for pattern, replacement in patterns.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = value
    return renamed


def upgrade_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {_SETTINGS_NAMES.get(name, name): value for name, value in settings.items()}
