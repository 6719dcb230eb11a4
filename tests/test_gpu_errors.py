"""Where the GPU cannot be used, one line says why and what to do."""

from types import SimpleNamespace

import pytest
from conftest import refusal
from emulator import cupy
from emulator.fixtures import as_cupy, with_pathfinder

import pyseg
import pyseg_kernels
from pyseg.cli import main
from pyseg_kernels import BackendError


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def refusal_with(module):
    with as_cupy(module), pytest.raises(BackendError) as raised:
        pyseg_kernels.backend("cupy")
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_no_cupy():
    assert refusal_with(None).startswith(
        "CuPy is not installed; in pyseg's folder, pip install '.[cuda13]'"
    )


def test_no_cublas():
    pathfinder = SimpleNamespace(load_nvidia_dynamic_lib=raising(RuntimeError("not found\n...")))
    with with_pathfinder(pathfinder):
        assert refusal_with(cupy).startswith("cuBLAS does not load (not found); in pyseg's folder")


def test_commands_refuse_before_they_do_anything(model_folder, tmp_path, capsys):
    with as_cupy(None):
        assert main(["train", "--backend", "cupy", "--out", str(tmp_path / "new")]) == 1
        assert "CuPy is not installed" in refusal(capsys)
        with pytest.raises(pyseg.PysegError, match="CuPy is not installed"):
            pyseg.load(model_folder, backend="cupy")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("owner", "name", "value", "words"),
    [
        (cupy, "__version__", "13.6.0", ["13.6.0", "pip install"]),
        (cupy.cuda.runtime, "driverGetVersion", lambda: 0, ["no NVIDIA driver", "--backend numba"]),
        (
            cupy.cuda.runtime,
            "getDeviceCount",
            raising(cupy.CUDARuntimeError(35)),
            ["too old", "cuda12"],
        ),
        (
            cupy.cuda.runtime,
            "getDeviceCount",
            raising(cupy.CUDARuntimeError(100)),
            ["no GPU", "nvidia-smi"],
        ),
        (
            cupy.cuda.runtime,
            "memGetInfo",
            raising(cupy.CUDARuntimeError(2)),
            ["no free memory", "nvidia-smi"],
        ),
        (cupy.Device, "compute_capability", "75", ["7.5", "8.0"]),
        (
            cupy.cuda.nvrtc,
            "getVersion",
            raising(RuntimeError("no libnvrtc\n...")),
            ["no libnvrtc", "pip install"],
        ),
    ],
)
def test_an_unfit_machine(monkeypatch, owner, name, value, words):
    monkeypatch.setattr(owner, name, value)
    message = refusal_with(cupy)
    assert all(word in message for word in words), message
