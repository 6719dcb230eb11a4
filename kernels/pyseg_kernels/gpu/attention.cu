// Fused attention, after FlashAttention (Dao et al., 2022). The mathematics is in
// reference/attention.py.
//
// A block owns 64 rows of one head of one sequence, 16 to a warp, and walks along that sequence 64
// rows at a time. Scores live in registers alone. They are in units of log 2, because exp2 is one
// instruction.
#include "tensor_cores.cuh"

constexpr int TILE = 64;
constexpr int SPAN = TILE / SIDE;
constexpr float LOG2_E = 1.44269504f;

typedef Sums Scores[SPAN];  // a warp's 16 rows against 64 others
enum Part { QUERY, KEY, VALUE };

// A block's share of the work. Each row of `tiles` is a sequence's start and length, and a place in
// it. D is the head's width rounded up.
template <int D>
struct Head {
  typedef Tile<TILE, D> Rows;
  typedef Sums Output[D / SIDE];
  int heads, width, head, start, length, own;

  DEVICE Head(const int* tiles, int heads, int width)
      : heads(heads), width(width), head(blockIdx.x % heads) {
    const int* tile = tiles + blockIdx.x / heads * 3;
    start = tile[0];
    length = tile[1];
    own = tile[2];
  }

  // The index of (position t, part, this head) in an array [N, parts, H, ...].
  DEVICE size_t index(int t, int parts = 1, int part = 0) const {
    return ((size_t)(start + t) * parts + part) * heads + head;
  }

  // The place in the sequence of the first or second of a lane's two rows.
  DEVICE int position(int h) const {
    return own + warp() * SIDE + Sums::row(2 * h);
  }

  // Whether this is the one, of the four lanes that share that row, that writes its summary.
  DEVICE bool keeps(int h) const {
    return position(h) < length && lane() % 4 == 0;
  }

  // A warp whose rows all lie past the sequence's end only helps to fetch.
  DEVICE bool idle() const {
    return own + warp() * SIDE >= length;
  }

  DEVICE void fetch(Rows& rows, const bf16* x, int t, int parts = 1, int part = 0) const {
    rows.fetch(x + index(t, parts, part) * width, parts * heads * width, length - t, width);
  }

  // Writes a warp's rows to x. They pass through its own part of `spare`, to leave in whole packs.
  DEVICE void write(const Output& output, Rows& spare, bf16* x, int parts = 1, int part = 0) const {
    const int top = warp() * SIDE;
    __syncwarp();
    UNROLLED(j, D / SIDE) spare.put(top, j * SIDE, output[j]);
    __syncwarp();
    for (int i = lane(); i < SIDE * D / PACK; i += WARP) {
      const int row = top + i / (D / PACK);
      const int column = i % (D / PACK) * PACK;
      if (own + row < length && column < width) {
        *(uint4*)(x + index(own + row, parts, part) * width + column) =
            *(uint4*)&spare.at[row][column];
      }
    }
  }
};

DEVICE void await_tiles() {
  close_copies();
  await_copies<0>();
  __syncthreads();
}

// s = the warp's rows of `own` times the transpose of `other`
template <int D>
DEVICE void compare(Scores& s, const Tile<TILE, D>& own, const Tile<TILE, D>& other) {
  UNROLLED(j, SPAN) s[j] = {};
  UNROLLED(k, D / SIDE) {
    const Fragment a = own.template left<false>(warp() * SIDE, k * SIDE);
    UNROLLED(j, SPAN) s[j].add_product(a, other.template right<true>(k * SIDE, j * SIDE));
  }
}

// output += weights times `other`
template <int D>
DEVICE void mix(Sums (&output)[D / SIDE], const Scores& weights, const Tile<TILE, D>& other) {
  UNROLLED(k, SPAN) {
    const Fragment a = weights[k].narrowed();
    UNROLLED(j, D / SIDE) output[j].add_product(a, other.template right<false>(k * SIDE, j * SIDE));
  }
}

// Scales the scores, and gives no weight to the keys from `count` on.
DEVICE void scale_and_mask(Scores& s, float scale, int count) {
  UNROLLED(j, SPAN)
    UNROLLED(i, 8) {
      s[j].at[i] = j * SIDE + Sums::column(i) < count ? s[j].at[i] * (scale * LOG2_E) : -infinity();
    }
}

// Online softmax (Milakov and Gimelshein, 2018), for the two rows that a lane shares with three
// others. Weights are taken relative to the highest score so far. When a higher one comes, every
// sum of weights until then must shrink to match.
struct Softmax {
  float highest[2], shrink[2], sum[2];

  DEVICE Softmax() {
    UNROLLED(h, 2) {
      highest[h] = -infinity();
      shrink[h] = sum[h] = 0.0f;
    }
  }

  // Replaces scores by their weights.
  DEVICE void absorb(Scores& s) {
    float top[2] = {highest[0], highest[1]};
    UNROLLED(j, SPAN)
      UNROLLED(i, 8) top[Sums::half(i)] = fmaxf(top[Sums::half(i)], s[j].at[i]);
    UNROLLED(h, 2) {
      top[h] = warp_max<4>(top[h]);
      shrink[h] = exp2f(highest[h] - top[h]);
      highest[h] = top[h];
      sum[h] *= shrink[h];
    }
    UNROLLED(j, SPAN)
      UNROLLED(i, 8) {
        s[j].at[i] = exp2f(s[j].at[i] - highest[Sums::half(i)]);
        sum[Sums::half(i)] += s[j].at[i];
      }
  }

  DEVICE float total(int h) const { return warp_sum<4>(sum[h]); }
};

template <int D>
DEVICE void fetch_keys(const Head<D>& head, const bf16* qkv, int t, Tile<TILE, D>& k,
                       Tile<TILE, D>& v) {
  __syncthreads();
  head.fetch(k, qkv, t, 3, KEY);
  head.fetch(v, qkv, t, 3, VALUE);
  await_tiles();
}

// dS = P (dP - sum(P dP)) needs two numbers about a whole row.
struct alignas(8) Summary {
  float log_total;  // P = exp2(score - log_total). The forward pass finds it.
  float mean;       // sum(P dP). The queries' kernel finds it, and keeps it for the keys'.
};

// Inference has no `summaries`.
template <int D>
DEVICE void forward(const Head<D>& head, const bf16* qkv, float scale, Summary* summaries,
                    bf16* y) {
  __shared__ Tile<TILE, D> q, k, v;
  head.fetch(q, qkv, head.own, 3, QUERY);
  Softmax softmax;
  Sums output[D / SIDE] = {};
  for (int t = 0; t < head.length; t += TILE) {
    fetch_keys(head, qkv, t, k, v);
    if (head.idle()) continue;
    Scores p;
    compare(p, q, k);
    scale_and_mask(p, scale, head.length - t);
    softmax.absorb(p);
    UNROLLED(j, D / SIDE)
      UNROLLED(i, 8) output[j].at[i] *= softmax.shrink[Sums::half(i)];
    mix(output, p, v);
  }
  float gain[2];
  UNROLLED(h, 2) {
    const float total = softmax.total(h);
    gain[h] = 1.0f / total;
    if (summaries && head.keeps(h)) {
      summaries[head.index(head.position(h))].log_total = softmax.highest[h] + log2f(total);
    }
  }
  UNROLLED(j, D / SIDE)
    UNROLLED(i, 8) output[j].at[i] *= gain[Sums::half(i)];
  head.write(output, q, y);
}

// The dot product of two tiles' rows, which four lanes share.
template <int D>
DEVICE float dot_rows(const Tile<TILE, D>& a, const Tile<TILE, D>& b, int row) {
  Pack sums;
  for (int c = lane() % 4 * PACK; c < D; c += 4 * PACK)
    sums = sums + load(&a.at[row][c], PACK) * load(&b.at[row][c], PACK);
  return warp_sum<4>(total(sums));
}

// Since dP = dy v^T and y = P v, sum(P dP) is just the dot product of dy and y.
template <int D>
DEVICE void query_gradients(const Head<D>& head, const bf16* dy, const bf16* qkv, const bf16* y,
                            float scale, Summary* summaries, bf16* dqkv) {
  __shared__ Tile<TILE, D> q, upstream, k, v;
  head.fetch(q, qkv, head.own, 3, QUERY);
  head.fetch(upstream, dy, head.own);
  head.fetch(v, y, head.own);  // y borrows the room of the values
  await_tiles();
  Summary rows[2] = {};
  UNROLLED(h, 2) {
    const int t = head.position(h);
    rows[h].mean = dot_rows(upstream, v, t - head.own);
    if (t < head.length) rows[h].log_total = summaries[head.index(t)].log_total;
    if (head.keeps(h)) summaries[head.index(t)].mean = rows[h].mean;
  }

  Sums dq[D / SIDE] = {};
  for (int t = 0; t < head.length; t += TILE) {
    fetch_keys(head, qkv, t, k, v);
    if (head.idle()) continue;
    Scores p, dp;
    compare(p, q, k);
    compare(dp, upstream, v);
    scale_and_mask(p, scale, head.length - t);
    UNROLLED(j, SPAN)
      UNROLLED(i, 8) {
        const Summary row = rows[Sums::half(i)];
        dp[j].at[i] = scale * exp2f(p[j].at[i] - row.log_total) * (dp[j].at[i] - row.mean);
      }
    mix(dq, dp, k);
  }
  head.write(dq, q, dqkv, 3, QUERY);
}

// The same scores transposed. A block owns keys and walks along the queries, so no two add to one
// row.
template <int D>
DEVICE void key_gradients(const Head<D>& head, const bf16* dy, const bf16* qkv, float scale,
                          const Summary* summaries, bf16* dqkv) {
  __shared__ Tile<TILE, D> q, upstream, k, v;
  __shared__ Summary queries[TILE];
  head.fetch(k, qkv, head.own, 3, KEY);
  head.fetch(v, qkv, head.own, 3, VALUE);
  Sums dk[D / SIDE] = {}, dv[D / SIDE] = {};
  for (int t = 0; t < head.length; t += TILE) {
    __syncthreads();
    head.fetch(q, qkv, t, 3, QUERY);
    head.fetch(upstream, dy, t);
    if (const int i = threadIdx.x; i < TILE) {
      queries[i] = t + i < head.length ? summaries[head.index(t + i)] : Summary{infinity(), 0.0f};
    }
    await_tiles();
    if (head.idle()) continue;
    Scores p, dp;
    compare(p, k, q);
    compare(dp, v, upstream);
    UNROLLED(j, SPAN)
      UNROLLED(i, 8) {
        const Summary query = queries[j * SIDE + Sums::column(i)];
        p[j].at[i] = exp2f(p[j].at[i] * (scale * LOG2_E) - query.log_total);
        dp[j].at[i] = scale * p[j].at[i] * (dp[j].at[i] - query.mean);
      }
    mix(dv, p, upstream);
    mix(dk, dp, q);
  }
  head.write(dk, k, dqkv, 3, KEY);
  head.write(dv, v, dqkv, 3, VALUE);
}

// qkv is [N, 3, heads, width], y is [N, heads, width], and summaries is [N, heads, 2].
#define KERNELS(D)                                                                               \
  KERNEL(TILE_THREADS)                                                                           \
  attention_##D(const int* tiles, int heads, int width, float scale, const bf16* qkv,            \
                float* summaries, bf16* y) {                                                     \
    forward(Head<D>(tiles, heads, width), qkv, scale, (Summary*)summaries, y);                   \
  }                                                                                              \
  KERNEL(TILE_THREADS)                                                                           \
  query_gradients_##D(const int* tiles, int heads, int width, float scale, const bf16* dy,       \
                      const bf16* qkv, const bf16* y, float* summaries, bf16* dqkv) {            \
    query_gradients(Head<D>(tiles, heads, width), dy, qkv, y, scale, (Summary*)summaries, dqkv); \
  }                                                                                              \
  KERNEL(TILE_THREADS)                                                                           \
  key_gradients_##D(const int* tiles, int heads, int width, float scale, const bf16* dy,         \
                    const bf16* qkv, const float* summaries, bf16* dqkv) {                       \
    key_gradients(Head<D>(tiles, heads, width), dy, qkv, scale, (Summary*)summaries, dqkv);      \
  }

KERNELS(32)
KERNELS(64)
