"""What the processor offers. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES select another one."""

from llvmlite import binding
from numba.core.registry import cpu_target

_DOT_PRODUCT_OF_BYTES = """
define i32 @dot(<16 x i8> %a, <16 x i8> %b) {
  %wide_a = sext <16 x i8> %a to <16 x i32>
  %wide_b = sext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %wide_a, %wide_b
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %sum
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
"""


def has_sdot(triple: str, cpu: str, features: str) -> bool:
    """Whether LLVM uses Arm's `sdot` for this processor, found by compiling a dot product.

    The list of features cannot tell. macOS gives none, and Linux's may leave this one out, and
    then LLVM knows of it from the processor's name alone.
    """
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    return "sdot" in machine.emit_assembly(binding.parse_assembly(_DOT_PRODUCT_OF_BYTES))


_triple, _cpu, _features = cpu_target.target_context.codegen().magic_tuple()
FEATURES = {feature[1:] for feature in _features.split(",") if feature.startswith("+")}

_ARM = _triple.startswith(("aarch64", "arm64"))

# The instruction that multiplies bytes, four to a lane, and the lanes in one of its registers.
if "avx512vnni" in FEATURES:
    BYTE_DOT, REGISTER_LANES = "vnni512", 16
elif "avxvnni" in FEATURES:
    BYTE_DOT, REGISTER_LANES = "vnni256", 8
elif "avx512bw" in FEATURES:
    BYTE_DOT, REGISTER_LANES = "avx512", 16
elif "avx2" in FEATURES:
    BYTE_DOT, REGISTER_LANES = "avx2", 8
elif _ARM and has_sdot(_triple, _cpu, _features):
    BYTE_DOT, REGISTER_LANES = "sdot", 4
else:
    BYTE_DOT, REGISTER_LANES = "portable", 4

BYTE_SPEED = 4 if BYTE_DOT.startswith(("vnni", "sdot")) else 2  # as a multiple of floats'

# x86 wants one unsigned factor, so there activations are stored as level + 128.
BYTE_OFFSET = 128 if BYTE_DOT.startswith(("vnni", "avx")) else 0

# A tile is ROWS vectors of LANES floats: 12 registers on x86, and 24 with NEON. That keeps the
# multipliers busy, and leaves room for the operands. AVX2's bytes need room for more.
ROWS = 5 if BYTE_DOT == "avx2" else 6
if "avx512f" in FEATURES:
    LANES = 32
elif _ARM or "avx" in FEATURES:
    LANES = 16
else:
    LANES = 8

# Whether the processor can round floats to bfloat16.
BF16_ROUNDING = "avx512bf16" in FEATURES
# Whether it multiplies them twice as fast as floats. AMD's do, and they alone have SSE4a.
BF16_DOT = BF16_ROUNDING and "sse4a" in FEATURES
