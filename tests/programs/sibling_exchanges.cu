// Lanes of one warp that exchange values from different sides of a branch.
#include "check.cuh"

// Different stores keep the compiler from merging the sides itself.
__global__ void exchange(int *even, int *odd) {
  __shared__ int board[96];
  int thread = threadIdx.x;
  if (thread % 2) {
    int neighbour = __shfl_xor_sync(~0u, thread * 3, 1);
    board[thread] = neighbour + 1000;
    __syncwarp();
    odd[thread / 2] = board[thread - 1] + __popc(__ballot_sync(~0u, thread % 32 < 9));
  } else {
    int neighbour = __shfl_xor_sync(~0u, thread + 7, 3);
    board[thread] = neighbour ^ 5;
    __syncwarp();
    even[thread / 2] = board[thread + 1] - __popc(__ballot_sync(~0u, thread % 32 >= 20));
  }
}

// Lanes take one of three sides, and each reads the next lane.
__global__ void three_sides(int *a, int *b, int *c) {
  int thread = threadIdx.x, next = (thread + 1) % 32;
  if (thread % 3 == 0)
    a[thread] = __shfl_sync(~0u, thread * 5, next);
  else if (thread % 3 == 1)
    b[thread / 3] = __shfl_sync(~0u, thread + 100, next);
  else
    atomicAdd(&c[thread / 3], __shfl_sync(~0u, -thread, next));
}

// Each lane makes six exchanges with its neighbour: even ones in one loop, and odd ones in two
// loops whose lengths depend on the lane.
__global__ void unequal_loops(int *even, int *odd, int rounds) {
  int thread = threadIdx.x, value = thread, first = thread % 7;
  if (thread % 2 == 0) {
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
      value += __shfl_xor_sync(~0u, value, 1);
    even[thread / 2] = value;
  } else {
#pragma unroll 1
    for (int round = 0; round < first; round++)
      value = 3 * value - __shfl_xor_sync(~0u, value, 1);
#pragma unroll 1
    for (int round = first; round < rounds; round++)
      value ^= __shfl_xor_sync(~0u, value, 1);
    odd[thread / 2] = value;
  }
}

// One side first meets among itself. A loop with barriers is around.
__global__ void own_meeting_first(int *low, int *high, int rounds) {
  __shared__ int board[96];
  int thread = threadIdx.x, lane = thread % 32;
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    if (lane < 16) {
      if (round % 2)
        __syncwarp(0xffff);
      board[thread] = __shfl_xor_sync(0xffff, thread + round, 1);
      __syncwarp();
      low[thread] += __popc(__ballot_sync(~0u, lane < 3));
    } else {
      __syncwarp();
      atomicAdd(&high[thread], board[thread - 16] * __popc(__ballot_sync(~0u, lane > 27)));
    }
    __syncthreads();
  }
}

// Lanes leave a loop one by one, and then all of them meet. The two exchanges are no partners.
__global__ void exchange_after_loop(int *out) {
  unsigned value = threadIdx.x, rounds = value % 5;
  asm(R"({
    .reg .pred stays;
    .reg .b32 members;
    mov.b32 members, -1;
  again:
    setp.ne.b32 stays, %1, 0;
    vote.sync.ballot.b32 members, stays, members;
    @!stays bra done;
    shfl.sync.bfly.b32 %1, %1, 0, 31, members;
    sub.u32 %1, %1, 1;
    add.u32 %0, %0, 100;
    bra again;
  done:
    shfl.sync.bfly.b32 %0, %0, 1, 31, -1;
  })" : "+r"(value), "+r"(rounds));
  out[threadIdx.x] = value;
}

static void check_three_sides() {
  DeviceArray<int> a(96), b(32), c(32);
  three_sides<<<1, 96>>>(a, b, c);
  auto read_by = [](int thread) {
    int next = thread / 32 * 32 + (thread + 1) % 32;
    return next % 3 == 0 ? next * 5 : next % 3 == 1 ? next + 100 : -next;
  };
  a.expect("first side", [&](int i) { return i % 3 ? 0 : read_by(i); });
  b.expect("second side", [&](int i) { return read_by(3 * i + 1); });
  c.expect("third side", [&](int i) { return read_by(3 * i + 2); });
}

static void check_unequal_loops() {
  DeviceArray<int> even(48), odd(48);
  unequal_loops<<<1, 96>>>(even, odd, 6);
  auto pair = [](int i, bool wants_odd) {
    int a = 2 * i, b = a + 1;
    for (int round = 0, first = b % 7; round < 6; round++) {
      int sum = a + b;
      b = round < first ? 3 * b - a : b ^ a;
      a = sum;
    }
    return wants_odd ? b : a;
  };
  even.expect("one loop", [&](int i) { return pair(i, false); });
  odd.expect("two loops", [&](int i) { return pair(i, true); });
}

static void check_own_meeting_first() {
  DeviceArray<int> low(96), high(96);
  own_meeting_first<<<1, 96>>>(low, high, 3);
  const int votes = 3 + 4;
  low.expect("low", [](int i) { return i % 32 < 16 ? 3 * votes : 0; });
  high.expect("high", [](int i) { return i % 32 < 16 ? 0 : (3 * (i - 16 ^ 1) + 3) * votes; });
}

int main() {
  check_three_sides();
  check_unequal_loops();
  check_own_meeting_first();
  DeviceArray<int> after(96);
  exchange_after_loop<<<1, 96>>>(after);
  after.expect("after a loop", [](int i) { return (i ^ 1) + (i ^ 1) % 5 * 100; });
  DeviceArray<int> even(48), odd(48);
  exchange<<<1, 96>>>(even, odd);
  // Four odd lanes are below 9, and six even ones are 20 or above.
  const int votes = 4 + 6;
  odd.expect("odd", [](int i) { return ((((2 * i) ^ 3) * 3) ^ 5) + votes; });
  even.expect("even", [](int i) { return 2 * i + 7 + 1000 - votes; });
  return finish();
}
