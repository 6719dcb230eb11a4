"""Check, interleave, take medians."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from statistics import median
from typing import Any

import numpy as np

from .peak import peak

# By name. "peer/setting" is one way to run a peer, and only a peer's fastest setting is reported.
Contenders = dict[str, Callable[[], Any]]

PATIENCE = 6  # seconds, after which three rounds of a case are enough; after ten times that, any
HEADER = "| case | pyseg, ms | of peak | peer | peer, ms | ratio |\n|---|--:|--:|---|--:|--:|"


def milliseconds(seconds: float) -> str:
    return np.format_float_positional(1e3 * seconds, 3, fractional=False, trim="-")


@dataclass
class Row:
    case: str
    peer: str
    setting: str
    seconds: float
    peer_seconds: float
    ratio: float  # the peer's time over ours
    share_of_peak: float | None
    error: float | None = None  # as a share of the norm of a result in doubles

    def turned(self, case: str, peer: str) -> Row:
        """The same race from the peer's side, for when many cases raced one baseline."""
        share = self.share_of_peak and self.share_of_peak / self.ratio
        return Row(case, peer, "", self.peer_seconds, self.seconds, 1 / self.ratio, share)

    def __str__(self) -> str:
        share = "" if self.share_of_peak is None else f"{self.share_of_peak:.0%}"
        peer = f"{self.peer} ({self.setting})" if self.setting else self.peer
        ours, theirs = milliseconds(self.seconds), milliseconds(self.peer_seconds)
        case = self.case if self.error is None else f"{self.case} (off by {self.error:.0e})"
        return f"| {case} | {ours} | {share} | {peer} | {theirs} | {self.ratio:.2f} |"


@cache
def installed(*packages: str) -> bool:
    missing = [package for package in packages if find_spec(package) is None]
    if missing:
        print(
            f"leaving out the peers that need {', '.join(missing)}: pip install '.[peers]'",
            file=sys.stderr,
        )
    return not missing


def check(name: str, actual: Any, expected: Any, tolerance: float) -> float:
    """Nothing is timed unless its result is right, to within this share of the result's norm."""
    error = np.linalg.norm(np.ravel(np.asarray(actual)) - np.ravel(expected)) / np.linalg.norm(
        expected
    )
    if not error <= tolerance:
        raise AssertionError(f"{name} is off by {error:.2g}, and {tolerance} is allowed")
    return float(error)


def _settle() -> None:
    """Wait for the last contender's threads to stop spinning."""
    for _ in range(100):
        busy = time.process_time()
        time.sleep(0.01)
        if time.process_time() - busy < 0.002:
            return


def _turn(function: Callable[[], Any], seconds: float) -> float:
    """The median time of as many calls as fit in `seconds`."""
    _settle()
    times: list[float] = []
    while sum(times) < seconds:
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return median(times)


@dataclass
class Bench:
    quick: bool
    only: str

    def wants(self, case: str) -> bool:
        return self.only in case

    def race(
        self,
        case: str,
        ours: Callable[[], Any],
        peers: Contenders,
        operations: float = 0,
        precision: str = "fp32",
    ) -> Iterator[Row]:
        """The contenders take turns, round after round. Each has run once before, as a check."""
        everyone = {"": ours} | peers
        turns: dict[str, list[float]] = {name: [] for name in everyone}
        peaks = []  # one for each round, since a shared machine's speed drifts
        started = time.perf_counter()
        for finished in range(1, 1 + (3 if self.quick else 7)):
            for name, function in everyone.items():
                turns[name].append(_turn(function, 0.03 if self.quick else 0.06))
            if operations:
                _settle()
                peaks.append(peak(precision))
            if time.perf_counter() - started > (PATIENCE if finished >= 3 else 10 * PATIENCE):
                break
        seconds = {name: median(times) for name, times in turns.items()}
        share = operations / seconds[""] / max(peaks) if operations else None
        for peer in dict.fromkeys(name.partition("/")[0] for name in peers):
            best = min(
                (name for name in peers if name.partition("/")[0] == peer), key=seconds.__getitem__
            )
            yield Row(
                case,
                peer,
                best.partition("/")[2],
                seconds[""],
                seconds[best],
                seconds[best] / seconds[""],
                share,
            )
