// Kernels that differ only in their names share code, and must still be told apart.
#include "check.cuh"

constexpr int THREADS = 64;
template <int TAG> __device__ int total;

template <int TAG> __noinline__ __device__ int swapped(int value) {
  __shared__ int values[THREADS];
  values[threadIdx.x] = value;
  __syncthreads();
  return values[THREADS - 1 - threadIdx.x];
}

// With wide waves, the barrier in the loop gives each of these a second variant.
template <int TAG> __global__ void reverse(int *data, int rounds) {
  for (int round = threadIdx.x / 1024 + threadIdx.y; round < rounds; round++) {
    data[threadIdx.x] = swapped<TAG>(data[threadIdx.x]) + 1;
    __syncthreads();
  }
}

template <int TAG> __global__ void count(int amount) { atomicAdd(&total<TAG>, amount); }

int main() {
  void (*twins[])(int *, int) = {reverse<0>, reverse<1>, reverse<2>};
  auto start = random_values<int>(THREADS, 0, 1000);
  for (auto kernel : twins) {
    DeviceArray<int> data(start);
    kernel<<<1, THREADS>>>(data, 3);
    data.expect("data", [&](int i) { return start[THREADS - 1 - i] + 3; });

    cudaGraph_t graph;
    cudaGraphNode_t node;
    int rounds = 1;
    void *arguments[] = {&data.pointer, &rounds};
    cudaKernelNodeParams given = {(void *)kernel, 1, THREADS, 0, arguments}, found;
    CUDA(cudaGraphCreate(&graph, 0));
    CUDA(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &given));
    CUDA(cudaGraphKernelNodeGetParams(node, &found));
    EXPECT(found.func == (void *)kernel);
  }

  count<0><<<1, THREADS>>>(1);
  count<1><<<1, THREADS>>>(2);
  int totals[2];
  CUDA(cudaMemcpyFromSymbol(&totals[0], total<0>, sizeof(int)));
  CUDA(cudaMemcpyFromSymbol(&totals[1], total<1>, sizeof(int)));
  EXPECT_EQ(totals[0], THREADS);
  EXPECT_EQ(totals[1], 2 * THREADS);
  return finish();
}
