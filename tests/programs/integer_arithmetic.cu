// Integers of every width, and their conversions to and from floats. The host runs the same source.
#include "check.cuh"

using u64 = unsigned long long;
constexpr int RESULTS = 21;

template <class T> __host__ __device__ u64 divide(T a, T b) {
  return b == 0 || b == (T)-1 ? 0 : (u64)(T)(a / b) * 31 + (u64)(T)(a % b);
}

__host__ __device__ void work(u64 *out, u64 a, u64 b) {
  *out++ = divide<signed char>(a, b);
  *out++ = divide<unsigned short>(a, b);
  *out++ = divide<int>(a, b);
  *out++ = divide<unsigned>(a, b);
  *out++ = divide<long long>(a, b);
  *out++ = divide<u64>(a, b);
  *out++ = (long long)a / 1000003 + (int)b % 77;
  unsigned __int128 wide = (unsigned __int128)a * b + ((unsigned __int128)b << 61);
  *out++ = wide >> 64;
  *out++ = wide % (b | 1);
  *out++ = (__int128)(long long)a * (long long)b >> 70;
  int shift = b % 63 + 1;
  *out++ = a << shift | a >> (64 - shift);
  *out++ = (long long)a >> shift ^ (short)a >> shift % 16;
  *out++ = (long long)(int)a * (short)b + (signed char)(a >> 8);
  *out++ = (int)a < (int)b ? (unsigned)a > (unsigned)b : 2 + ((long long)a < (long long)b);
  *out++ = (u64)(float)(a >> 1) + (long long)((double)(long long)b / 4);
  *out++ = (int)((float)(int)a / 8) + (u64)(unsigned)(double)(unsigned)b;
#ifdef __CUDA_ARCH__
  // The upper byte of a short keeps its sign for 16 bits and no further.
  unsigned short upper;
  asm("shr.s16 %0, %1, 8;" : "=h"(upper) : "h"((short)(a * b)));
  *out++ = upper ^ (unsigned)b;
  *out++ = __popcll(a);
  *out++ = __clzll(b | 1);
  *out++ = __ffs(a);
  *out++ = __byte_perm(a, 0, 0x0123);
#else
  *out++ = (unsigned short)((short)(a * b) >> 8) ^ (unsigned)b;
  *out++ = __builtin_popcountll(a);
  *out++ = __builtin_clzll(b | 1);
  *out++ = __builtin_ffs(a);
  *out++ = __builtin_bswap32(a);
#endif
}

__global__ void run(u64 *out, const u64 *in) {
  int t = threadIdx.x;
  work(out + RESULTS * t, in[2 * t], in[2 * t + 1]);
}

// The loop's bounds are quotients that are the same in every thread, and that only some reach.
__host__ __device__ u64 sum_between(long long a, long long b, int t) {
  u64 sum = 0;
  if (t % 3)
    for (long long i = a / b; i < (a + 5 * b) / (b - 1); i++)
      sum += i * t + (u64)a % (u64)b;
  return sum;
}

__global__ void run_uniformly(u64 *out, long long a, long long b) {
  out[threadIdx.x] = sum_between(a, b, threadIdx.x);
}

int main() {
  const int threads = 256;
  std::vector<u64> in(2 * threads), expected(RESULTS * threads);
  for (u64 &value : in) {
    value = (u64)random_bits() << 32;
    value = (long long)(value | random_bits()) >> random_bits() % 64;
  }
  DeviceArray<u64> device_in(in), out(RESULTS * threads);
  run<<<1, threads>>>(out, device_in);
  for (int t = 0; t < threads; t++)
    work(&expected[RESULTS * t], in[2 * t], in[2 * t + 1]);
  out.expect("out", [&](int i) { return expected[i]; });
  for (long long a : {0x123456789abcdll, -0x123456789abcdll, 1000ll}) {
    DeviceArray<u64> sums(threads);
    run_uniformly<<<1, threads>>>(sums, a, 0x123456789ll);
    sums.expect("sums", [&](int t) { return sum_between(a, 0x123456789ll, t); });
  }
  return finish();
}
