// The CRF's loss, with a warp to a sequence and a lane to a tag. The mathematics is in
// reference/chain.py.
#include "common.cuh"

constexpr float FORBIDDEN = -1e30f;  // as good as -inf, but it never makes a NaN

// log sum over i of exp(alpha[i] + scores[i][this lane's tag])
DEVICE float arrive(const float* alpha, const float (&scores)[WARP][WARP + 1], int tags) {
  float top = FORBIDDEN;
  float sum = 0.0f;
  for (int i = 0; i < tags; ++i) top = fmaxf(top, alpha[i] + scores[i][lane()]);
  for (int i = 0; i < tags; ++i)
    sum += __expf(fmaxf(alpha[i] + scores[i][lane()], FORBIDDEN) - top);
  return top + logf(sum);
}

// Each step's alpha is lowered until it sums to one, so fp32 does for any length: what is taken off
// adds up to log Z. starts is [B + 1], alphas [N, tags] is scratch, and *loss starts at zero.
KERNEL(WARP) crf_loss(const bf16* emissions, const int* starts, const long long* gold,
                      const float* transitions, const bool* allowed, float weight, int tags,
                      float* alphas, float* loss, bf16* demissions, float* dtransitions) {
  // [from][to]. The spare column keeps the lanes in different banks.
  __shared__ float scores[WARP][WARP + 1], counts[WARP][WARP + 1];
  __shared__ float alpha[WARP], arrivals[WARP], later[WARP];
  const int first = starts[blockIdx.x];
  const int last = starts[blockIdx.x + 1] - 1;
  const int tag = lane();
  const bool exists = tag < tags;
  for (int i = 0; i < WARP; ++i) {
    scores[i][tag] =
        exists && i < tags && allowed[i * tags + tag] ? transitions[i * tags + tag] : FORBIDDEN;
    counts[i][tag] = 0.0f;
  }

  float own_loss = 0.0f;
  float own = FORBIDDEN;
  for (int n = first; n <= last; ++n) {
    const float emission = exists ? widen(emissions[(size_t)n * tags + tag]) : FORBIDDEN;
    own = n == first ? emission : emission + arrive(alpha, scores, tags);
    const float top = warp_max(own);
    const float log_total = top + logf(warp_sum(__expf(own - top)));
    own -= log_total;
    if (tag == gold[n])
      own_loss += log_total - emission - (n == first ? 0.0f : scores[gold[n - 1]][tag]);
    if (exists) alphas[(size_t)n * tags + tag] = own;
    __syncwarp();
    alpha[tag] = own;
    __syncwarp();
  }
  own_loss = warp_sum(own_loss);
  if (tag == 0) atomicAdd(loss, weight * own_loss);

  float p = __expf(own);  // of this lane's tag at n
  for (int n = last; n >= first; --n) {
    if (exists) demissions[(size_t)n * tags + tag] = narrow(weight * (p - (tag == gold[n])));
    if (n == first) break;
    alpha[tag] = own = exists ? alphas[(size_t)(n - 1) * tags + tag] : FORBIDDEN;
    __syncwarp();
    arrivals[tag] = arrive(alpha, scores, tags);
    later[tag] = p;
    __syncwarp();
    p = 0.0f;
    for (int to = 0; to < tags; ++to) {
      const float pair = __expf(own + scores[tag][to] - arrivals[to]) * later[to];
      p += pair;
      counts[tag][to] += pair - (tag == gold[n - 1] && to == gold[n]);
    }
  }
  if (!exists) return;
  for (int to = 0; to < tags; ++to)
    atomicAdd(dtransitions + tag * tags + to, weight * counts[tag][to]);
}
