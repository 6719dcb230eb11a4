"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def _quota(folder: Path) -> float:
    """The cores' worth of time that one cgroup allows, or infinity."""
    # A missing file, or a quota of "max" in version 2 or of -1 in version 1, means no limit.
    with suppress(OSError, ValueError):
        if (folder / "cpu.max").exists():
            quota, period = (folder / "cpu.max").read_text().split()
        else:
            quota = (folder / "cpu.cfs_quota_us").read_text()
            period = (folder / "cpu.cfs_period_us").read_text()
        if int(quota) > 0 and int(period) > 0:
            return int(quota) / int(period)
    return math.inf


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """Those of this process's cgroups and of all their ancestors, any of which may set a quota.

    A container sees its own cgroup at the top, whatever its path says.
    """
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for line in memberships:  # "0::/a/b" in version 2, and "4:cpu,cpuacct:/a/b" in version 1
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                yield root / "sys/fs/cgroup" / controllers / group


def usable_cores(root: Path = Path("/")) -> int:
    """Those that it may run on, or fewer under a CPU quota, such as `docker run --cpus` sets."""
    cores = os.process_cpu_count() or 1
    return math.ceil(min([cores, *map(_quota, _cgroup_folders(root))]))
