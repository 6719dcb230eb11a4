"""Looking rows up in a table."""

from .. import Array
from .access import copy_row
from .baton import drop_baton, take_baton
from .jit import kernel
from .memory import empty


@kernel
def _gather(table: Array, ids: Array, rows: Array) -> None:
    drop_baton()
    for n, row in enumerate(ids):
        copy_row(table[row], rows[n])
    take_baton()


def embed(table: Array, ids: Array) -> Array:
    rows = empty((len(ids), table.shape[1]))
    _gather(table, ids, rows)
    return rows
