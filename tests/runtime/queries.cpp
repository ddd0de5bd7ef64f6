// Host code only, so that it also builds with CUDA 11's headers. Its argument is the capability.
#include "expect_status.cuh"
#include <thread>

// Shows whether a call wrote all of a struct, and no more.
template <class T> struct Guarded {
  T value;
  unsigned char after[1024];
  Guarded() { memset(this, 0xa5, sizeof *this); }
  void check() {
    EXPECT(((unsigned char *)&value)[sizeof value - 1] != 0xa5);
    for (unsigned char byte : after)
      EXPECT_EQ(byte, 0xa5);
  }
};

static int attribute(cudaDeviceAttr which) {
  int value;
  CUDA(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

static void properties(int capability) {
  Guarded<cudaDeviceProp> guarded;
  CUDA(cudaGetDeviceProperties(&guarded.value, 0));
  guarded.check();
  const cudaDeviceProp &p = guarded.value;
  REFAT_ONLY(EXPECT_EQ(p.major * 10 + p.minor, capability));
  EXPECT_EQ(p.warpSize, 32);
  EXPECT_EQ(p.sharedMemPerBlock, 49152);
  EXPECT_EQ(p.maxThreadsDim[2], 64);
  EXPECT_EQ(p.maxGridSize[1], 65535);
  EXPECT_EQ(p.totalConstMem, 65536);
  EXPECT_EQ(p.unifiedAddressing, 1);
  EXPECT(p.name[0] && p.totalGlobalMem > 1 << 28 && p.sharedMemPerBlockOptin >= 65536);
  EXPECT_EQ(p.major, attribute(cudaDevAttrComputeCapabilityMajor));
  EXPECT_EQ(p.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
  EXPECT_EQ(p.canMapHostMemory, attribute(cudaDevAttrCanMapHostMemory));
  EXPECT_EQ(p.maxTexture1D, attribute(cudaDevAttrMaxTexture1DWidth));
  EXPECT_EQ(p.maxTexture3D[2], attribute(cudaDevAttrMaxTexture3DDepth));
  EXPECT_EQ(p.pciBusID, attribute(cudaDevAttrPciBusId));
  EXPECT_EQ(p.maxThreadsPerMultiProcessor, attribute(cudaDevAttrMaxThreadsPerMultiProcessor));
  EXPECT_EQ(p.regsPerMultiprocessor, attribute(cudaDevAttrMaxRegistersPerMultiprocessor));
  EXPECT_EQ(p.cooperativeLaunch, attribute(cudaDevAttrCooperativeLaunch));
  EXPECT_EQ(p.sharedMemPerBlockOptin, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
  EXPECT_EQ(p.maxBlocksPerMultiProcessor, attribute(cudaDevAttrMaxBlocksPerMultiprocessor));
  int value;
  EXPECT_STATUS(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0), cudaErrorInvalidValue);
  EXPECT_STATUS(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99), cudaErrorInvalidDevice);
  CUDA(cudaRuntimeGetVersion(&value));
  EXPECT_EQ(value / 1000, CUDART_VERSION / 1000);
}

static cudaMemoryType type_of(const void *pointer) {
  Guarded<cudaPointerAttributes> guarded;
  CUDA(cudaPointerGetAttributes(&guarded.value, pointer));
  guarded.check();
  return guarded.value.type;
}

static void pointers() {
  void *device, *pinned, *managed;
  CUDA(cudaMalloc(&device, 64));
  CUDA(cudaHostAlloc(&pinned, 64, cudaHostAllocPortable));
  CUDA(cudaMallocManaged(&managed, 64));
  EXPECT_EQ(type_of((char *)device + 8), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(managed), cudaMemoryTypeManaged);
  EXPECT_EQ(type_of(&device), cudaMemoryTypeUnregistered);
  EXPECT_EQ(type_of(nullptr), cudaMemoryTypeUnregistered);
#if CUDART_VERSION >= 13000
  CUDA(cudaMemAdvise(managed, 64, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeDevice}));
  CUDA(cudaMemPrefetchAsync(managed, 64, {cudaMemLocationTypeHost}, 0, cudaStreamLegacy));
#else
  CUDA(cudaMemAdvise(managed, 64, cudaMemAdviseSetPreferredLocation, 0));
  CUDA(cudaMemPrefetchAsync(managed, 64, cudaCpuDeviceId, cudaStreamLegacy));
#endif
  CUDA(cudaFreeAsync(nullptr, 0));
  CUDA(cudaFreeHost(pinned));
  CUDA(cudaFree(managed));
  CUDA(cudaFree(device));
}

static void errors() {
  EXPECT_EQ(cudaSetDevice(99), cudaErrorInvalidDevice);
  CUDA(cudaDeviceSynchronize());
  std::thread([] { EXPECT_EQ(cudaGetLastError(), cudaSuccess); }).join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT(!strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation"));
  EXPECT(!strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
  for (int time = 0; time < 2; time++)
    REFAT_ONLY(EXPECT_STATUS(cudaGetExportTable(nullptr, nullptr), cudaErrorNotSupported));
}

// These calls have other parameters in CUDA 11.
static void graph_updates() {
  DeviceArray<char> bytes(4);
  cudaStream_t stream;
  CUDA(cudaStreamCreate(&stream));
  cudaGraph_t graphs[2];
  for (int index = 0; index < 2; index++) {
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CUDA(cudaMemsetAsync(bytes, index + 5, 4, stream));
    CUDA(cudaStreamEndCapture(stream, &graphs[index]));
  }
  cudaGraphExec_t executable;
#if CUDART_VERSION >= 12000
  cudaGraphExecUpdateResultInfo result;
  CUDA(cudaGraphInstantiate(&executable, graphs[0], 0));
  CUDA(cudaGraphExecUpdate(executable, graphs[1], &result));
#else
  cudaGraphNode_t node;
  cudaGraphExecUpdateResult result;
  CUDA(cudaGraphInstantiate(&executable, graphs[0], nullptr, nullptr, 0));
  CUDA(cudaGraphExecUpdate(executable, graphs[1], &node, &result));
#endif
  CUDA(cudaGraphLaunch(executable, stream));
  bytes.expect("filled", [](int) { return 6; });
}

// Its destructor runs after HIP's.
static struct Late {
  void *memory;
  ~Late() {
    if (memory && cudaFree(memory) != cudaSuccess)
      _Exit(3);
  }
} late;

int main(int, char **arguments) {
  int count = -1;
  if (cudaError_t status = cudaGetDeviceCount(&count)) {
    printf("%d devices, error %d: %s\n", count, status, cudaGetErrorString(status));
    return cudaMalloc(&late.memory, 4) != status;
  }
  CUDA(cudaMalloc(&late.memory, 4));
  properties(atoi(arguments[1]));
  pointers();
  errors();
  graph_updates();
  return finish();
}
