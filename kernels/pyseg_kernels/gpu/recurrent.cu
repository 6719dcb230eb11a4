// Whole LSTM and GRU recurrences in one launch. The mathematics is in reference/recurrent.py.
//
// A block takes 16 sequences through all their steps in one direction, so steps are parted by a
// barrier and not by a launch. A step is a product on the tensor cores, and then the cell, with a
// thread to a pack. The matrices are too large for shared memory, and stream from the L2 cache.
#include "tensor_cores.cuh"

constexpr int SEQUENCES = 16;
constexpr int MOST_GATES = 4;
static_assert(SEQUENCES == SIDE, "");

DEVICE Pack sigmoid(Pack x) {
  UNROLLED(i, PACK) x.at[i] = 1.0f / (1.0f + __expf(-x.at[i]));
  return x;
}

DEVICE Pack tanh(Pack x) { return 2.0f * sigmoid(2.0f * x) - 1.0f; }

// Eight units of one sequence at one step, and their places in the arrays.
struct Cell {
  int width, count;
  size_t row, before;  // in [N, D]. At a sequence's first step, they are the same.
  int column;
  bf16* operand;
  float *sums, *state;

  // x is [N, D, gates, H].
  DEVICE Pack get(const bf16* x, int gates = 1, int gate = 0) const {
    return load(x + (row * gates + gate) * width + column, count);
  }
  DEVICE void put(Pack value, bf16* x, int gates = 1, int gate = 0) const {
    store(x + (row * gates + gate) * width + column, count, value);
  }
  DEVICE Pack earlier(const bf16* x) const {
    return row == before ? Pack() : load(x + before * width + column, count);
  }

  DEVICE Pack sum(int gate) const { return load(sums + gate * width, count); }
  DEVICE void multiply_next(Pack value, int gate = 0) const {
    store(operand + gate * width, count, value);
  }
  DEVICE Pack kept() const { return load(state, count); }
  DEVICE void keep(Pack value) const {
    UNROLLED(i, PACK)
      if (i < count) state[i] = value.at[i];
  }
};

// A block's sequences, each a start and a length in `spans`, which is filled out with empty ones.
// For each of them the block has scratch rows that start at zero: the next product's left factor,
// the last product's result, and a state that lasts from step to step in fp32.
struct Walk {
  const int* spans;
  int width, stride, steps;
  bf16* operand;
  float* scratch;

  DEVICE Walk(const int* all_spans, int width, bf16* operands, float* scratches)
      : width(width), steps(0) {
    const size_t block = blockIdx.y * gridDim.x + blockIdx.x;
    spans = all_spans + blockIdx.x * SEQUENCES * 2;
    stride = (width + PACK - 1) / PACK * PACK * MOST_GATES;
    operand = operands + block * SEQUENCES * stride;
    scratch = scratches + block * SEQUENCES * stride * 2;
    for (int s = 0; s < SEQUENCES; ++s) steps = max(steps, spans[2 * s + 1]);
  }

  // Calls work(cell, sequence) for the sequences that have a step t.
  template <class Work>
  DEVICE void each(int t, Work work) const {
    const int packs = (width + PACK - 1) / PACK;
    const int way = blockIdx.y ? -1 : 1;
    for (int i = threadIdx.x; i < SEQUENCES * packs; i += THREADS) {
      const int s = i / packs;
      const int column = i % packs * PACK;
      const int start = spans[2 * s];
      const int length = spans[2 * s + 1];
      if (t >= length) continue;
      const int n = (way > 0 ? start : start + length - 1) + way * t;
      const size_t row = (size_t)n * gridDim.y + blockIdx.y;
      const size_t before = (size_t)(t ? n - way : n) * gridDim.y + blockIdx.y;
      float* own = scratch + s * stride * 2 + column;
      work(Cell{width, width - column, row, before, column, operand + s * stride + column, own,
                own + stride},
           blockIdx.x * SEQUENCES + s);
    }
    __syncthreads();
  }

  // The sums from gate `first` on = the operand's first `inner` gates, times the transpose of a
  // factor [outer gates, inner gates]. The order of a sum is free, so a lane loads whole packs of
  // both straight from memory, and feeds them to two products.
  DEVICE void multiply(const bf16* factor, int inner, int outer, int first = 0) const {
    const int depth = (inner * width + PACK - 1) / PACK * PACK;
    const int columns = outer * width;
    for (int left = warp() * SIDE; left < columns; left += WARPS * SIDE) {
      Sums sums = {};
#pragma unroll 4
      for (int slice = 0; slice < depth; slice += 4 * PACK) {
        const int k = slice + lane() % 4 * PACK;
        uint4 a[2] = {}, b[2] = {};
        UNROLLED(h, 2) {
          const int row = lane() / 4 + 8 * h;
          if (k < depth) a[h] = *(const uint4*)(operand + row * stride + k);
          if (k < depth && left + row < columns)
            b[h] = *(const uint4*)(factor + (left + row) * depth + k);
        }
        sums.add_product({{a[0].x, a[1].x, a[0].y, a[1].y}}, {{b[0].x, b[0].y, b[1].x, b[1].y}});
        sums.add_product({{a[0].z, a[1].z, a[0].w, a[1].w}}, {{b[0].z, b[0].w, b[1].z, b[1].w}});
      }
      UNROLLED(i, 8) {
        const int column = left + Sums::column(i);
        if (column < columns)
          scratch[Sums::row(i) * stride * 2 + first * width + column] = sums.at[i];
      }
    }
    __syncthreads();
  }
};

// Each matrix comes twice, for the two directions: transposed in a forward pass, and as it is in a
// backward.
KERNEL(THREADS, 1) lstm(const int* spans, int width, bf16* operands, float* scratch, const bf16* u0,
                        const bf16* u1, bf16* x, bf16* hs, bf16* cs) {
  const Walk walk(spans, width, operands, scratch);
  for (int t = 0; t < walk.steps; ++t) {
    if (t) walk.multiply(blockIdx.y ? u1 : u0, 1, 4);
    walk.each(t, [&](Cell cell, int) {
      Pack gates[4];
      UNROLLED(j, 4) gates[j] = cell.get(x, 4, j) + cell.sum(j);
      const Pack i = sigmoid(gates[0]);
      const Pack f = sigmoid(gates[1]);
      const Pack g = tanh(gates[2]);
      const Pack o = sigmoid(gates[3]);
      const Pack c = f * cell.kept() + i * g;
      const Pack h = o * tanh(c);
      cell.put(i, x, 4, 0);
      cell.put(f, x, 4, 1);
      cell.put(g, x, 4, 2);
      cell.put(o, x, 4, 3);
      cell.put(c, cs);
      cell.keep(c);
      cell.put(h, hs);
      cell.multiply_next(h);
    });
  }
}

// `inputs` [N, D, H] gets what each step multiplied by U, for the gradient of U.
KERNEL(THREADS, 1) lstm_backward(const int* spans, int width, bf16* operands, float* scratch,
                                 const bf16* u0, const bf16* u1, const bf16* dhs, const bf16* gates,
                                 const bf16* hs, const bf16* cs, bf16* dx, bf16* inputs) {
  const Walk walk(spans, width, operands, scratch);
  for (int t = walk.steps - 1; t >= 0; --t) {
    walk.each(t, [&](Cell cell, int) {
      const Pack i = cell.get(gates, 4, 0);
      const Pack f = cell.get(gates, 4, 1);
      const Pack g = cell.get(gates, 4, 2);
      const Pack o = cell.get(gates, 4, 3);
      const Pack tanh_c = tanh(cell.get(cs));
      const Pack dh = cell.get(dhs) + cell.sum(0);
      const Pack dc = cell.kept() + dh * o * (1.0f - tanh_c * tanh_c);
      const Pack dgates[] = {dc * g * i * (1.0f - i), dc * cell.earlier(cs) * f * (1.0f - f),
                             dc * i * (1.0f - g * g), dh * tanh_c * o * (1.0f - o)};
      UNROLLED(j, 4) {
        cell.put(dgates[j], dx, 4, j);
        cell.multiply_next(dgates[j], j);
      }
      cell.keep(dc * f);
      cell.put(cell.earlier(hs), inputs);
    });
    if (t) walk.multiply(blockIdx.y ? u1 : u0, 4, 1);
  }
}

// start [B, D, H] may be null.
KERNEL(THREADS, 1) gru(const int* spans, int width, bf16* operands, float* scratch,
                       const bf16* u_rz0, const bf16* u0, const bf16* u_rz1, const bf16* u1,
                       const bf16* start, bf16* x, bf16* hs) {
  const Walk walk(spans, width, operands, scratch);
  if (start) {
    walk.each(0, [&](Cell cell, int sequence) {
      cell.row = (size_t)sequence * gridDim.y + blockIdx.y;
      cell.keep(cell.get(start));
      cell.multiply_next(cell.get(start));
    });
  }
  for (int t = 0; t < walk.steps; ++t) {
    walk.multiply(blockIdx.y ? u_rz1 : u_rz0, 1, 2);
    walk.each(t, [&](Cell cell, int) {
      const Pack r = sigmoid(cell.get(x, 3, 0) + cell.sum(0));
      cell.put(r, x, 3, 0);
      cell.multiply_next(r * cell.kept());
    });
    walk.multiply(blockIdx.y ? u1 : u0, 1, 1, 2);
    walk.each(t, [&](Cell cell, int) {
      const Pack z = sigmoid(cell.get(x, 3, 1) + cell.sum(1));
      const Pack g = tanh(cell.get(x, 3, 2) + cell.sum(2));
      const Pack h = z * cell.kept() + (1.0f - z) * g;
      cell.put(z, x, 3, 1);
      cell.put(g, x, 3, 2);
      cell.put(h, hs);
      cell.keep(h);
      cell.multiply_next(h);
    });
  }
}

// `inputs` [N, D, 2, H] gets what each step multiplied by U_rz and by U.
KERNEL(THREADS, 1) gru_backward(const int* spans, int width, bf16* operands, float* scratch,
                                const bf16* u_rz0, const bf16* u0, const bf16* u_rz1,
                                const bf16* u1, const bf16* dhs, const bf16* gates, const bf16* hs,
                                bf16* dx, bf16* inputs) {
  const Walk walk(spans, width, operands, scratch);
  for (int t = walk.steps - 1; t >= 0; --t) {
    walk.each(t, [&](Cell cell, int) {
      const Pack z = cell.get(gates, 3, 1);
      const Pack g = cell.get(gates, 3, 2);
      const Pack dh = cell.get(dhs) + cell.kept() + cell.sum(0);
      const Pack dg = dh * (1.0f - z) * (1.0f - g * g);
      cell.put(dg, dx, 3, 2);
      cell.multiply_next(dg);
      cell.keep(dh);
    });
    walk.multiply(blockIdx.y ? u1 : u0, 1, 1, 1);
    walk.each(t, [&](Cell cell, int) {
      const Pack r = cell.get(gates, 3, 0);
      const Pack z = cell.get(gates, 3, 1);
      const Pack g = cell.get(gates, 3, 2);
      const Pack before = cell.earlier(hs);
      const Pack dh = cell.kept();
      const Pack dreset = cell.sum(1);
      const Pack dgates[] = {dreset * before * r * (1.0f - r), dh * (before - g) * z * (1.0f - z)};
      UNROLLED(j, 2) {
        cell.put(dgates[j], dx, 3, j);
        cell.multiply_next(dgates[j], j);
      }
      cell.keep(dh * z + dreset * r);
      cell.put(before, inputs, 2, 0);
      cell.put(r * before, inputs, 2, 1);
    });
    if (t) walk.multiply(blockIdx.y ? u_rz1 : u_rz0, 2, 1);
  }
}
