// Cutting a batch from a corpus that lives on the device, and the integers that follow from it.
// reference/batches.py says what each gives.
#include "common.cuh"

// A block to a window. Each row of `windows` is its start in the text, its length, its first row in the
// batch, and its two frames.
KERNEL(THREADS) cut(const int* text_ids, const signed char* text_labels, int kinds, const long long* windows,
                    long long* ids, long long* labels) {
  const long long* window = windows + blockIdx.x * 5;
  const long long start = window[0], length = window[1], first = window[2];
  for (int t = threadIdx.x; t < length + 2; t += THREADS) {
    const bool inside = t > 0 && t <= length;
    const long long place = start + t - 1, row = first + t;
    ids[row] = inside ? text_ids[place] : window[t ? 4 : 3];
    for (int k = 0; k < kinds; ++k) labels[row * kinds + k] = inside ? text_labels[place * kinds + k] : -1;
  }
}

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

// Walks from `row` towards `end`, for `most` steps at most.
DEVICE int distance_to_break(const long long* labels, int row, int end, int most) {
  int distance = 0;
  for (; distance < most && row != end && labels[row] == 0; ++distance) row += row < end ? 1 : -1;
  return distance == most || labels[row] > 0 ? distance : -1;
}

KERNEL(THREADS) side_targets(const long long* labels, int most, int rows, long long* ahead,
                             long long* behind) {
  const int row = blockIdx.x * THREADS + threadIdx.x;
  if (row >= rows) return;
  ahead[row] = distance_to_break(labels, row, rows - 1, most);
  behind[row] = labels[row] >= 0 ? distance_to_break(labels, (row + rows - 1) % rows, 0, most) : -1;
}
