// A product on the tensor cores moves its factors twice: from global memory into a Tile in shared
// memory, and from there into a Fragment in a warp's registers. The results gather in Sums.
#pragma once
#include "common.cuh"

constexpr int SIDE = 16;  // of a Fragment and of Sums

// 16 x 16 numbers across a warp. Think of four quarters of 8 x 8, in each of which a lane has two
// neighbours of row lane / 4. The quarters go down the left half and then down the right.
struct Fragment {
  unsigned pairs[4];
};

struct Sums {
  float at[8];
  static DEVICE int half(int i) { return i / 2 % 2; }  // which of this lane's two rows at[i] is in
  static DEVICE int row(int i) { return lane() / 4 + 8 * half(i); }
  static DEVICE int column(int i) { return lane() % 4 * 2 + i % 2 + 8 * (i / 4); }

  // The layouts match, so one product's result is the next one's left factor without leaving the
  // lane.
  DEVICE Fragment narrowed() const {
    Fragment a;
    UNROLLED(i, 4) a.pairs[i] = narrow_pair(at[2 * i], at[2 * i + 1]);
    return a;
  }

  // += a b. The instruction takes 8 columns of b at a time, in which a lane has neighbours of a
  // column.
  DEVICE void add_product(const Fragment& a, const Fragment& b) {
    UNROLLED(i, 2) {
      PTX("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+f"(at[4 * i]),
          "+f"(at[4 * i + 1]), "+f"(at[4 * i + 2]), "+f"(at[4 * i + 3]) : "r"(a.pairs[0]),
          "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b.pairs[2 * i]),
          "r"(b.pairs[2 * i + 1]));
    }
  }
};

DEVICE unsigned shared_address(const void* pointer) {
  return (unsigned)__cvta_generic_to_shared(pointer);
}

// Lanes 8q to 8q + 7 point at the rows of quarter q. FLIPPED transposes each quarter.
template <bool FLIPPED>
DEVICE Fragment load_quarters(const bf16* row) {
  Fragment x = {};
  if (FLIPPED) {
    PTX("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(x.pairs[0]),
        "=r"(x.pairs[1]), "=r"(x.pairs[2]), "=r"(x.pairs[3]) : "r"(shared_address(row)) : "memory");
  } else {
    PTX("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(x.pairs[0]),
        "=r"(x.pairs[1]), "=r"(x.pairs[2]), "=r"(x.pairs[3]) : "r"(shared_address(row)) : "memory");
  }
  return x;
}

// Copies to shared memory run in the background. A thread closes a group of them, and later waits
// until only its PENDING newest groups are unfinished. A barrier then shows the data to the others.
DEVICE void close_copies() {
  PTX("cp.async.commit_group;" :: : "memory");
}

template <int PENDING>
DEVICE void await_copies() {
  PTX("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

constexpr int TILE_THREADS = 128;  // in a block that works on tiles

template <int ROWS, int COLUMNS>
struct alignas(16) Tile {
  bf16 at[ROWS][COLUMNS + PACK];  // the spare pack puts a quarter's 8 rows in different banks

  // Starts to copy a corner of a matrix, with zeros beyond its `rows` and `columns`.
  // The matrix is made of whole packs on 16-byte boundaries.
  DEVICE void fetch(const bf16* corner, int stride, int rows, int columns) {
    constexpr int ACROSS = COLUMNS / PACK, DOWN = TILE_THREADS / ACROSS;
    const int column = threadIdx.x % ACROSS * PACK;
    UNROLLED(i, ROWS / DOWN) {
      const int row = threadIdx.x / ACROSS + i * DOWN;
      PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(shared_address(&at[row][column])),
          "l"(corner + (size_t)row * stride + column),
          "r"(row < rows && column < columns ? 16 : 0) : "memory");
    }
  }

  // Rounds a warp's sums into the square that starts at [top][left].
  DEVICE void put(int top, int left, const Sums& sums) {
    const Fragment x = sums.narrowed();
    UNROLLED(i, 4) *(unsigned*)&at[top + Sums::row(2 * i)][left + Sums::column(2 * i)] = x.pairs[i];
  }

  // The left factor a[m.., k..], where this tile holds a, or with TRANSPOSED its transpose.
  template <bool TRANSPOSED>
  DEVICE Fragment left(int m, int k) const {
    m += lane() / 8 % 2 * 8;
    k += lane() / 16 * 8;
    return load_quarters<TRANSPOSED>(TRANSPOSED ? &at[k + lane() % 8][m] : &at[m + lane() % 8][k]);
  }

  // The right factor b[k.., n..], likewise.
  template <bool TRANSPOSED>
  DEVICE Fragment right(int k, int n) const {
    k += lane() / 8 % 2 * 8;
    n += lane() / 16 * 8;
    return load_quarters<!TRANSPOSED>(TRANSPOSED ? &at[n + lane() % 8][k] : &at[k + lane() % 8][n]);
  }
};
