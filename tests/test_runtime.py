"""The kernels on other processors, in a read-only install, under threads and after fork."""

import multiprocessing
import platform
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import PASSAGE, python

import pyseg
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.train.trainer import Trainer
from pyseg_kernels import cpu, threads
from pyseg_kernels.cpu.target import BYTE_DOT, FEATURES

TEXT = "\n".join([PASSAGE * 3] * 40)
AVX2 = "avx,avx2,fma"
PROCESSORS = {  # by their instruction for bytes
    "portable": "",
    "avx2": AVX2,
    "vnni256": f"{AVX2},avxvnni",
    "avx512": f"{AVX2},avx512f,avx512bw,avx512vl,avx512dq",
}
COMPILE_ONE = (
    "import numpy as np; from pyseg_kernels import cpu; print(cpu.dropout(np.ones(3, 'f'), 0.0, 1))"
)


@pytest.mark.parametrize("name", [name for name in PROCESSORS if name != BYTE_DOT])
def test_kernels_for_lesser_processors(name):
    """This processor's own are tested everywhere else."""
    features = PROCESSORS[name]
    wanted = set(filter(None, features.split(",")))
    if not wanted <= FEATURES:
        pytest.skip(f"{platform.machine()} here cannot run {features}")
    tests = [Path(__file__).with_name(f"test_{name}.py") for name in ("kernels", "blocks")]
    tests += ["-k", "not test_blocks or (int8 and True)"]  # each other case is compiled anew
    flags = ",".join(f"+{feature}" for feature in sorted(wanted))
    result = python(
        "-m", "pytest", "-q", *tests, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=flags
    )
    assert result.returncode == 0, result.stdout.decode()


def test_compiling_is_announced_and_cached(tmp_path):
    first, second = (python("-c", COMPILE_ONE, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count(b"compiling") == 1
    assert (second.stdout, second.stderr) == (first.stdout, b"")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_is_made_again(tmp_path, suffix):
    def run():
        return python("-c", COMPILE_ONE, NUMBA_CACHE_DIR=str(tmp_path))

    expected = run().stdout
    for path in tmp_path.rglob(f"*.{suffix}"):
        path.write_bytes(path.read_bytes()[:100])
    mended, cached = run(), run()
    assert mended.stdout == cached.stdout == expected
    assert b"compiling" in mended.stderr
    assert cached.stderr == b""


def test_kernels_run_when_the_disk_is_full(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10));"
    result = python("-c", full + COMPILE_ONE, NUMBA_CACHE_DIR=str(tmp_path))
    assert result.stdout.strip() == b"[1. 1. 1.]", result.stderr.decode()


def test_kernels_run_where_no_cache_can_be_written():
    refuse_writes = (
        "from numba.core import caching\n"
        "def refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
    )
    result = python("-c", refuse_writes + COMPILE_ONE)
    assert result.stdout.strip() == b"[1. 1. 1.]", result.stderr.decode()
    assert b"compiling" in result.stderr


def test_a_paragraph_does_not_import_numba_and_a_book_does():
    script = (
        f"import pyseg, sys; pyseg.punctuate({PASSAGE!a}); print('numba' in sys.modules);"
        f"pyseg.punctuate({PASSAGE!a} * 1000); print('numba' in sys.modules)"
    )
    assert python("-c", script).stdout.split() == [b"False", b"True"]


def test_one_model_in_many_threads(erratic_model):
    model = pyseg.Segmenter(erratic_model, "numba")
    texts = [TEXT[start:] for start in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(model.punctuate, texts)) == list(map(model.punctuate, texts))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_a_used_model_in_other_processes(erratic_model, method):
    model = pyseg.Segmenter(erratic_model, "numba")
    expected = model.punctuate(TEXT)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(model.punctuate, [TEXT] * 2).get(timeout=120) == [expected] * 2


@pytest.mark.parametrize("count", [1, 3])
def test_the_thread_count_is_obeyed(count):
    def work(item):
        time.sleep(0.02)
        return item, threading.get_ident()

    before = threads.thread_count()
    pyseg.set_threads(count)
    try:
        items, workers = zip(*threads.parallel_map(work, range(30)), strict=True)
    finally:
        pyseg.set_threads(before)
    assert items == tuple(range(30))
    assert len(set(workers)) == count


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.parallel_map(lambda item: 1 / item, [3, 2, 1, 0, 4])


def test_a_steady_training_step_allocates_no_large_array(erratic_model, rng, monkeypatch):
    monkeypatch.setattr(threads, "_count", 1)
    trainer = Trainer(cpu, erratic_model, RECIPES["default"].settings, seed=0)
    labels = {name: rng.integers(5, size=1024) for name in erratic_model.outputs}
    batch = Batch(rng.integers(50, size=1024), np.full(8, 128), labels)
    for step in range(2):
        trainer.step(batch, step, 1.0)
    tracemalloc.start()
    trainer.step(batch, 2, 1.0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 1024 * erratic_model.system.width  # one activation


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_idle_threads_share_a_lone_sequence_s_products(erratic_model, rng, monkeypatch, precision):
    logits, ids = (
        pyseg.Segmenter(erratic_model, "numba", precision).logits,
        rng.integers(9, size=(1, 23)),
    )
    alone, shares, linear = logits(ids), [], sys.modules["pyseg_kernels.cpu.linear"]
    monkeypatch.setattr(threads, "_count", 3)
    monkeypatch.setattr(linear, "WORTH_A_THREAD", 1)
    monkeypatch.setattr(
        linear,
        "parallel_map",
        lambda f, rows: shares.append(len(rows)) or threads.parallel_map(f, rows),
    )
    np.testing.assert_array_equal(logits(ids), alone)
    assert min(shares) > 1
    shares.clear()
    logits(ids.repeat(100, 0))  # now every thread has sequences of its own
    assert not shares
