// What every kernel shares: bfloat16, packs of eight numbers, and sums over a warp or a block.
// No header of the CUDA toolkit is included, so NVRTC alone can compile the kernels.
#pragma once

// The instructions need compute capability 8.0. A compiler aimed lower still checks the rest of the
// code.
#if __CUDA_ARCH__ >= 800
#define PTX(...) asm volatile(__VA_ARGS__)
#else
#define PTX(...) __trap()
#pragma nv_diag_suppress 177  // about operands that then go unused
#endif

#define DEVICE __device__ __forceinline__
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
// An array stays in registers only if every index into it is known to the compiler.
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

constexpr int WARP = 32;
constexpr int THREADS = 256;  // in a block, unless a kernel says otherwise
constexpr int WARPS = 8;
constexpr int PACK = 8;  // bf16 numbers in the widest load, of 16 bytes
static_assert(THREADS == WARPS * WARP, "");

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }
DEVICE float infinity() { return __uint_as_float(0x7f800000); }

// The upper half of a float: the same range, with 8 significant bits.
struct bf16 {
  unsigned short bits;
};

DEVICE unsigned narrow_pair(float low, float high) {
  unsigned pair = 0;
  PTX("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE bf16 narrow(float x) { return {(unsigned short)narrow_pair(x, 0.0f)}; }
DEVICE float widen(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }

// Eight neighbours in a row, as one thread holds them. Arithmetic is always in fp32.
struct Pack {
  float at[PACK];
  DEVICE Pack(float all = 0.0f) {
    UNROLLED(i, PACK) at[i] = all;
  }
};

DEVICE Pack operator+(Pack a, Pack b) {
  UNROLLED(i, PACK) a.at[i] += b.at[i];
  return a;
}
DEVICE Pack operator-(Pack a, Pack b) {
  UNROLLED(i, PACK) a.at[i] -= b.at[i];
  return a;
}
DEVICE Pack operator*(Pack a, Pack b) {
  UNROLLED(i, PACK) a.at[i] *= b.at[i];
  return a;
}

DEVICE float total(Pack x) {
  float sum = 0.0f;
  UNROLLED(i, PACK) sum += x.at[i];
  return sum;
}

// Loads and stores take the `count` of numbers left in the row, and read zeros beyond it.
// A whole pack on a 16-byte boundary moves at once, and any other a number at a time.
DEVICE bool whole(const void* address, int count) {
  return count >= PACK && (size_t)address % 16 == 0;
}

DEVICE Pack load(const bf16* source, int count) {
  Pack x;
  if (whole(source, count)) {
    const uint4 bits = *(const uint4*)source;
    const unsigned pairs[] = {bits.x, bits.y, bits.z, bits.w};
    UNROLLED(i, PACK)
      x.at[i] = __uint_as_float(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
  } else {
    UNROLLED(i, PACK)
      if (i < count) x.at[i] = widen(source[i]);
  }
  return x;
}

DEVICE Pack load(const float* source, int count) {
  Pack x;
  if (whole(source, count)) {
    const float4 a = ((const float4*)source)[0];
    const float4 b = ((const float4*)source)[1];
    const float numbers[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    UNROLLED(i, PACK) x.at[i] = numbers[i];
  } else {
    UNROLLED(i, PACK)
      if (i < count) x.at[i] = source[i];
  }
  return x;
}

DEVICE void store(bf16* target, int count, Pack x) {
  if (whole(target, count)) {
    unsigned pairs[PACK / 2];
    UNROLLED(i, PACK / 2) pairs[i] = narrow_pair(x.at[2 * i], x.at[2 * i + 1]);
    *(uint4*)target = uint4{pairs[0], pairs[1], pairs[2], pairs[3]};
  } else {
    UNROLLED(i, PACK)
      if (i < count) target[i] = narrow(x.at[i]);
  }
}

// A thread's pack of a matrix [rows, width], in a kernel that has a thread for each.
struct Place {
  int row, column, count;
  size_t offset;

  DEVICE Place(int width) {
    const unsigned packs = (width + PACK - 1) / PACK;
    const unsigned index = blockIdx.x * THREADS + threadIdx.x;
    row = index / packs;
    column = index % packs * PACK;
    count = width - column;
    offset = (size_t)row * width + column;
  }
};

// Over each run of LANES lanes, all of which get the result. The whole warp must take part.
template <int LANES = WARP>
DEVICE float warp_sum(float x) {
#pragma unroll
  for (int step = LANES / 2; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

template <int LANES = WARP>
DEVICE float warp_max(float x) {
#pragma unroll
  for (int step = LANES / 2; step; step /= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, step));
  return x;
}

// *target += the sum of x over the block, with one atomic addition. Call it once in a kernel.
DEVICE void add_total(float* target, float x) {
  __shared__ float sums[WARPS];
  x = warp_sum(x);
  if (lane() == 0) sums[warp()] = x;
  __syncthreads();
  x = warp_sum(lane() < WARPS ? sums[lane()] : 0.0f);
  if (threadIdx.x == 0) atomicAdd(target, x);
}

// The gradient of a bias or a gain is a sum down each column. A block takes a band of rows, which
// its warps share out, and a stripe of columns, in which each lane has one pack.
constexpr int BAND = 32;
constexpr int STRIPE = 256;
static_assert(STRIPE == WARP * PACK && STRIPE == THREADS, "");

DEVICE int band_top() { return blockIdx.x * BAND; }

#define FOR_ROWS_OF_BAND(row, rows) \
  for (int row = band_top() + warp(); row < min(rows, band_top() + BAND); row += WARPS)

// Adds the warps' sums to the stripe that starts at `target`, of which `count` columns exist.
DEVICE void add_stripe(float* target, int count, Pack sums) {
  __shared__ float parts[WARPS][STRIPE];
  UNROLLED(i, PACK) parts[warp()][lane() * PACK + i] = sums.at[i];
  __syncthreads();
  float sum = 0.0f;
  UNROLLED(i, WARPS) sum += parts[i][threadIdx.x];
  if (int(threadIdx.x) < count) atomicAdd(target + threadIdx.x, sum);
  __syncthreads();
}

// A logistic curve that is within 2e-4, which bf16 cannot tell, in a third of erff's instructions.
DEVICE float normal_cdf(float x) {
  return __fdividef(1.0f, 1.0f + __expf(-x * (1.5976f + 0.070566f * x * x)));
}

DEVICE Pack gelu(Pack x) {
  UNROLLED(i, PACK) x.at[i] *= normal_cdf(x.at[i]);
  return x;
}
