"""What the processor offers. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES select another one."""

from numba.core.registry import cpu_target

_triple, _, _features = cpu_target.target_context.codegen().magic_tuple()
FEATURES = {feature[1:] for feature in _features.split(",") if feature.startswith("+")}

_ARM = _triple.startswith(("aarch64", "arm64"))

# The instruction that multiplies bytes, four to a lane.
if "avx512vnni" in FEATURES:
    BYTE_DOT = "vnni512"
elif "avxvnni" in FEATURES:
    BYTE_DOT = "vnni256"
elif "avx512bw" in FEATURES:
    BYTE_DOT = "avx512"
elif "avx2" in FEATURES:
    BYTE_DOT = "avx2"
elif _ARM and "dotprod" in FEATURES:
    BYTE_DOT = "sdot"
else:
    BYTE_DOT = "portable"

BYTE_SPEED = 4 if BYTE_DOT.startswith(("vnni", "sdot")) else 1.4  # as a multiple of floats'

# VNNI wants one unsigned factor, so there activations are stored as level + 128.
BYTE_OFFSET = 128 if BYTE_DOT.startswith("vnni") else 0

# A tile is ROWS vectors of LANES floats. It takes 12 registers on x86 and 24 with NEON, which is enough to
# keep the multipliers busy and leaves room for the operands. AVX2's bytes need more room than that.
ROWS = 5 if BYTE_DOT == "avx2" else 6
LANES = 32 if "avx512f" in FEATURES else 16 if _ARM or "avx" in FEATURES else 8

# Whether the processor can round floats to bfloat16, and whether its dot product of them is twice
# as fast as floats'. That is so on AMD's, which alone have SSE4a. Intel's gains nothing over floats.
BF16_ROUNDING = "avx512bf16" in FEATURES
BF16_DOT = BF16_ROUNDING and "sse4a" in FEATURES
