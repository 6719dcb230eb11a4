"""Looking rows up in a table."""

from .. import Array
from .access import copy_row
from .jit import kernel
from .memory import empty
from .spinlock import acquire_spinlock, release_spinlock


@kernel
def _gather(table: Array, ids: Array, rows: Array) -> None:
    release_spinlock()
    for n, row in enumerate(ids):
        copy_row(table[row], rows[n])
    acquire_spinlock()


def embed(table: Array, ids: Array) -> Array:
    rows = empty((len(ids), table.shape[1]))
    _gather(table, ids, rows)
    return rows
