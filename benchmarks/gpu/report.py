"""What comes before any timing on a GPU."""

import sys
from functools import partial

from pyseg_kernels.gpu.cuda import cupy

from . import checks, model_checks


def check_everything() -> None:
    """One failure does not hide the others, since time on a GPU is short."""
    everything = {check.__name__: check for check in checks.CHECKS}
    everything |= {
        f"model {name}": partial(model_checks.model_agrees, name) for name in model_checks.SMALL
    }
    failed = []
    for name, check in (everything | {"many blocks at once": checks.crowded}).items():
        try:
            check()
            print(f"checked {name}", file=sys.stderr)
        except Exception as error:
            print(f"FAILED {name}: {error!r}", file=sys.stderr)
            failed.append(name)
    if failed:
        sys.exit(f"nothing is timed, because these differ from the reference: {', '.join(failed)}")


def hardware() -> str:
    return str(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())
