// Loops of 16 x 16 products, in the shapes that decide whether their sums may change layout.
#include "check.cuh"
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;

// Each warp adds the products of its own tiles to its own sums. An odd number leaves half a wave.
constexpr int WARPS = 3, STEPS = 5, TILE = 256;

enum Shape { Plain, TurnsByWarp, BreaksByWarp, SkipsByWarp, Rescales };

__host__ __device__ int turns(Shape shape, int warp, int steps) {
  return shape == TurnsByWarp || shape == BreaksByWarp ? steps - warp : steps;
}

__host__ __device__ bool takes(Shape shape, int warp, int step) {
  return shape != SkipsByWarp || step % 3 != warp;
}

template <Shape shape, class F> __device__ void for_each_step(int steps, F multiply) {
  int warp = threadIdx.x / 32;
#pragma unroll 1
  for (int step = 0; step < turns(shape == BreaksByWarp ? Plain : shape, warp, steps); step++) {
    if (takes(shape, warp, step))
      multiply((warp * STEPS + step) * TILE);
    if (shape == BreaksByWarp && step + 1 == turns(shape, warp, steps))
      break;
  }
}

template <Shape shape, class T> __global__ void by_wmma(float *c, const T *a, const T *b, int steps) {
  fragment<accumulator, 16, 16, 16, float> sums;
  c += threadIdx.x / 32 * TILE;
  load_matrix_sync(sums, c, 16, mem_row_major);
  for_each_step<shape>(steps, [&](int at) {
    fragment<matrix_a, 16, 16, 16, T, row_major> x;
    fragment<matrix_b, 16, 16, 16, T, col_major> y;
    load_matrix_sync(x, a + at, 16);
    load_matrix_sync(y, b + at, 16);
    mma_sync(sums, x, y, sums);
    if (shape == Rescales)
      sums.x[0] *= 2;
  });
  store_matrix_sync(c, sums, 16, mem_row_major);
}

template <Shape shape> __global__ void by_mma(float *c, const half *a, const half *b, int steps) {
  int line = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  auto element = [&](int i) -> float & {
    return c[threadIdx.x / 32 * TILE + (line + i / 2 % 2 * 8) * 16 + i / 4 * 8 + pair + i % 2];
  };
  float sums[8];
  for (int i = 0; i < 8; i++)
    sums[i] = element(i);
  for_each_step<shape>(steps, [&](int at) {
    auto word = [&](const half *matrix, int down, int along) {
      return *(const unsigned *)(matrix + at + (line + 8 * down) * 16 + 8 * along + pair);
    };
    unsigned x[] = {word(a, 0, 0), word(a, 1, 0), word(a, 0, 1), word(a, 1, 1)};
    for (int j = 0; j < 2; j++)
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sums[4 * j]), "+f"(sums[4 * j + 1]), "+f"(sums[4 * j + 2]), "+f"(sums[4 * j + 3])
          : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(word(b, j, 0)), "r"(word(b, j, 1)));
    if (shape == Rescales)
      sums[0] *= 2;
  });
  for (int i = 0; i < 8; i++)
    element(i) = sums[i];
}

template <class T> void check(Shape shape, void (*multiply)(float *, const T *, const T *, int)) {
  auto whole = [](int count) {
    auto values = random_values<int>(count, -9, 9);
    return std::vector<float>(values.begin(), values.end());
  };
  auto a = whole(WARPS * STEPS * TILE), b = whole(WARPS * STEPS * TILE), first = whole(WARPS * TILE);
  DeviceArray<T> device_a({a.begin(), a.end()}), device_b({b.begin(), b.end()});
  DeviceArray<float> c(first);
  multiply<<<1, 32 * WARPS>>>(c, device_a, device_b, STEPS);
  c.expect("c", [&](int i) {
    int warp = i / TILE, row = i % TILE / 16, column = i % 16;
    float sum = first[i];
    for (int step = 0; step < turns(shape, warp, STEPS); step++) {
      int at = (warp * STEPS + step) * TILE;
      for (int k = 0; k < 16 && takes(shape, warp, step); k++)
        sum += a[at + row * 16 + k] * b[at + column * 16 + k];
      if (shape == Rescales && row < 8 && column < 8 && column % 2 == 0)
        sum *= 2;
    }
    return sum;
  });
}

template <Shape... shapes> void check_all() {
  (check(shapes, by_wmma<shapes, half>), ...);
  (check(shapes, by_mma<shapes>), ...);
}

int main() {
  check_all<Plain, TurnsByWarp, BreaksByWarp, SkipsByWarp, Rescales>();
  check(Plain, by_wmma<Plain, __nv_bfloat16>);
  return finish();
}
