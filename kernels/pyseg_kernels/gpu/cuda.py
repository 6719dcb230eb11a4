"""CuPy, once it is known to work. If it does not, importing this says what is missing."""

import ctypes
from importlib import import_module
from typing import Any

import numpy as np

from .. import BackendError

INSTALL = "in pyseg's folder, pip install '.[cuda13]', or '.[cuda12]' for a driver older than 580"
OTHERWISE = "or choose --backend numba"
INSUFFICIENT_DRIVER, OUT_OF_MEMORY = 35, 2  # CUDA's error codes


def _gist(error: Exception) -> str:
    """CuPy's errors can fill a screen, with the cause in the exception behind them."""
    return str(error.__cause__ or error).strip().partition("\n")[0]


def _import(name: str, what: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        state = "is not installed" if error.name == name else f"does not load ({_gist(error)})"
        raise BackendError(f"{what} {state}; {INSTALL}, {OTHERWISE}") from None


def _device_fault(cupy: Any) -> str | None:
    runtime = cupy.cuda.runtime
    version = runtime.driverGetVersion()
    if not version:
        return "there is no NVIDIA driver; install one on a machine with an NVIDIA GPU"
    try:
        runtime.getDeviceCount()
        capability = int(cupy.cuda.Device().compute_capability)
        runtime.memGetInfo()  # the first call that needs memory on the device
    except runtime.CUDARuntimeError as error:
        if error.status == INSUFFICIENT_DRIVER:
            supported = f"{version // 1000}.{version % 1000 // 10}"
            cause = f"the NVIDIA driver is for CUDA {supported}, too old for this CuPy"
            return f"{cause}; update it, or {INSTALL}"
        if error.status == OUT_OF_MEMORY:
            return "the GPU has no free memory; end the other programs that nvidia-smi lists"
        return f"no GPU can be used ({_gist(error)}); check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if capability < 80:
        cause = f"this GPU has compute capability {capability / 10}, and bfloat16 needs 8.0"
        return f"{cause}; use a newer one"
    return None


def working_cupy() -> Any:
    cupy = _import("cupy", "CuPy")
    if int(cupy.__version__.partition(".")[0]) < 14:
        raise BackendError(f"CuPy {cupy.__version__} lacks bfloat16, which came in 14; {INSTALL}")
    if fault := _device_fault(cupy):
        raise BackendError(f"{fault}, {OTHERWISE}")
    try:  # CuPy loads it on first use
        cupy.cuda.nvrtc.getVersion()
    except (ImportError, RuntimeError) as error:
        raise BackendError(f"NVRTC does not load ({_gist(error)}); {INSTALL}") from None
    return cupy


def working_cublas() -> ctypes.CDLL:
    """It is looked for where CuPy looks for its libraries."""
    pathfinder = _import("cuda.pathfinder", "cuda-pathfinder")
    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublasLt").abs_path)
    except (OSError, RuntimeError) as error:
        raise BackendError(f"cuBLAS does not load ({_gist(error)}); {INSTALL}") from None


cupy = working_cupy()
cublas_lt = working_cublas()
BF16 = np.dtype(_import("ml_dtypes", "ml_dtypes, which gives CuPy its bfloat16,").bfloat16)
