// Looking rows up in a table, hashing bigrams, and Adagrad on the rows that a step used.
//
// An id can occur many times, and Adagrad needs the sum of its gradients. Sorting out the distinct
// ids would make the host wait for their number. Instead each id elects one of its occurrences to
// hold the sum.
#include "common.cuh"

// The table is given in either precision, since activations are looked up too.
KERNEL(THREADS) embed(const float* table, const bf16* narrow_table, const long long* ids, int rows,
                      int width, bf16* y) {
  const Place p(width);
  if (p.row >= rows) return;
  const size_t offset = ids[p.row] * width + p.column;
  store(y + p.offset, p.count,
        table ? load(table + offset, p.count) : load(narrow_table + offset, p.count));
}

// holders [V]. It does not matter which write comes last, and ids that do not occur are never read.
KERNEL(THREADS) elect(const long long* ids, int rows, int* holders) {
  const int row = blockIdx.x * THREADS + threadIdx.x;
  if (row < rows) holders[ids[row]] = row;
}

// A warp to a row. sums [rows, width] starts at zero.
KERNEL(THREADS) gather_gradients(const long long* ids, const int* holders, const bf16* grads,
                                 int rows, int width, float* sums) {
  const int row = blockIdx.x * WARPS + warp();
  if (row >= rows) return;
  float* sum = sums + (size_t)holders[ids[row]] * width;
  for (int c = lane(); c < width; c += WARP)
    atomicAdd(sum + c, widen(grads[(size_t)row * width + c]));
}

KERNEL(THREADS) adagrad_rows(const long long* ids, const int* holders, const float* sums,
                             float rate, float eps, int rows, int width, float* table,
                             float* square) {
  const int row = blockIdx.x * WARPS + warp();
  if (row >= rows || holders[ids[row]] != row) return;
  const long long id = ids[row];
  const float* grad = sums + (size_t)row * width;
  float squares = lane() == 0 ? square[id] : 0.0f;
  for (int c = lane(); c < width; c += WARP) squares += grad[c] * grad[c] / width;
  squares = warp_sum(squares);
  if (lane() == 0) square[id] = squares;
  const float gain = rate / (sqrtf(squares) + eps);
  for (int c = lane(); c < width; c += WARP) table[id * width + c] -= gain * grad[c];
}

// The hash of reference/embedding.py.
DEVICE long long bucket(const long long* pair, int buckets) {
  return (pair[0] * 0x9E3779B1ll + pair[1] * 0x85EBCA77ll) % 0xFFFFFFFBll % (buckets - 1) + 1;
}

// bounds is as in sequences.cu.
KERNEL(THREADS) bigram_buckets(const long long* ids, const int* bounds, int buckets, int rows,
                               long long* pairs) {
  const int row = blockIdx.x * THREADS + threadIdx.x;
  if (row >= rows) return;
  pairs[2 * row] = row > bounds[2 * row] ? bucket(ids + row - 1, buckets) : 0;
  pairs[2 * row + 1] = row + 1 < bounds[2 * row + 1] ? bucket(ids + row, buckets) : 0;
}
