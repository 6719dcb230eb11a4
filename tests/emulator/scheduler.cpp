// Runs a kernel on the CPU, a block at a time, with a fibre for each thread.
//
// It is as unkind as a GPU may be. A warp runs alone until it meets a barrier, and a lane until it
// needs its warp. The order of blocks, warps and lanes keeps reversing. Shared memory starts as
// NaN. An asynchronous copy spoils its target at once, and arrives only when it is awaited.
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "device.h"

dim3 threadIdx, blockIdx, gridDim;

namespace {
constexpr int WARP = 32, MOST_THREADS = 1024, STACK = 1 << 16;
constexpr size_t DEFAULT_SHARED = 48 << 10,
                 MOST_SHARED = 99 << 10;  // the least of any GPU since sm_80

enum State { READY, AT_WARP, AT_BLOCK, DONE };
typedef void Collective(void** operands);  // of the 32 lanes
struct Copy {
  char* target;
  const void* source;
  int bytes, source_bytes, group;
};
struct Region {
  char* start;
  size_t bytes;
};

struct Thread {
  jmp_buf context;
  State state;
  Collective* collective;
  void* operands;
  std::vector<Copy> copies;
  int groups;
  char* stack;
} threads[MOST_THREADS];

jmp_buf scheduler;
sigjmp_buf launcher;
const char* failure;
void (*kernel)(emulator::Arguments);
emulator::Arguments arguments;
std::vector<Region> shared;  // the dynamic region comes first
alignas(16) char dynamic[2 * MOST_SHARED];
bool reversed;

Thread& current() { return threads[threadIdx.x]; }
int in_turn(int i, int count) { return reversed ? count - 1 - i : i; }

void pause(State state) {
  current().state = state;
  if (!_setjmp(current().context)) _longjmp(scheduler, 1);
}

void fibre() {
  for (;; pause(DONE)) kernel(arguments);
}

// A switch of ucontext costs a system call, so it only starts a fibre, which then serves block
// after block.
void resume(int index) {
  Thread& thread = threads[threadIdx.x = index];
  if (_setjmp(scheduler)) return;
  if (thread.stack) _longjmp(thread.context, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {thread.stack = new char[STACK], 0, STACK};
  makecontext(&start, fibre, 0);
  setcontext(&start);
}

void meet(Collective* collective, void* operands) {
  current().collective = collective, current().operands = operands;
  pause(AT_WARP);
}

void run_warp(Thread* lanes) {
  for (;;) {
    for (int i = 0; i < WARP; ++i) {
      if (lanes[in_turn(i, WARP)].state == READY) resume(lanes - threads + in_turn(i, WARP));
    }
    if (std::none_of(lanes, lanes + WARP, [](Thread& lane) { return lane.state == AT_WARP; }))
      return;
    void* operands[WARP];
    for (int i = 0; i < WARP; ++i) {
      if (lanes[i].state != AT_WARP || lanes[i].collective != lanes[0].collective) {
        emulator::fail("only part of a warp reached a warp's instruction");
      }
      operands[i] = lanes[i].operands, lanes[i].state = READY;
    }
    lanes[0].collective(operands);
  }
}

void run_block(int count, size_t dynamic_bytes) {
  reversed = !reversed;
  shared.clear();
  emulator::declare_shared(dynamic, dynamic_bytes);
  for (int i = 0; i < count; ++i) threads[i].copies.clear(), threads[i].groups = 0;
  for (int done = 0; done < count;) {
    for (int i = 0; i < count; ++i) threads[i].state = READY;
    for (int i = 0; i < count / WARP; ++i) run_warp(threads + in_turn(i, count / WARP) * WARP);
    done = std::count_if(threads, threads + count,
                         [](Thread& thread) { return thread.state == DONE; });
    if (done && done < count) emulator::fail("only part of a block reached a barrier");
  }
}

// A shared address is a region's number and an offset into it.
char* shared_bytes(unsigned address, size_t bytes) {
  const Region& region = shared.at(address >> 20);
  if (address % 16 || address % (1 << 20) + bytes > region.bytes)
    emulator::fail("a bad shared address");
  return region.start + address % (1 << 20);
}

float half(unsigned pair, int which) { return __uint_as_float(pair >> 16 * which << 16); }

struct Product {
  unsigned a[4], b[2];
  float c[4];
};

// The PTX manual's "Matrix Fragments for mma.m16n8k16 with floating point type".
void multiply(void** operands) {
  float a[16][16], b[16][8], sums[16][8] = {};
  for (int lane = 0; lane < WARP; ++lane) {
    const Product& own = *(Product*)operands[lane];
    const int group = lane >> 2, place = lane % 4 * 2;
    for (int i = 0; i < 8; ++i)
      a[group + (i & 2) * 4][place + (i & 1) + (i & 4) * 2] = half(own.a[i / 2], i & 1);
    for (int i = 0; i < 4; ++i) b[place + (i & 1) + (i & 2) * 4][group] = half(own.b[i / 2], i & 1);
  }
  for (int m = 0; m < 16; ++m)
    for (int k = 0; k < 16; ++k)
      for (int n = 0; n < 8; ++n) sums[m][n] += a[m][k] * b[k][n];
  for (int lane = 0; lane < WARP; ++lane)
    for (int i = 0; i < 4; ++i)
      ((Product*)operands[lane])->c[i] += sums[(lane >> 2) + (i & 2) * 4][lane % 4 * 2 + (i & 1)];
}

struct Load {
  const unsigned short* row;
  unsigned pairs[4];
};

template <bool TRANSPOSED>
void load_matrices(void** operands) {
  for (int lane = 0; lane < WARP; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto element = [&](int row, int column) -> unsigned {
        if (TRANSPOSED) std::swap(row, column);
        return ((Load*)operands[8 * matrix + row])->row[column];
      };
      ((Load*)operands[lane])->pairs[matrix] =
          element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

void load(Collective* collective, unsigned& a, unsigned& b, unsigned& c, unsigned& d,
          unsigned row) {
  Load own = {(unsigned short*)shared_bytes(row, 16)};
  meet(collective, &own);
  a = own.pairs[0], b = own.pairs[1], c = own.pairs[2], d = own.pairs[3];
}

struct Shuffle {
  float given, taken;
  int flip;
};

void shuffle(void** operands) {
  for (int lane = 0; lane < WARP; ++lane) {
    Shuffle& own = *(Shuffle*)operands[lane];
    own.taken = ((Shuffle*)operands[lane ^ own.flip])->given;
  }
}

unsigned nearest_bf16(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void on_signal(int number) {
  emulator::fail(number == SIGSEGV ? "an access beyond the end of an array"
                                   : "a misaligned access or a bad index");
}
}  // namespace

void __syncthreads() { pause(AT_BLOCK); }
void __syncwarp() {
  meet([](void**) {}, nullptr);
}

float __shfl_xor_sync(unsigned lanes, float x, int flip) {
  if (~lanes) emulator::fail("a shuffle leaves out some lanes");
  Shuffle own = {x, 0, flip};
  meet(shuffle, &own);
  return own.taken;
}

size_t __cvta_generic_to_shared(const void* pointer) {
  for (size_t i = 0; i < shared.size(); ++i) {
    if (const size_t offset = (char*)pointer - shared[i].start; offset < shared[i].bytes)
      return i << 20 | offset;
  }
  emulator::fail("an address is not in shared memory");
}

void emulator::declare_shared(void* memory, size_t bytes) {
  size_t fixed = bytes;
  for (const Region& region : shared) {
    if (region.start == memory) return;
    fixed += region.start == dynamic ? 0 : region.bytes;
  }
  if (memory == dynamic ? bytes > MOST_SHARED : fixed > DEFAULT_SHARED)
    fail("too much shared memory");
  shared.push_back({(char*)memset(memory, 0xff, bytes), bytes});
}

void* emulator::dynamic_shared() { return dynamic; }

void emulator::fail(const char* reason) {
  failure = reason;
  siglongjmp(launcher, 1);
}

void ptx::mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32(float& d0, float& d1, float& d2,
                                                              float& d3, unsigned a0, unsigned a1,
                                                              unsigned a2, unsigned a3, unsigned b0,
                                                              unsigned b1, float c0, float c1,
                                                              float c2, float c3) {
  Product own = {{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
  meet(multiply, &own);
  d0 = own.c[0], d1 = own.c[1], d2 = own.c[2], d3 = own.c[3];
}

void ptx::ldmatrix_sync_aligned_m8n8_x4_shared_b16(unsigned& a, unsigned& b, unsigned& c,
                                                   unsigned& d, unsigned row) {
  load(load_matrices<false>, a, b, c, d, row);
}

void ptx::ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16(unsigned& a, unsigned& b, unsigned& c,
                                                         unsigned& d, unsigned row) {
  load(load_matrices<true>, a, b, c, d, row);
}

void ptx::cp_async_cg_shared_global(unsigned target, const void* source, int bytes,
                                    int source_bytes) {
  if ((size_t)source % bytes) emulator::fail("a misaligned asynchronous copy");
  char* place = (char*)memset(shared_bytes(target, bytes), 0xff, bytes);
  current().copies.push_back({place, source, bytes, source_bytes, current().groups});
}

void ptx::cp_async_commit_group() { ++current().groups; }

void ptx::cp_async_wait_group(int pending) {
  std::vector<Copy>& copies = current().copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->group < current().groups - pending; ++copy) {
    memcpy(memset(copy->target, 0, copy->bytes), copy->source, copy->source_bytes);
  }
  copies.erase(copies.begin(), copy);
}

void ptx::cvt_rn_bf16x2_f32(unsigned& pair, float high, float low) {
  pair = nearest_bf16(high) << 16 | nearest_bf16(low);
}

// Returns what went wrong, or null.
extern "C" const char* launch(void (*entry)(emulator::Arguments), unsigned x, unsigned y,
                              unsigned z, int count, size_t dynamic_bytes, void** values,
                              size_t* sizes, size_t argument_count) {
  static const int signals[] = {SIGSEGV, SIGILL, SIGTRAP};
  struct sigaction handler = {}, previous[3];
  handler.sa_handler = on_signal;
  for (int i = 0; i < 3; ++i) sigaction(signals[i], &handler, &previous[i]);
  kernel = entry, arguments = {values, sizes, argument_count}, gridDim = {x, y, z},
  failure = nullptr;
  if (!sigsetjmp(launcher, true)) {
    if (count % WARP || count > MOST_THREADS || y > 65535 || z > 65535)
      emulator::fail("a bad grid or block");
    const bool backwards = reversed;
    for (unsigned i = 0; i < x * y * z; ++i) {
      const unsigned block = backwards ? x * y * z - 1 - i : i;
      blockIdx = {block % x, block / x % y, block / x / y};
      run_block(count, dynamic_bytes);
    }
  } else {
    for (Thread& thread : threads)
      delete[] thread.stack, thread.stack = nullptr;  // they stopped in mid-kernel
  }
  for (int i = 0; i < 3; ++i) sigaction(signals[i], &previous[i], nullptr);
  return failure;
}
