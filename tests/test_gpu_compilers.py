"""NVIDIA's compilers accept every kernel, and fit it in registers. Neither needs a GPU."""

import ctypes
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from emulator.fixtures import FILES, need, stand_in  # noqa: F401

CUPY_ADDS = ["-ftz=true", "--device-as-default-execution-space"]


@pytest.fixture(scope="module")
def launch(stand_in):  # noqa: F811
    from pyseg_kernels.gpu import launch

    return launch


@pytest.fixture(scope="module")
def nvrtc():
    """From NVIDIA's wheel. The library finds its builtins only if they are loaded already."""
    found = [
        path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libnvrtc.so.13")
    ]
    need(found, "NVRTC")
    ctypes.CDLL(str(min(found[0].parent.glob("libnvrtc-builtins.so.13.*"))))
    return ctypes.CDLL(str(found[0]))


def compile_with(nvrtc, code, options):
    """Whether it compiled, and the log."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert (
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernels.cu", 0, None, None)
        == 0
    )
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status == 0, log.value.decode()


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_nvrtc(launch, nvrtc, architecture):
    options = [
        *launch.OPTIONS,
        *CUPY_ADDS,
        f"-arch={architecture}",
        "--ptxas-options=-v",
        "--no-cache",
    ]
    sources = list(map(launch.source, FILES))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda code: compile_with(nvrtc, code, options), sources))
    for code, (compiled, log) in zip(sources, results, strict=True):
        assert compiled, log
        frames = dict(re.findall(r"Function properties for (\w+)\n\D*(\d+) bytes stack frame", log))
        assert frames == dict.fromkeys(launch.declarations(code), "0"), log


def test_plain_nvcc(launch, tmp_path):
    need(shutil.which("nvcc"), "nvcc")

    def build(file):
        command = ["nvcc", "-std=c++17", "-c", launch.FOLDER / file]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    with ThreadPoolExecutor(2) as pool:
        for file, result in zip(FILES, pool.map(build, FILES), strict=True):
            assert result.returncode == 0, result.stderr
            built = (tmp_path / file).with_suffix(".o").read_bytes()
            assert all(name.encode() in built for name in launch.declarations(launch.source(file)))
