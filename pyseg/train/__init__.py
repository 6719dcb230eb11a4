"""Training. `train` does what `python -m pyseg.train` does, and docs/training.md explains both."""

from .training import train

__all__ = ["train"]
