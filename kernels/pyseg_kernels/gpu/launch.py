"""Compiling the .cu files, and calling their kernels.

CuPy hands a kernel the raw bytes of its arguments, so one of the wrong type gives nonsense and no
error. Here each argument is made to fit the kernel's own declaration, and sizes are read from the
source too.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import Array
from .cuda import BF16, cupy

FOLDER = Path(__file__).parent
OPTIONS = ("--std=c++17",)
NULL = np.uint64(0)  # CuPy does not pass None as a null pointer
TYPES: dict[str, np.dtype[Any]] = {
    "bf16": BF16,
    "bool": np.dtype(np.bool_),
    "float": np.dtype(np.float32),
    "int": np.dtype(np.int32),
    "long long": np.dtype(np.int64),
    "signed char": np.dtype(np.int8),
    "unsigned char": np.dtype(np.uint8),
    "unsigned long long": np.dtype(np.uint64),
}


@cache
def source(file: str) -> str:
    """A file with its headers written in, so that CuPy's cache notices a change to them."""
    text = (FOLDER / file).read_text(encoding="ascii").replace("#pragma once\n", "")
    return re.sub(r'#include "(.+)"', lambda include: source(include[1]), text)


def constant(file: str, name: str) -> int:
    (value,) = re.findall(rf"constexpr int {name} = (\d+);", source(file))
    return int(value)


def declarations(code: str) -> dict[str, tuple[str, list[str]]]:
    """For each kernel, the name of its block size and the types of its parameters."""
    found = {}
    # KERNEL(threads) name(parameters). A name that ends in ##D has a variant for each KERNELS(D).
    pattern = r"KERNEL\((\w+)[^)]*\)\s+(\w+)(##D)?\(([^)]*)\)"
    for threads, name, has_variants, parameters in re.findall(pattern, code.replace("\\\n", "")):
        types = [parameter.strip().rpartition(" ")[0] for parameter in parameters.split(",")]
        variants = re.findall(r"KERNELS\((\d+)\)", code) if has_variants else [""]
        for variant in variants:
            found[name + variant] = threads, types
    return found


def _readable(dtype: np.dtype[Any], x: Array | None) -> Any:
    """An input is copied to the device, converted and made contiguous, if it needs to be."""
    return NULL if x is None else cupy.asarray(x, dtype, "C")


def _writable(dtype: DTypeLike, x: Array | None) -> Any:
    if x is None:
        return NULL
    if not (isinstance(x, cupy.ndarray) and x.dtype == dtype and x.flags.c_contiguous):
        raise TypeError(
            f"a kernel can write only to a contiguous device array of {dtype}, not {x.dtype}"
        )
    return x


def address(x: Array, dtype: DTypeLike) -> int:
    """For an array that reaches the device in some other way than as a kernel's argument."""
    return _writable(dtype, x).data.ptr


def _converter(declared: str) -> Callable[[Any], Any]:
    """What makes an argument fit a parameter of this C type."""
    dtype = TYPES[declared.removeprefix("const ").removesuffix("*")]
    if not declared.endswith("*"):
        return dtype.type
    return partial(_readable if declared.startswith("const ") else _writable, dtype)


@cache
def _module(file: str) -> Any:
    return cupy.RawModule(code=source(file), options=OPTIONS)


class Kernel:
    """kernel(blocks, *arguments) queues it and returns. The first call compiles its file."""

    def __init__(self, file: str, name: str, shared_bytes: int = 0) -> None:
        threads, types = declarations(source(file))[name]
        self.file = file
        self.name = name
        self.shared_bytes = shared_bytes
        self.threads = (constant(file, threads),)
        self.converters = [_converter(declared) for declared in types]

    @cached_property
    def function(self) -> Any:
        function = _module(self.file).get_function(self.name)
        if self.shared_bytes:  # more than 48 KiB has to be asked for
            function.max_dynamic_shared_size_bytes = self.shared_bytes
        return function

    def __call__(self, blocks: int | tuple[int, ...], *arguments: Any) -> None:
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        if all(grid):
            converted = [convert(x) for convert, x in zip(self.converters, arguments, strict=True)]
            self.function(grid, self.threads, tuple(converted), shared_mem=self.shared_bytes)


THREADS = constant("common.cuh", "THREADS")
WARPS = constant("common.cuh", "WARPS")
PACK = constant("common.cuh", "PACK")
BAND = constant("common.cuh", "BAND")
STRIPE = constant("common.cuh", "STRIPE")


def cover(size: int, step: int) -> int:
    """How many steps it takes to cover `size`."""
    return -(-size // step)


def whole_packs(width: int) -> int:
    return PACK * cover(width, PACK)


def thread_per_pack(rows: int, width: int) -> int:
    return cover(rows * cover(width, PACK), THREADS)


def thread_per_row(rows: int) -> int:
    return cover(rows, THREADS)


def warp_per_row(rows: int) -> int:
    return cover(rows, WARPS)


def bands_and_stripes(rows: int, width: int) -> tuple[int, int]:
    return cover(rows, BAND), cover(width, STRIPE)


def either_precision(x: Array) -> tuple[Array | None, Array | None]:
    """For a kernel that reads fp32 through one parameter, or else bf16 through the next."""
    return (None, x) if x.dtype == BF16 else (x, None)


def activations(*shape: int) -> Array:
    """Room for a kernel's result. CuPy's pool reuses memory, so this does not call the driver."""
    return cupy.empty(shape, BF16)
