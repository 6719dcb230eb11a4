"""Looking rows up in a table."""

from .. import Array
from .access import load, store
from .baton import drop_baton, take_baton
from .jit import kernel
from .memory import empty
from .target import LANES


@kernel
def _gather(table: Array, ids: Array, rows: Array) -> None:
    drop_baton()
    for n, row in enumerate(ids):
        for j in range(0, table.shape[1], LANES):
            store(rows, (n, j), load(table, (row, j)))
    take_baton()


def embed(table: Array, ids: Array) -> Array:
    rows = empty((len(ids), table.shape[1]))
    _gather(table, ids, rows)
    return rows
