"""Sentence breaks and punctuation for Classical Chinese."""

from functools import cache
from os import PathLike
from typing import Any

from pyseg_kernels.threads import set_threads

from .errors import PysegError
from .inference.editions import Editions
from .inference.punctuated import Gap, Pair
from .inference.segmenter import Segmenter
from .inference.words import Words
from .models import open_model

__all__ = [
    "Editions",
    "Gap",
    "Pair",
    "PysegError",
    "Segmenter",
    "Words",
    "load",
    "punctuate",
    "segment",
    "set_threads",
]


def load(
    name_or_dir: str | PathLike[str] = "default", *, backend: str = "auto", precision: str = "auto"
) -> Segmenter:
    """Load the shipped model, a folder that `pyseg train` wrote, or a Hugging Face folder.

    backend: "numpy", "numba", "cupy", or "auto", which starts Numba once there is enough text.
    precision: "fp32", "int8", or "auto", which is int8 on the CPU. "cupy" always uses bfloat16.
    """
    return Segmenter(open_model(name_or_dir), backend, precision)


_default = cache(load)


def punctuate(text: str, **options: Any) -> str:
    """The text, with marks inserted by the shipped model."""
    return _default().punctuate(text, **options)


def segment(text: str, **options: Any) -> list[str]:
    """The text's clauses according to the shipped model. They join to give the text."""
    return _default().segment(text, **options)
