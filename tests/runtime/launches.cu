#include "kernels.cuh"

__global__ void __launch_bounds__(128) bounded(int *values) {
  __shared__ int cells[128];
  cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  values[threadIdx.x] = cells[blockDim.x - 1 - threadIdx.x];
}

__global__ void last_cell(int *value, int bytes) {
  extern __shared__ volatile int cells_[];
  cells_[bytes / 4 - 1] = bytes;
  *value = cells_[bytes / 4 - 1];
}

__global__ void greet(int number) { printf("device %d\n", number); }

static void invalid_launches() {
  DeviceArray<int> values(1024);
  add<<<0, 32>>>(values, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  add<<<1, dim3(33, 32)>>>(values, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  add<<<dim3(1, 65536), 1>>>(values, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  bounded<<<1, 129>>>(values);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_STATUS(cudaLaunchKernel((void *)invalid_launches, 1, 1, nullptr, 0, 0), cudaErrorInvalidDeviceFunction);
  values.expect("untouched", [](int) { return 0; });
}

static void attributes() {
  cudaFuncAttributes attributes;
  CUDA(cudaFuncGetAttributes(&attributes, bounded));
  EXPECT_EQ(attributes.maxThreadsPerBlock, 128);
  EXPECT_EQ(attributes.sharedSizeBytes, 512);
  EXPECT_EQ(attributes.maxDynamicSharedSizeBytes, 49152 - 512);
  EXPECT_EQ(attributes.ptxVersion, 80);
  EXPECT(attributes.numRegs > 0 && attributes.numRegs <= 255);
  int blocks, block;
  CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 256, 0));
  EXPECT_EQ(blocks, 0);
  CUDA(cudaOccupancyMaxPotentialBlockSize(&blocks, &block, bounded));
  EXPECT(blocks > 0 && block > 0 && block <= 128);

  // What the attribute promises must run, and more must be an error.
  DeviceArray<int> values(32);
  CUDA(cudaFuncGetAttributes(&attributes, relay));
  printf("relay has at most %d threads\n", attributes.maxThreadsPerBlock);
  relay<<<1, attributes.maxThreadsPerBlock, 128>>>(values, 4);
  values.expect("largest block", [](int) { return 4; });
  relay<<<1, attributes.maxThreadsPerBlock + 32, 128>>>(values, 4);
  EXPECT(cudaGetLastError() != cudaSuccess);
}

static void opting_in() {
  const int bytes = 60 << 10;
  DeviceArray<int> value(1);
  last_cell<<<1, 1, bytes>>>(value, bytes);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  CUDA(cudaFuncSetAttribute(last_cell, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  last_cell<<<1, 1, bytes>>>(value, bytes);
  value.expect("opted in", [=](int) { return bytes; });
}

static int nested(int *values) {
  add<<<1, 2>>>(values, 1);
  return 10;
}

static void launch_forms() {
  DeviceArray<int> values(4);
  add<<<1, 4>>>(values, nested(values));
  int amount = 100;
  void *arguments[] = {&values.pointer, &amount};
  CUDA(cudaLaunchCooperativeKernel((void *)add, 2, 2, arguments));

  cudaLaunchAttribute attribute = {cudaLaunchAttributePriority};
  cudaLaunchConfig_t configuration = {4, 1, 0, 0, &attribute, 1};
  CUDA(cudaLaunchKernelEx(&configuration, add, values.pointer, 1000));
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {2, 1, 1};
  REFAT_ONLY(EXPECT_STATUS(cudaLaunchKernelEx(&configuration, add, values.pointer, 1), cudaErrorNotSupported));
  values.expect("forms", [](int i) { return 1110 + (i < 2); });
}

static void output_order() {
  cudaStream_t stream;
  CUDA(cudaStreamCreate(&stream));
  greet<<<1, 1, 0, stream>>>(1);
  CUDA(cudaGetLastError());
  puts("host");
  CUDA(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void *) { puts("callback"); }, nullptr, 0));
  CUDA(cudaStreamSynchronize(stream));
  greet<<<1, 1, 0, stream>>>(2);
  CUDA(cudaDeviceReset());
  greet<<<1, 1>>>(3);
  CUDA(cudaDeviceSynchronize());
}

int main() {
  invalid_launches();
  attributes();
  opting_in();
  launch_forms();
  output_order();
  return finish();
}
