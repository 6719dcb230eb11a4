// The gradient of bias and GELU, dropout and cross-entropy. The mathematics is in
// reference/activation.py, dropout.py and softmax.py.
#include "common.cuh"

DEVICE Pack gelu_slope(Pack x) {
  UNROLLED(i, PACK)
    x.at[i] = normal_cdf(x.at[i]) + x.at[i] * 0.39894228f * __expf(-0.5f * x.at[i] * x.at[i]);
  return x;
}

// dz = dy gelu'(z), and dbias += its sum down the columns. Without z, dz is dy and is not written.
KERNEL(THREADS) add_bias_backward(const bf16* dy, const bf16* z, int rows, int width, bf16* dz,
                                  float* dbias) {
  const int stripe = blockIdx.y * STRIPE;
  const int column = stripe + lane() * PACK;
  const int count = width - column;
  Pack sums;
  for (int row = blockIdx.x * WARPS + warp(); row < rows; row += gridDim.x * WARPS) {
    const size_t offset = (size_t)row * width + column;
    Pack value = load(dy + offset, count);
    if (z) {
      value = value * gelu_slope(load(z + offset, count));
      store(dz + offset, count, value);
    }
    sums = sums + value;
  }
  add_stripe(dbias + stripe, width - stripe, sums);
}

// The reference's stream, so a seed drops the same elements on every back end.
DEVICE int random_bits(unsigned long long seed, unsigned long long index) {
  unsigned long long z = seed + index * 0x9E3779B97F4A7C15ull;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
  return int(z >> 40);
}

KERNEL(THREADS) dropout(const bf16* x, int threshold, float gain, unsigned long long seed, int rows,
                        int width, bf16* y) {
  const Place p(width);
  if (p.row >= rows) return;
  Pack value = load(x + p.offset, p.count);
  UNROLLED(i, PACK) value.at[i] *= random_bits(seed, p.offset + i) >= threshold ? gain : 0.0f;
  store(y + p.offset, p.count, value);
}

// log softmax of a row, which a warp reads together.
struct LogSoftmax {
  const bf16* x;
  float highest, log_sum;

  DEVICE LogSoftmax(const bf16* x, int width) : x(x), highest(-infinity()) {
    for (int k = lane(); k < width; k += WARP) highest = fmaxf(highest, widen(x[k]));
    highest = warp_max(highest);
    float sum = 0.0f;
    for (int k = lane(); k < width; k += WARP) sum += __expf(widen(x[k]) - highest);
    log_sum = logf(warp_sum(sum));
  }

  DEVICE float at(int k) const { return widen(x[k]) - highest - log_sum; }
};

KERNEL(THREADS) log_probability(const bf16* logits, const long long* targets, int rows, int width,
                                float* log_p) {
  const int row = blockIdx.x * WARPS + warp();
  if (row >= rows) return;
  const LogSoftmax all(logits + (size_t)row * width, width);
  if (lane() == 0) log_p[row] = all.at(int(targets[row]));
}

// *loss starts at zero.
KERNEL(THREADS) cross_entropy(const bf16* logits, const long long* targets, float weight, int rows,
                              int width, float* loss, bf16* dlogits) {
  const int row = blockIdx.x * WARPS + warp();
  float own_loss = 0.0f;
  if (row < rows) {
    const LogSoftmax log_p(logits + (size_t)row * width, width);
    const int target = int(targets[row]);
    for (int k = lane(); k < width; k += WARP) {
      const float slope = __expf(log_p.at(k)) - (k == target);
      dlogits[(size_t)row * width + k] = narrow(target < 0 ? 0.0f : weight * slope);
      if (k == target) own_loss = -weight * log_p.at(k);
    }
  }
  add_total(loss, own_loss);
}
