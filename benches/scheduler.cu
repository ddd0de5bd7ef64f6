// What the lane scheduler costs. docs/performance.md says how to count it.
#include <initializer_list>

const int ROUNDS = 1000;

template <bool is_split> __device__ void meet(int *out, void (*meeting)(int &, int)) {
  int value = threadIdx.x;
#pragma unroll 1
  for (int round = 0; round < ROUNDS; round++) {
    if (is_split && threadIdx.x % 2) {
      asm volatile("// odd");
      meeting(value, 1);
      asm volatile("// odd");
    } else {
      meeting(value, 2);
    }
  }
  out[threadIdx.x] = value;
}

__device__ void shuffle(int &value, int step) { value = __shfl_xor_sync(~0u, value, 1) + step; }

__device__ void barrier(int &value, int step) {
  asm volatile("barrier.sync 0;");
  value += step;
}

extern "C" {
__global__ void shuffle_together(int *out) { meet<false>(out, shuffle); }
__global__ void shuffle_split(int *out) { meet<true>(out, shuffle); }
__global__ void barrier_together(int *out) { meet<false>(out, barrier); }
__global__ void barrier_split(int *out) { meet<true>(out, barrier); }

// Each of its 32 turns lets one lane through.
__global__ void lock(int *out) {
  while (atomicCAS(out + 32, 0, 1)) {}
  atomicExch(out + 32, 0);
}
}

int main() {
  int *out;
  cudaMalloc(&out, 33 * sizeof(int));
  cudaMemset(out, 0, 33 * sizeof(int));
  for (auto kernel : {shuffle_together, shuffle_split, barrier_together, barrier_split, lock})
    kernel<<<1, 32>>>(out);
  return cudaDeviceSynchronize();
}
