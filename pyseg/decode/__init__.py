"""Pure functions of arrays, between a model's scores and a text's marks.

docs/decoders.md has examples.
"""

from .beam import Beams, beam_search
from .chain import log_partition, marginals, nbest, viterbi
from .sliding import sliding_window

__all__ = [
    "Beams",
    "beam_search",
    "log_partition",
    "marginals",
    "nbest",
    "sliding_window",
    "viterbi",
]
