"""From CUDA source to a library whose kernels scheduler.cpp can run."""

import ctypes
import hashlib
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE", f"-I{HERE}"]
CHECKS = ["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]


def _instruction(statement):
    """PTX("op.x %1, 16;" : "=r"(a) : "f"(b)); becomes ptx::op_x(b, 16);"""
    text, _, constraints = statement[1].partition(';"')
    name, _, operands = re.sub(r'"\s*"', "", text).partition(" ")
    values = re.findall(r'"[=+]?\w"\((.*?)\)(?=,\s*"|\s*:|\s*$)', constraints, re.DOTALL)
    ordered = [values[int(x[1:])] if x[0] == "%" else x for x in re.findall(r"%?\d+", operands)]
    return f"ptx::{name.replace('.', '_')}({', '.join(ordered)});"


def _shared(declaration):
    names = re.sub(r"<.*>|\[.*?\]", "", declaration[1]).partition(" ")[2].split(",")
    declared = "".join(f" emulator::declare_shared(&{name}, sizeof {name});" for name in names)
    return f"static {declaration[1]};{declared}"


def translate(code, kernels):
    """Only inline assembly and declarations of shared memory have no meaning in C++."""
    code = re.sub(r'\bPTX\("(.*?;".*?)\);', _instruction, code, flags=re.DOTALL)
    code = re.sub(
        r"extern __shared__ (\w+) (\w+)\[\];", r"\1* \2 = (\1*)emulator::dynamic_shared();", code
    )
    code = re.sub(r"__shared__ (.*);", _shared, code)
    entries = (
        f'extern "C" void run_{k}(emulator::Arguments a) {{ emulator::call({k}, a); }}'
        for k in kernels
    )
    return "\n".join(['#include "device.h"', code, *entries])


class Compiler:
    """Keeps what it has built in `folder`, by its content."""

    def __init__(self, folder):
        self.folder = folder
        scheduler = self._build((HERE / "scheduler.cpp").read_text(), "-O2")
        # PyDLL keeps the GIL during a launch, which serves as the scheduler's lock.
        self.launch = ctypes.PyDLL(scheduler, ctypes.RTLD_GLOBAL).launch
        self.launch.restype = ctypes.c_char_p
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self.launch.argtypes = [pointer, *[ctypes.c_uint] * 4, size, pointer, pointer, size]

    def load(self, code, kernels):
        return ctypes.CDLL(self._build(translate(code, kernels), "-Og", "-Wl,-Bsymbolic", *CHECKS))

    def _build(self, code, *flags):
        content = repr((code, FLAGS, flags, (HERE / "device.h").read_text()))
        library = self.folder / f"{hashlib.sha256(content.encode()).hexdigest()[:16]}.so"
        if not library.exists():
            partial = library.with_suffix(".partial")
            command = ["g++", *FLAGS, *flags, "-x", "c++", "-", "-o", partial]
            result = subprocess.run(command, input=code, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            partial.rename(library)
        return str(library)
