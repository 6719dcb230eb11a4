// As much of CUDA as pyseg's kernels use, for an ordinary C++ compiler. scheduler.cpp runs the
// threads.
#pragma once

typedef decltype(sizeof 0) size_t;
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};
struct dim3 {
  unsigned x, y, z;
};

extern dim3 threadIdx, blockIdx, gridDim;
void __syncthreads();
void __syncwarp();
float __shfl_xor_sync(unsigned lanes, float x, int flip);
size_t __cvta_generic_to_shared(const void* pointer);

namespace emulator {
void declare_shared(void* memory, size_t bytes);
void* dynamic_shared();
[[noreturn]] void fail(const char* reason);

// Hands a kernel its arguments as the driver does, as bytes. It also checks how many of them there
// are.
struct Arguments {
  void** values;
  size_t* sizes;
  size_t count, used;
};

template <class T>
T next(Arguments& arguments) {
  const size_t i = arguments.used++;
  if (arguments.sizes[i] != sizeof(T)) fail("an argument has the wrong size");
  return *(T*)arguments.values[i];
}

template <class... T>
void call(void (*kernel)(T...), Arguments arguments) {
  if (arguments.count != sizeof...(T)) fail("the number of arguments is wrong");
  struct InOrder {  // braces evaluate from left to right
    InOrder(void (*kernel)(T...), T... values) { kernel(values...); }
  };
  InOrder{kernel, next<T>(arguments)...};
}
}  // namespace emulator

// A PTX instruction becomes a call of the function with its name, on its operands as its text
// orders them.
namespace ptx {
void mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32(float&, float&, float&, float&, unsigned,
                                                         unsigned, unsigned, unsigned, unsigned,
                                                         unsigned, float, float, float, float);
void ldmatrix_sync_aligned_m8n8_x4_shared_b16(unsigned&, unsigned&, unsigned&, unsigned&,
                                              unsigned row);
void ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16(unsigned&, unsigned&, unsigned&, unsigned&,
                                                    unsigned row);
void cp_async_cg_shared_global(unsigned target, const void* source, int bytes, int source_bytes);
void cp_async_commit_group();
void cp_async_wait_group(int pending);
void cvt_rn_bf16x2_f32(unsigned& pair, float high, float low);
}  // namespace ptx

#define __CUDA_ARCH__ 800
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define __expf __builtin_expf
#define exp2f __builtin_exp2f
#define fmaxf __builtin_fmaxf
#define log2f __builtin_log2f
#define logf __builtin_logf
#define powf __builtin_powf
#define sqrtf __builtin_sqrtf
#define tanhf __builtin_tanhf
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline void atomicAdd(float* target, float x) { *target += x; }  // only one thread runs at a time
