"""Recipes: an architecture, and how to train it."""

from dataclasses import dataclass, replace

from ..models.transformer import Architecture


@dataclass(frozen=True)
class Settings:
    """How to train. A checkpoint stores these, so a run outlives changes to the recipes."""

    characters: int  # in a step
    rate: float  # of AdamW and Muon, at its peak
    table_rate: float  # of Adagrad, for the embeddings
    muon: bool  # for the blocks' matrices, in place of AdamW
    int8: bool = False  # the encoder's products in 8 bits, forward and backward
    augment: bool = False  # add headings, damage and run-on lines
    head_gain: float = 1.0  # multiplies the rate of the output layer
    weight_decay: float = 0.02
    side_weight: float = 0.2  # of each side loss
    warmup: int = 50  # steps
    cooldown: float = 0.6  # the share of the run over which the rates fall to zero

    def schedule(self, step: int, progress: float) -> float:
        """The share of the peak rates at this step, when `progress` of the run is done."""
        return min((step + 1) / self.warmup, 1.0, (1 - progress) / self.cooldown)


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    settings: Settings
    pairs: bool = False


_DEFAULT = Architecture(
    layers=8,
    width=192,
    heads=6,
    hidden=768,
    max_length=128,
    post_norm=False,
    rotary=True,
    convolution=5,
    bigram_buckets=240_000,
    bigram_width=32,
    dropout=0.0,
    eps=1e-5,
)

RECIPES = {
    "default": Recipe(
        _DEFAULT,
        Settings(characters=8192, rate=0.003, table_rate=0.6, muon=True, int8=True, augment=True),
        pairs=True,
    ),
    "bert": Recipe(
        Architecture(layers=4, width=256, heads=4, hidden=1024, max_length=128),
        Settings(
            characters=4096, rate=0.0005, table_rate=0.3, muon=False, int8=True, side_weight=0.0, warmup=200
        ),
    ),
    "toy": Recipe(
        replace(
            _DEFAULT,
            layers=2,
            width=64,
            heads=2,
            hidden=128,
            bigram_buckets=4096,
            bigram_width=16,
            dropout=0.2,
        ),
        Settings(characters=512, rate=0.003, table_rate=0.1, muon=True, warmup=10),
    ),
}


def fine_tuning(architecture: Architecture) -> Settings:
    """Gentle settings for a model that has been trained already."""
    if architecture.post_norm:  # a published BERT: a body that is easily upset, often under a new head
        return Settings(
            characters=1024, rate=5e-5, table_rate=0.001, muon=False, head_gain=40, side_weight=0.0, warmup=10
        )
    return Settings(
        characters=4096, rate=3e-4, table_rate=0.03, muon=True, augment=True, side_weight=0.0, warmup=10
    )
