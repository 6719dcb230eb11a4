// Add-and-normalise, with a warp to a row. The mathematics is in reference/norm.py.
#include "common.cuh"

struct Moments {
  float mean, rstd;
};

// From each lane's share of a row's sum and sum of squares. Subtracting them loses digits only
// where the mean dwarfs the deviation, and there bf16 has lost them already.
DEVICE Moments moments(Pack sums, Pack squares, int width, float eps) {
  const float mean = warp_sum(total(sums)) / width;
  return {mean, rsqrtf(fmaxf(warp_sum(total(squares)) / width - mean * mean, 0.0f) + eps)};
}

// Without delta, s is x itself and is not written.
KERNEL(THREADS) add_layer_norm(const bf16* x, const bf16* delta, const float* gain,
                               const float* bias, float eps, int rows, int width, bf16* s,
                               bf16* y) {
  const int row = blockIdx.x * WARPS + warp();
  if (row >= rows) return;
  const size_t start = (size_t)row * width;
  const auto sum_at = [&](int c) {
    const Pack value = load(x + start + c, width - c);
    return delta ? value + load(delta + start + c, width - c) : value;
  };
  Pack sums, squares;
  for (int c = lane() * PACK; c < width; c += STRIPE) {
    const Pack value = sum_at(c);
    sums = sums + value;
    squares = squares + value * value;
  }
  const Moments m = moments(sums, squares, width, eps);
  for (int c = lane() * PACK; c < width; c += STRIPE) {
    const int count = width - c;
    const Pack value = sum_at(c);  // from the cache this time
    if (delta) store(s + start + c, count, value);
    store(y + start + c, count,
          (value - m.mean) * m.rstd * load(gain + c, count) + load(bias + c, count));
  }
}

// A block takes a band: first along each row for its means, then down each stripe for the
// gradients.
KERNEL(THREADS) add_layer_norm_backward(const bf16* ds, const bf16* dy, const bf16* s,
                                        const float* gain, float eps, int rows, int width,
                                        float* dgain, float* dbias, bf16* dx) {
  struct Means {
    Moments s;
    float du, du_u;
  };
  __shared__ Means means[BAND];
  FOR_ROWS_OF_BAND(row, rows) {
    Pack sums, squares, du_sums, du_s_sums;
    for (int c = lane() * PACK; c < width; c += STRIPE) {
      const size_t offset = (size_t)row * width + c;
      const Pack value = load(s + offset, width - c);
      const Pack du = load(dy + offset, width - c) * load(gain + c, width - c);
      sums = sums + value;
      squares = squares + value * value;
      du_sums = du_sums + du;
      du_s_sums = du_s_sums + du * value;
    }
    const Moments m = moments(sums, squares, width, eps);
    const float du = warp_sum(total(du_sums)) / width;
    const float du_s = warp_sum(total(du_s_sums)) / width;
    if (lane() == 0) means[row % BAND] = {m, du, (du_s - du * m.mean) * m.rstd};
  }
  __syncwarp();
  for (int stripe = 0; stripe < width; stripe += STRIPE) {
    const int c = stripe + lane() * PACK;
    const int count = width - c;
    const Pack gains = load(gain + c, count);
    Pack gain_sums, bias_sums;
    FOR_ROWS_OF_BAND(row, rows) {
      const size_t offset = (size_t)row * width + c;
      const Means m = means[row % BAND];
      const Pack u = (load(s + offset, count) - m.s.mean) * m.s.rstd;
      const Pack upstream = load(dy + offset, count);
      gain_sums = gain_sums + upstream * u;
      bias_sums = bias_sums + upstream;
      const Pack value = (upstream * gains - m.du - u * m.du_u) * m.s.rstd;
      store(dx + offset, count, ds ? value + load(ds + offset, count) : value);
    }
    add_stripe(dgain + stripe, width - stripe, gain_sums);
    add_stripe(dbias + stripe, width - stripe, bias_sums);
  }
}
