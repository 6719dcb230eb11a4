// Rotary positions and the depthwise convolution, which need to know where a row stands in its
// sequence. bounds [N, 2] holds, for each row, the first row of its sequence and the row after the
// last. The mathematics is in reference/attention.py and reference/convolution.py.
#include "common.cuh"

// In place, on the queries and keys of qkv [rows, 3, heads, width].
KERNEL(THREADS) rotate(const int* bounds, const float* cosines, const float* sines, int rows,
                       int heads, int width, bf16* qkv) {
  const Place p(width);  // in [rows * 2 * heads, width]
  const int row = p.row / (2 * heads);
  if (row >= rows) return;
  bf16* place = qkv + p.offset + (size_t)row * heads * width;  // past the values of the rows before
  const int angle = (row - bounds[2 * row]) * width + p.column;
  const Pack x = load(place, p.count);
  Pack swapped;
  UNROLLED(i, PACK) swapped.at[i] = x.at[i ^ 1];
  store(place, p.count,
        x * load(cosines + angle, p.count) + swapped * load(sines + angle, p.count));
}

// x[row + shift], or zero where that lies outside the row's sequence.
DEVICE Pack shifted(const bf16* x, const int* bounds, int row, int shift, int column, int width) {
  const int other = row + shift;
  const bool inside = other >= bounds[2 * row] && other < bounds[2 * row + 1];
  return inside ? load(x + (size_t)other * width + column, width - column) : Pack();
}

// A direction of -1 reverses the taps, which is the backward pass.
KERNEL(THREADS) convolve(const bf16* x, const int* bounds, const float* taps, int size,
                         int direction, int rows, int width, bf16* y) {
  const Place p(width);
  if (p.row >= rows) return;
  Pack sum;
  for (int j = 0; j < size; ++j) {
    const Pack tap = load(taps + j * width + p.column, p.count);
    sum = sum + tap * shifted(x, bounds, p.row, direction * (j - size / 2), p.column, width);
  }
  store(y + p.offset, p.count, sum);
}

KERNEL(THREADS) tap_gradients(const bf16* dy, const bf16* x, const int* bounds, int size, int rows,
                              int width, float* dtaps) {
  const int stripe = blockIdx.y * STRIPE;
  const int column = stripe + lane() * PACK;
  for (int j = 0; j < size; ++j) {
    Pack sums;
    FOR_ROWS_OF_BAND(row, rows) {
      const Pack upstream = load(dy + (size_t)row * width + column, width - column);
      sums = sums + upstream * shifted(x, bounds, row, j - size / 2, column, width);
    }
    add_stripe(dtaps + j * width + stripe, width - stripe, sums);
  }
}
