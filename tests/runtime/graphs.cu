#include "kernels.cuh"

__device__ int total[4];

__global__ void announce(int *values) {
  int *copy = (int *)malloc(sizeof(int));
  *copy = values[0];
  printf("captured %d\n", *copy);
  free(copy);
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  CUDA(cudaGraphInstantiate(&executable, graph));
  return executable;
}

// The module, the log and the heap are all first needed while the capture runs.
static void capture(cudaStream_t stream) {
  DeviceArray<int> values(32);
  cudaGraph_t graph;
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<1, 32, 0, stream>>>(values, 5);
  relay<<<1, dim3(16, 4), 128, stream>>>(values, 10);
  announce<<<1, 1, 0, stream>>>(values);
  CUDA(cudaMemcpyPeerAsync(values + 31, 0, values + 0, 0, sizeof(int), stream));
  CUDA(cudaGetLastError());
  cudaStreamCaptureStatus status;
  const cudaGraphNode_t *last;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  CUDA(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, nullptr, &count));
#else
  CUDA(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, &count));
#endif
  EXPECT(status == cudaStreamCaptureStatusActive && count == 1);
  // HIP would run this at once.
  auto callback = [](cudaStream_t, cudaError_t, void *) { abort(); };
  EXPECT_STATUS(cudaStreamAddCallback(stream, callback, nullptr, 0), cudaErrorStreamCaptureUnsupported);
  CUDA(cudaStreamEndCapture(stream, &graph));
  values.expect("before the launch", [](int) { return 0; });

  cudaGraphExec_t executable = instantiate(graph);
  CUDA(cudaGraphLaunch(executable, stream));
  CUDA(cudaGraphLaunch(executable, stream));
  values.expect("captured", [](int i) { return 2 * (15 + i % 31 / 16); });
  CUDA(cudaGraphExecDestroy(executable));
  CUDA(cudaGraphDestroy(graph));
}

static void explicit_nodes(cudaStream_t stream) {
  DeviceArray<int> values(32);
  cudaGraph_t graph;
  cudaGraphNode_t fill, kernel, save, host;
  CUDA(cudaGraphCreate(&graph, 0));
  cudaMemsetParams filling = {values.pointer, 0, 100, 4, 32, 1}, filling_read;
  CUDA(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
  CUDA(cudaGraphMemsetNodeGetParams(fill, &filling_read));
  EXPECT(filling_read.value == 100 && filling_read.elementSize == 4 && filling_read.width == 32);

  int amount = 1;
  void *arguments[] = {&values.pointer, &amount};
  cudaKernelNodeParams launch = {(void *)relay, 1, dim3(16, 2, 2), 128, arguments}, read;
  CUDA(cudaGraphAddKernelNode(&kernel, graph, &fill, 1, &launch));
  CUDA(cudaGraphKernelNodeGetParams(kernel, &read));
  EXPECT(read.func == (void *)relay && read.sharedMemBytes == 128);
  EXPECT(read.blockDim.x == 16 && read.blockDim.y == 2 && read.blockDim.z == 2);
  EXPECT_EQ(*(int *)read.kernelParams[1], 1);

  CUDA(cudaGraphAddMemcpyNodeToSymbol(&save, graph, &kernel, 1, total, values + 15, 8, 4, cudaMemcpyDeviceToDevice));
  int calls = 0;
  cudaHostNodeParams counting = {[](void *calls) { ++*(int *)calls; }, &calls};
  CUDA(cudaGraphAddHostNode(&host, graph, &save, 1, &counting));
  size_t edges;
#if CUDART_VERSION >= 13000
  CUDA(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
#else
  CUDA(cudaGraphGetEdges(graph, nullptr, nullptr, &edges));
#endif
  EXPECT_EQ(edges, 3);

  cudaGraphExec_t executable = instantiate(graph);
  amount = 7;
  CUDA(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  CUDA(cudaGraphLaunch(executable, stream));
  values.expect("nodes", [](int i) { return 107 + i / 16; });
  int saved[4];
  CUDA(cudaMemcpyFromSymbol(saved, total, sizeof saved));
  EXPECT(saved[0] == 0 && saved[1] == 107 && saved[2] == 108 && saved[3] == 0 && calls == 1);
}

static void general_nodes(cudaStream_t stream) {
  DeviceArray<int> values(32);
  cudaGraph_t graph;
  cudaGraphNode_t node;
  CUDA(cudaGraphCreate(&graph, 0));
  int amount = 3;
  void *arguments[] = {&values.pointer, &amount};
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeKernel};
  parameters.kernel.func = (void *)add;
  parameters.kernel.gridDim = 2;
  parameters.kernel.blockDim = 16;
  parameters.kernel.kernelParams = arguments;
#if CUDART_VERSION >= 13000
  CUDA(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
#else
  CUDA(cudaGraphAddNode(&node, graph, nullptr, 0, &parameters));
#endif
  cudaGraphExec_t executable;
  cudaGraphInstantiateParams how = {cudaGraphInstantiateFlagUpload, stream};
  CUDA(cudaGraphInstantiateWithParams(&executable, graph, &how));
  CUDA(cudaGraphLaunch(executable, stream));
  values.expect("general node", [](int) { return 3; });
  REFAT_ONLY(EXPECT_STATUS(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagDeviceLaunch), cudaErrorNotSupported));
}

int main() {
  cudaStream_t stream;
  CUDA(cudaStreamCreate(&stream));
  capture(stream);
  explicit_nodes(stream);
  general_nodes(stream);
  return finish();
}
