"""Recipes: an architecture, and how to train it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..models.language import LanguageArchitecture
from ..models.model import AnyArchitecture, Decoding, Model
from ..models.recurrent import RecurrentArchitecture
from ..models.templates import TemplateArchitecture
from ..models.transformer import Architecture
from ..text.characters import MARKS
from ..text.vocabulary import Vocabulary

MARK_SETS = {1: ("", "。"), 6: tuple(mark for mark in MARKS if mark != "、")}  # of CLM1 and CLM6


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
    masked: float = 0.0  # the share of characters that are hidden, and asked for beside the marks
    warmup: int = 50  # steps
    cooldown: float = 0.6  # the share of the run over which the rates fall to zero
    pretrain: bool = False  # on BERT's two tasks, in place of the marks

    def schedule(self, step: int, progress: float) -> float:
        """The share of the peak rates at this step, when `progress` of the run is done."""
        return min((step + 1) / self.warmup, 1.0, (1 - progress) / self.cooldown)


@dataclass(frozen=True)
class Recipe:
    """The fields after the first two are those of `Model`."""

    architecture: AnyArchitecture
    settings: Settings
    pairs: bool = False
    labels: Sequence[str] = MARKS
    window: int = Model.window
    threshold: float = Model.threshold
    tags: str = Model.tags
    crf: bool = False
    decoding: Decoding = field(default_factory=Decoding)

    def model(self, vocabulary: Vocabulary) -> Model:
        """Without weights."""
        shared = {name: value for name, value in vars(self).items() if name != "settings"}
        return Model(vocabulary=vocabulary, **shared)


DEFAULT = Architecture(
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
LARGE = replace(
    DEFAULT,
    layers=9,
    width=256,
    heads=4,
    hidden=768,
    max_length=256,
    bigram_buckets=480_000,
    bigram_dropout=0.6,
)
BERT = Architecture(layers=4, width=256, heads=4, hidden=1024, max_length=128)

_BERT_SETTINGS = Settings(
    characters=4096, rate=0.002, table_rate=0.3, muon=True, int8=True, side_weight=0.0, warmup=200
)
_BERT = Recipe(BERT, _BERT_SETTINGS, window=64, tags="bi")
_RECURRENT_SETTINGS = Settings(
    characters=4096, rate=0.003, table_rate=0.3, muon=True, int8=True, side_weight=0.0
)

RECIPES = {
    "default": Recipe(
        DEFAULT,
        Settings(characters=8192, rate=0.003, table_rate=0.1, muon=True, int8=True, augment=True),
        pairs=True,
        threshold=0.45,
        decoding=Decoding(heading_odds=5.0),
    ),
    # The shipped model. On a GPU it sees the corpus many times over, so it is kept from learning it by heart.
    "large": Recipe(
        LARGE,
        Settings(
            81920,
            0.0025,
            table_rate=0.1,
            muon=True,
            augment=True,
            weight_decay=0.15,
            masked=0.28,
            warmup=300,
        ),
        window=254,
        pairs=True,
        decoding=Decoding(heading_odds=5.0),
    ),
    "bert-pretrain": replace(
        _BERT,
        architecture=replace(BERT, segments=True),
        settings=replace(_BERT_SETTINGS, pretrain=True),
    ),
    "bert": _BERT,
    "bert-crf": replace(_BERT, crf=True),
    "bert-bilstm-crf": replace(_BERT, architecture=replace(BERT, lstm=True), crf=True),
    "bilstm-crf": Recipe(
        RecurrentArchitecture("lstm", layers=2, width=128, dropout=0.1),
        _RECURRENT_SETTINGS,
        window=64,
        tags="six",
        crf=True,
    ),
    "bigru": Recipe(
        RecurrentArchitecture("gru", layers=1, width=256, dropout=0.0),
        _RECURRENT_SETTINGS,
        window=64,
        tags="six",
        decoding=Decoding(transition_weight=1.4, length_penalty=0.3),
    ),
    "gru-lm": Recipe(
        LanguageArchitecture(embedding=128, width=256, classes=96),
        _RECURRENT_SETTINGS,
        labels=MARK_SETS[1],
        decoding=Decoding(beam=15, history=6, length_penalty=0.65),
    ),
    "crf": Recipe(
        TemplateArchitecture(buckets=2**22),
        Settings(characters=4096, rate=0.02, table_rate=0.1, muon=False, side_weight=0.0, warmup=1),
        tags="six",
        crf=True,
    ),
    "toy": Recipe(
        replace(
            DEFAULT,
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


def fine_tuning(model: Model) -> Settings:
    """Gentle settings for a model that has been trained already."""
    if not isinstance(model.architecture, Architecture):
        return replace(_RECURRENT_SETTINGS, rate=0.001, table_rate=0.03, warmup=10)
    if model.architecture.post_norm:
        # Embeddings that began here have a deviation near 1, and a published BERT's near 0.04.
        if model.weights["encoder.embeddings.characters.table"].std() > 0.5:
            return replace(_BERT_SETTINGS, rate=0.001, table_rate=0.15, warmup=50)
        # That is a body that is easily upset, often under a new head.
        return Settings(
            characters=1024,
            rate=5e-5,
            table_rate=0.001,
            muon=False,
            head_gain=40,
            side_weight=0.0,
            warmup=10,
        )
    return Settings(
        characters=4096,
        rate=1.5e-4,
        table_rate=0.01,
        muon=True,
        int8=True,
        augment=True,
        side_weight=0.0,
        warmup=10,
    )
