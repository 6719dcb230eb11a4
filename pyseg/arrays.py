"""Arrays that hold several sequences end to end, with their `lengths` beside them.

The kernels take batches in this form too, so the helpers are theirs. The text modules need
nothing else from the kernels, and get these from here.
"""

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import (
    first_rows,
    last_rows,
    positions,
    run_rows,
    spans,
    split_evenly,
)

__all__ = ["Array", "first_rows", "last_rows", "positions", "run_rows", "spans", "split_evenly"]
