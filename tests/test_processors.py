"""Finding out what the machine offers: how many cores, and on Arm, which instructions."""

import os

import numpy as np
import pytest
from llvmlite import binding, ir

from pyseg_kernels import threads
from pyseg_kernels.cores import usable_cores
from pyseg_kernels.cpu import dot
from pyseg_kernels.cpu.target import has_sdot

VERSION_1 = "5:memory:/other\n4:cpu,cpuacct:/docker/abc\n"
PERIOD = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, 16),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 16),
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "6400000 100000\n"}, 16),
        ("0::/\n", {"cpu.max": "nonsense"}, 16),
        ("0::/a/b\n", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "500000 100000"}, 3),
        ("0::/a/b\n", {"c/cpu.max": "100000 100000", "a/b/cpu.max": "500000 100000"}, 5),
        (VERSION_1, PERIOD | {"cpu,cpuacct/cpu.cfs_quota_us": "400000\n"}, 4),
        (VERSION_1, PERIOD | {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, 16),
    ],
)
def test_a_cgroup_s_quota_limits_the_cores(membership, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    if membership:
        contents["proc/self/cgroup"] = membership
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected


@pytest.mark.parametrize("count", [1.5, 2.0, "2", None, True, 0, -1])
def test_the_thread_count_is_a_whole_number_from_one(count):
    before = threads.thread_count()
    with pytest.raises(ValueError, match="the number of threads must be"):
        threads.set_threads(count)
    assert threads.thread_count() == before


def test_numpy_s_integers_count_as_whole(monkeypatch):
    monkeypatch.setattr(threads, "_count", 1)
    threads.set_threads(np.int64(3))
    assert threads.thread_count() == 3


@pytest.fixture
def arm_compiler():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        binding.Target.from_triple("aarch64-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip("this llvmlite cannot compile for Arm")


@pytest.mark.usefixtures("arm_compiler")
@pytest.mark.parametrize(
    ("triple", "cpu", "features", "expected"),
    [
        ("arm64-apple-darwin23.0.0", "apple-m1", "", True),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon,+crc", True),
        ("aarch64-unknown-linux-gnu", "generic", "+neon,+dotprod", True),
        ("aarch64-unknown-linux-gnu", "cortex-a72", "+neon,+crc", False),
        ("aarch64-unknown-linux-gnu", "generic", "", False),
    ],
)
def test_sdot_is_chosen_where_it_compiles(triple, cpu, features, expected, monkeypatch):
    assert has_sdot(triple, cpu, features) == expected

    monkeypatch.setattr(dot, "BYTE_DOT", "sdot" if expected else "portable")
    monkeypatch.setattr(dot, "REGISTER_LANES", 4)
    register = ir.VectorType(ir.IntType(32), 4)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(register, [register] * 3), "step")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(dot._dot_quads(builder, *function.args))
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    assert ("sdot" in machine.emit_assembly(binding.parse_assembly(str(module)))) == expected
