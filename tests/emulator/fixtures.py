"""Putting the stand-in in CuPy's place for one module of tests."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import pyseg_kernels

from .compiler import Compiler

FILES = sorted(path.name for path in Path(pyseg_kernels.__file__).with_name("gpu").glob("*.cu"))


def need(found, what):
    """Skip for want of a compiler, except where they are all meant to be installed."""
    if not found:
        (pytest.fail if os.environ.get("PYSEG_TEST_COMPILERS") else pytest.skip)(
            f"{what} is not installed"
        )


def _forget_the_back_end():
    for name in [
        name for name in sys.modules if name.startswith(("pyseg_kernels.gpu", "benchmarks.gpu"))
    ]:
        del sys.modules[name]
        package, _, module = name.rpartition(".")
        if package in sys.modules:
            vars(sys.modules[package]).pop(module, None)


@contextmanager
def as_cupy(module):
    """The back end is imported afresh inside this, and again after it. None makes CuPy absent."""
    real = sys.modules.get("cupy")
    _forget_the_back_end()
    sys.modules["cupy"] = module
    try:
        yield
    finally:
        _forget_the_back_end()
        del sys.modules["cupy"]
        sys.modules.update({"cupy": real} if real else {})


@contextmanager
def with_pathfinder(module):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(sys.modules, "cuda.pathfinder", module)
        yield


@pytest.fixture(scope="module")
def stand_in():
    from . import cublas, cupy

    found = SimpleNamespace(abs_path="libcublasLt.so")
    pathfinder = SimpleNamespace(load_nvidia_dynamic_lib=lambda name: found)
    with as_cupy(cupy):
        with with_pathfinder(pathfinder), patch("ctypes.CDLL", return_value=cublas):
            pyseg_kernels.backend("cupy")
        yield cupy


@pytest.fixture(scope="session")
def compiler(tmp_path_factory, pytestconfig):
    need(shutil.which("g++") and os.name == "posix", "g++")
    cache = getattr(pytestconfig, "cache", None)
    return Compiler(cache.mkdir("emulator") if cache else tmp_path_factory.mktemp("emulator"))


@pytest.fixture(scope="module")
def gpu(stand_in, compiler):
    """The real back end, on the emulator."""
    from pyseg_kernels.gpu.launch import _module

    with (
        patch.object(stand_in.machine, "compiler", compiler),
        patch("pyseg_kernels.gpu.autotune.HEAD_START", 1),
        patch("pyseg_kernels.gpu.cublas.WORKSPACE_BYTES", 16),
        ThreadPoolExecutor(2) as pool,
    ):
        list(pool.map(_module, FILES))
        yield pyseg_kernels.backend("cupy")
