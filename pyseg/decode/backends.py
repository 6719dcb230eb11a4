"""Which back end a decoder runs on."""

import sys

import pyseg_kernels
from pyseg_kernels import Backend

from ..errors import check_choice

BACKENDS = ("auto", "numpy", "numba")
# In sums of two scores: what NumPy's calls cost at each step, and what makes an input large.
STEP_COST, WORTH_NUMBA = 2000, 1_000_000


def choose_backend(name: str, sums: int, steps: int) -> Backend:
    check_choice("back end", name, BACKENDS)
    if name == "auto":
        large = sums + STEP_COST * steps > WORTH_NUMBA
        name = "numba" if large or "pyseg_kernels.cpu" in sys.modules else "numpy"
    return pyseg_kernels.backend(name)
