"""Text in, text out, with the shipped model: through Python, and as a command with its start-up."""

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import pyseg
import pyseg_kernels
from pyseg_kernels import Array
from pyseg_kernels.threads import thread_count

from . import formats
from .inference import runtimes
from .models import SYSTEMS, VOCABULARY, random_model
from .timing import Bench, Contenders, Row

BOOK, BERT_SHARE = 400_000, 2048  # characters. BERT's time for its share is scaled up to the book.
BERT_BATCH = (8, 128)


def _text(size: int) -> str:
    """Random characters, as unevenly common as real ones, in paragraphs of 100 on average."""
    rng = np.random.default_rng(0)
    characters = np.array([forms[0] for forms in pyseg.load().model.vocabulary.forms if forms])
    text = characters[(len(characters) ** rng.random(size)).astype(int) - 1]
    text[rng.random(size) < 0.01] = "\n"
    return "".join(text)


def _python(*args: str, cold: bool = False) -> bytes:
    """`cold` gives it an empty kernel cache, as after an install."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cold else {})
        return subprocess.run(
            [sys.executable, *args], env=environment, capture_output=True, check=True
        ).stdout


def _check(case: str, text: str, run: Callable[[], str | bytes]) -> None:
    result = run()
    result = result.decode() if isinstance(result, bytes) else result
    if result == text or formats.unpunctuated(result) != text:
        raise AssertionError(f"{case} did not give the text back with marks")


def _bert() -> Contenders:
    """The usual punctuator's forward pass alone, on BERT_SHARE characters with no overlap."""
    model = random_model(SYSTEMS["bert-12x768"])
    ids = np.random.default_rng(0).integers(VOCABULARY, size=BERT_SHARE).reshape(-1, *BERT_BATCH)

    def read_all(logits: Callable[[Array], Array]) -> list[Array]:
        return [logits(batch) for batch in ids]

    peers: Contenders = {}
    for name, logits in runtimes(model, "int8").items():
        logits(ids[0])
        peers[name] = partial(read_all, logits)
    return peers


def run(bench: Bench) -> Iterator[Row]:
    ours, numpy = pyseg.load(backend="numba"), pyseg.load(backend="numpy")
    for size in (20, 200, 5000) if bench.quick else (20, 200, 2000, 50_000):
        if bench.wants(case := f"python {size} characters"):
            text = _text(size)
            for model in (ours, numpy):
                _check(case, text, partial(model.punctuate, text))
            yield from bench.race(
                case, partial(ours.punctuate, text), {"numpy": partial(numpy.punctuate, text)}
            )

    commands = [(200, True), (20_000, False)]  # characters, and whether the cache is empty
    if not bench.quick:
        commands += [(20_000, True), (BOOK, False)]
    for package in (pyseg, pyseg_kernels):  # as pip does when it installs them
        compileall.compile_dir(Path(str(package.__file__)).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.txt")
        for size, cold in commands:
            if bench.wants(case := f"command {size} characters{', first run' if cold else ''}"):
                path.write_bytes((text := _text(size)).encode())
                arguments = ["-m", "pyseg", "punctuate", str(path)]
                arguments += ["--threads", str(thread_count())]
                command = partial(_python, *arguments, cold=cold)
                _check(case, text, command)
                floor: Contenders = {"import-numba": partial(_python, "-c", "import numba")}
                for row in bench.race(case, command, floor | (_bert() if size == BOOK else {})):
                    scale = size / BERT_SHARE if row.peer not in floor else 1
                    yield replace(
                        row, peer_seconds=scale * row.peer_seconds, ratio=scale * row.ratio
                    )
    yield from formats.run(bench)
