// The matrix product, with what follows it fused in.
//
// A block makes 128 x 128 of the result, and each of its four warps a quarter of that. The block
// walks along K in slices, and fetches the next while it multiplies one.
#include "tensor_cores.cuh"

constexpr int TILE = 128;
constexpr int SLICE = 64;
constexpr int STAGES = 2;
constexpr int SHARED_BYTES = 73728;
constexpr int SPAN = TILE / 2 / SIDE;  // fragments along each side of a warp's quarter

DEVICE int warp_top() { return warp() / 2 * TILE / 2; }
DEVICE int warp_left() { return warp() % 2 * TILE / 2; }

// One slice of a factor. Its memory has K along the rows, or else down the columns.
template <bool K_ALONG_ROWS>
struct Slice : Tile<K_ALONG_ROWS ? TILE : SLICE, K_ALONG_ROWS ? SLICE : TILE> {
  DEVICE void fetch_at(const bf16* matrix, int stride, int outer, int outer_end, int k, int k_end) {
    const int row = K_ALONG_ROWS ? outer : k;
    const int rows = (K_ALONG_ROWS ? outer_end : k_end) - row;
    const int column = K_ALONG_ROWS ? k : outer;
    const int columns = (K_ALONG_ROWS ? k_end : outer_end) - column;
    this->fetch(matrix + (size_t)row * stride + column, stride, rows, columns);
  }
};

// What a block multiplies: rows from `top` of a, by columns from `left` of b, from `first` to
// `last` in K.
struct Share {
  const bf16 *a, *b;
  int a_stride, b_stride, m, n, top, left, first, last;
};

template <bool A_TRANSPOSED, bool B_TRANSPOSED>
DEVICE void multiply(const Share& s, void* memory, Sums (&sums)[SPAN][SPAN]) {
  struct Stage {
    Slice<!A_TRANSPOSED> a;
    Slice<B_TRANSPOSED> b;
  };
  static_assert(STAGES * sizeof(Stage) <= SHARED_BYTES, "");
  Stage* stages = (Stage*)memory;
  const int top = warp_top();
  const int left = warp_left();
  const int slices = (s.last - s.first + SLICE - 1) / SLICE;
  const bool beyond_the_edge = s.top + top >= s.m || s.left + left >= s.n;

  for (int slice = 1 - STAGES; slice < slices; ++slice) {
    // Past the barrier, this slice has landed, and everyone has finished with the stage to be
    // refilled.
    await_copies<STAGES - 2>();
    __syncthreads();
    const int ahead = slice + STAGES - 1;
    if (ahead < slices) {
      stages[ahead % STAGES].a.fetch_at(s.a, s.a_stride, s.top, s.m, s.first + ahead * SLICE,
                                        s.last);
      stages[ahead % STAGES].b.fetch_at(s.b, s.b_stride, s.left, s.n, s.first + ahead * SLICE,
                                        s.last);
    }
    close_copies();
    if (slice < 0 || beyond_the_edge) continue;
    const Stage& stage = stages[slice % STAGES];
    UNROLLED(k, SLICE / SIDE) {
      Fragment b[SPAN];
      UNROLLED(j, SPAN) b[j] = stage.b.template right<B_TRANSPOSED>(k * SIDE, left + j * SIDE);
      UNROLLED(i, SPAN) {
        const Fragment a = stage.a.template left<A_TRANSPOSED>(top + i * SIDE, k * SIDE);
        UNROLLED(j, SPAN) sums[i][j].add_product(a, b[j]);
      }
    }
  }
}

// z [m, n] = gain * a [m, k] b [k, n] + bias + addend_gain * addend, and activated = gelu(z).
// With `totals` in place of z, it is totals += a b, and blockIdx.y may pick a part of K: a weight's
// gradient has few tiles and a long K. blockIdx.z picks from a stack of products.
// At most one factor is transposed. Absent arrays are null.
KERNEL(TILE_THREADS, 2) product(const bf16* a, bool a_transposed, int a_stride, const bf16* b,
                                bool b_transposed, int b_stride, int m, int n, int k, float gain,
                                const float* bias, const bf16* addend, float addend_gain, bf16* z,
                                bf16* activated, float* totals) {
  extern __shared__ uint4 memory[];
  const int across = (n + TILE - 1) / TILE;
  const int top = blockIdx.x / across * TILE;
  const int left = blockIdx.x % across * TILE;
  const int part = ((k + SLICE - 1) / SLICE + gridDim.y - 1) / gridDim.y * SLICE;
  const int first = blockIdx.y * part;
  if (first >= k) return;
  a += (size_t)blockIdx.z * (a_transposed ? k : m) * a_stride;
  b += (size_t)blockIdx.z * (b_transposed ? n : k) * b_stride;
  const Share share = {a, b, a_stride, b_stride, m, n, top, left, first, min(k, first + part)};
  Sums sums[SPAN][SPAN] = {};
  if (a_transposed) multiply<true, false>(share, memory, sums);
  else if (b_transposed) multiply<false, true>(share, memory, sums);
  else multiply<false, false>(share, memory, sums);

  const int rows = min(TILE, m - top);
  const size_t corner = ((size_t)blockIdx.z * m + top) * n + left;
  if (totals) {
    UNROLLED(i, SPAN)
      UNROLLED(j, SPAN)
        UNROLLED(e, 8) {
          const int row = warp_top() + i * SIDE + Sums::row(e);
          const int column = warp_left() + j * SIDE + Sums::column(e);
          if (row < rows && left + column < n)
            atomicAdd(totals + corner + row * n + column, sums[i][j].at[e]);
        }
    return;
  }

  // The result replaces the stages, so that it can leave in whole rows.
  static_assert(sizeof(Tile<TILE, TILE>) <= SHARED_BYTES, "");
  auto& result = *(Tile<TILE, TILE>*)memory;
  __syncthreads();
  UNROLLED(i, SPAN)
    UNROLLED(j, SPAN) result.put(warp_top() + i * SIDE, warp_left() + j * SIDE, sums[i][j]);
  __syncthreads();
  constexpr int PACKS = TILE / PACK;
  const int column = threadIdx.x % PACKS * PACK;
  const int count = n - left - column;
  const Pack shift = bias ? load(bias + left + column, count) : Pack();
  for (int row = threadIdx.x / PACKS; row < rows; row += TILE_THREADS / PACKS) {
    const size_t offset = corner + (size_t)row * n + column;
    Pack value = gain * load(&result.at[row][column], PACK) + shift;
    if (addend) value = value + addend_gain * load(addend + offset, count);
    if (z) store(z + offset, count, value);
    if (activated) store(activated + offset, count, gelu(value));
  }
}

// Makes a factor [rows, stride] out of x [rows, width], given in either precision, with zeros to
// spare.
KERNEL(THREADS) pad(const float* x, const bf16* narrow_x, int rows, int width, int stride,
                    bf16* factor) {
  const Place p(width);
  if (p.row >= rows) return;
  const Pack value = x ? load(x + p.offset, p.count) : load(narrow_x + p.offset, p.count);
  store(factor + (size_t)p.row * stride + p.column, PACK, value);
}
