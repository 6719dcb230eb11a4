// AdamW, and the parts of Muon around its matrix products. The mathematics is in
// reference/optimizers.py.
//
// A launch costs more than the arithmetic on most parameters, so one launch serves many: blockIdx.y
// picks a Job, and the blocks along x share its elements.
#include "common.cuh"

// As JOB in optimizers.py.
struct Job {
  float *value, *grad, *mean, *square;
  int size, step;
  float rate, decay;
};

DEVICE Job own_job(const unsigned char* jobs) { return ((const Job*)jobs)[blockIdx.y]; }

#define FOR_ELEMENTS(i, job) \
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < job.size; i += gridDim.x * THREADS)

KERNEL(THREADS) adamw(const unsigned char* jobs, float beta1, float beta2, float eps) {
  const Job job = own_job(jobs);
  const float mean_gain = 1.0f / (1.0f - powf(beta1, job.step));
  const float square_gain = 1.0f / (1.0f - powf(beta2, job.step));
  FOR_ELEMENTS(i, job) {
    const float grad = job.grad[i];
    const float value = job.value[i];
    const float mean = beta1 * job.mean[i] + (1.0f - beta1) * grad;
    const float square = beta2 * job.square[i] + (1.0f - beta2) * grad * grad;
    const float direction = mean * mean_gain / (sqrtf(square * square_gain) + eps);
    job.value[i] = value - job.rate * (direction + job.decay * value);
    job.mean[i] = mean;
    job.square[i] = square;
    job.grad[i] = 0.0f;
  }
}

// Updates the momentum, and replaces the gradient by the Nesterov direction. squares [jobs] starts
// at zero.
KERNEL(THREADS) look_ahead(const unsigned char* jobs, float momentum, float* squares) {
  const Job job = own_job(jobs);
  float sum = 0.0f;
  FOR_ELEMENTS(i, job) {
    const float grad = job.grad[i];
    const float mean = momentum * job.mean[i] + (1.0f - momentum) * grad;
    const float ahead = grad + momentum * (mean - grad);
    job.mean[i] = mean;
    job.grad[i] = ahead;
    sum += ahead * ahead;
  }
  add_total(squares + blockIdx.y, sum);
}

// Where element i of a job's matrix, which is `width` wide, lies in a stack [jobs, rows, stride].
DEVICE size_t in_stack(int i, int width, int rows, int stride) {
  return ((size_t)blockIdx.y * rows + i / width) * stride + i % width;
}

// Moves each direction into the stack, with a norm of 1.
KERNEL(THREADS) stack_directions(const unsigned char* jobs, const float* squares, float eps,
                                 int width, int rows, int stride, bf16* stack) {
  const Job job = own_job(jobs);
  const float gain = 1.0f / (sqrtf(squares[blockIdx.y]) + eps);
  FOR_ELEMENTS(i, job) {
    stack[in_stack(i, width, rows, stride)] = narrow(gain * job.grad[i]);
    job.grad[i] = 0.0f;
  }
}

KERNEL(THREADS) descend(const unsigned char* jobs, const bf16* stack, float gain, int width,
                        int rows, int stride) {
  const Job job = own_job(jobs);
  FOR_ELEMENTS(i, job) {
    const float direction = widen(stack[in_stack(i, width, rows, stride)]);
    job.value[i] -= job.rate * (gain * direction + job.decay * job.value[i]);
  }
}
