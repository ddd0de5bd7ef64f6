// Tiled products on tensor cores, fed by asynchronous copies. On sm_90, the copies that a
// barrier tracks are bulk ones.
#include "check.cuh"
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda_pipeline.h>
#include <mma.h>

// C = A times the transpose of B. Each of four warps makes a quarter of a block's tile.
constexpr int SIZE = 128, INNER = 256, STEP = 64, PITCH = STEP + 8, QUARTER = SIZE / 2;
using Tile = half[SIZE][PITCH];

__device__ void stage(Tile &tile, const half *matrix, int start) {
  for (int at = threadIdx.x * 8; at < SIZE * STEP; at += blockDim.x * 8)
    __pipeline_memcpy_async(&tile[at / STEP][at % STEP],
                            matrix + at / STEP * INNER + start + at % STEP, 16);
  __pipeline_commit();
}

template <class F> __device__ void for_each_step(const half *a, const half *b, F multiply) {
  __shared__ __align__(32) Tile a_tile, b_tile;
  int warp = threadIdx.x / 32;
  for (int start = 0; start < INNER; start += STEP) {
    stage(a_tile, a, start);
    stage(b_tile, b, start);
    __pipeline_wait_prior(0);
    __syncthreads();
#pragma unroll 1
    for (int k = 0; k < STEP; k += 16)
      multiply(&a_tile[warp / 2 * QUARTER][k], &b_tile[warp % 2 * QUARTER][k]);
#ifdef COUNTED_BARRIER
    asm volatile("bar.sync 1, 128;" ::: "memory");
#else
    __syncthreads();
#endif
  }
}

__device__ float *quarter_of(float *c) {
  return c + threadIdx.x / 64 * QUARTER * SIZE + threadIdx.x / 32 % 2 * QUARTER;
}

extern "C" __global__ __launch_bounds__(128) void by_wmma(float *c, const half *a, const half *b) {
  using namespace nvcuda::wmma;
  fragment<accumulator, 16, 16, 16, float> sums[4][4];
  for (int i = 0; i < 16; i++)
    fill_fragment(sums[i / 4][i % 4], 1);
  for_each_step(a, b, [&](const half *rows, const half *columns) {
    fragment<matrix_a, 16, 16, 16, half, row_major> x[4];
    fragment<matrix_b, 16, 16, 16, half, col_major> y[4];
    for (int i = 0; i < 4; i++) {
      load_matrix_sync(x[i], rows + 16 * i * PITCH, PITCH);
      load_matrix_sync(y[i], columns + 16 * i * PITCH, PITCH);
    }
    for (int i = 0; i < 16; i++)
      mma_sync(sums[i / 4][i % 4], x[i / 4], y[i % 4], sums[i / 4][i % 4]);
  });
  for (int i = 0; i < 16; i++) {
    for (float &element : sums[i / 4][i % 4].x)
      element -= 1;
    store_matrix_sync(quarter_of(c) + i / 4 * 16 * SIZE + i % 4 * 16, sums[i / 4][i % 4], SIZE,
                      mem_row_major);
  }
}

// Sixteen lines of sixteen, through a generic address.
__device__ void load_tiles(unsigned (&tiles)[4], const half *lines) {
  int lane = threadIdx.x % 32;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "l"(lines + lane % 16 * PITCH + lane / 16 * 8)
               : "memory");
}

extern "C" __global__ __launch_bounds__(128) void by_mma(float *c, const half *a, const half *b) {
  float sums[32][4] = {};
  for_each_step(a, b, [&](const half *rows, const half *columns) {
    unsigned x[4][4], y[4][4];
    for (int i = 0; i < 4; i++) {
      load_tiles(x[i], rows + 16 * i * PITCH);
      load_tiles(y[i], columns + 16 * i * PITCH);
    }
#pragma unroll
    for (int i = 0; i < 32; i++) {
      unsigned *row = x[i / 8], *column = y[i % 8 / 2] + i % 2;
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
          : "r"(row[0]), "r"(row[1]), "r"(row[2]), "r"(row[3]), "r"(column[0]), "r"(column[2]));
    }
  });
  float *own = quarter_of(c) + threadIdx.x % 32 / 4 * SIZE + threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < 32; i++)
    for (int j = 0; j < 4; j++)
      own[(i / 8 * 16 + j / 2 * 8) * SIZE + i % 8 * 8 + j % 2] = sums[i][j];
}

// Sums rows of 96, each reversed, as they arrive.
__global__ void sum_rows(int *sums, const int *rows, int count) {
  __shared__ __align__(16) int row[96];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0)
    init(&barrier, block.size());
  block.sync();
  for (int i = 0; i < count; i++) {
    cuda::memcpy_async(block, row, rows + 96 * i, cuda::aligned_size_t<16>(sizeof row), barrier);
    barrier.arrive_and_wait();
    sums[threadIdx.x] += row[95 - threadIdx.x];
    barrier.arrive_and_wait();
  }
}

int main() {
  auto a = random_values<float>(SIZE * INNER, -9, 9), b = random_values<float>(SIZE * INNER, -9, 9);
  DeviceArray<half> device_a({a.begin(), a.end()}), device_b({b.begin(), b.end()});
  for (auto multiply : {by_wmma, by_mma}) {
    DeviceArray<float> c(SIZE * SIZE);
    multiply<<<1, 128>>>(c, device_a, device_b);
    c.expect("c", [&](int i) {
      float sum = 0;
      for (int k = 0; k < INNER; k++)
        sum += a[i / SIZE * INNER + k] * b[i % SIZE * INNER + k];
      return sum;
    });
  }

  auto rows = random_values<int>(3 * 96, -999, 999);
  DeviceArray<int> device_rows(rows), sums(96);
  sum_rows<<<1, 96>>>(sums, device_rows, 3);
  sums.expect("sums", [&](int i) { return rows[95 - i] + rows[191 - i] + rows[287 - i]; });
  return finish();
}
