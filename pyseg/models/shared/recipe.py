"""A recipe: an untrained model, and how to train it."""

from dataclasses import dataclass

from ..model import Model


@dataclass(frozen=True)
class Settings:
    """How to train. A checkpoint stores these, so a run outlives changes to the recipes."""

    batch_size: int  # characters in a step
    learning_rate: float  # of AdamW and Muon, at its peak
    embedding_rate: float  # the learning rate of Adagrad, which trains the embeddings
    muon: bool = False  # whether Muon, and not AdamW, trains `Encoder.hidden_layers`
    int8: bool = False  # whether the encoder's products are in 8 bits, forward and backward
    augment: bool = False  # whether to make up headings, damage and layouts
    head_rate_factor: float = 1.0  # multiplies the learning rate of the output layer
    weight_decay: float = 0.02
    distance_weight: float = 0.0  # of the losses on each character's distances to a break
    mask_rate: float = 0.0  # the share of characters that are hidden, and asked for
    warmup_steps: int = 50
    decay_share: float = 0.6  # the share of the run over which the learning rates fall to zero
    average_steps: int = 0  # the model is the average of about so many steps' weights
    pretrain: bool = False  # whether to train on BERT's two tasks, in place of the marks

    def schedule(self, step: int, progress: float) -> float:
        """The share of the peak learning rates at this step, when `progress` of the run is done."""
        warming_up = (step + 1) / self.warmup_steps
        decaying = (1 - progress) / self.decay_share
        return min(warming_up, 1.0, decaying)


@dataclass(frozen=True)
class Recipe:
    model: Model
    settings: Settings
    # Whether the settings are meant for a model that is trained already. If they are not, a run
    # that starts from one takes the system's gentler `fine_tuning` settings.
    continues: bool = False
    grows: bool = False  # whether that model is first enlarged to this one's size
