// Overruns each kind of allocation within its last 512 bytes, as some published programs do.
#include "kernels.cuh"
#include <cuda.h>

constexpr int ASKED = 65, USED = 128;

static void overrun(int *values) {
  CUDA(cudaMemset(values, 0, ASKED * sizeof(int)));
  add<<<1, USED>>>(values, 3);
  int last;
  CUDA(cudaMemcpy(&last, values + ASKED - 1, sizeof last, cudaMemcpyDeviceToHost));
  EXPECT_EQ(last, 3);

  decltype(&cuMemGetAddressRange) range;
  CUDA(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", (void **)&range, CUDA_VERSION, 0));
  size_t size;
  CUDA((cudaError_t)range(nullptr, &size, (CUdeviceptr)(values + 1)));
  EXPECT_EQ(size, ASKED * sizeof(int));
  CUDA(cudaFree(values));
}

int main() {
  int *values;
  CUDA(cudaMalloc(&values, ASKED * sizeof(int)));
  overrun(values);
  CUDA(cudaMallocManaged(&values, ASKED * sizeof(int)));
  overrun(values);
  CUDA(cudaMallocAsync(&values, ASKED * sizeof(int), 0));
  overrun(values);
  cudaMemPool_t pool;
  CUDA(cudaDeviceGetDefaultMemPool(&pool, 0));
  CUDA(cudaMallocFromPoolAsync(&values, ASKED * sizeof(int), pool, 0));
  overrun(values);
  EXPECT_STATUS(cudaMalloc(&values, SIZE_MAX - 1), cudaErrorMemoryAllocation);
  return finish();
}
