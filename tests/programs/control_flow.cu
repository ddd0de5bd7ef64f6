// Divergent loops, switches, jumps into loops and private arrays. The host runs the same source.
#include "check.cuh"

__host__ __device__ int collatz_steps(unsigned n) {
  int steps = 0;
  for (; n != 1; steps++)
    n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

__host__ __device__ unsigned sorted_digest(unsigned seed) {
  unsigned short items[20];
  int count = 5 + seed % 16;
  for (int i = 0; i < count; i++) {
    unsigned short item = (seed = seed * 1664525 + 1013904223) >> 16;
    int place = i;
    for (; place > 0 && items[place - 1] > item; place--)
      items[place] = items[place - 1];
    items[place] = item;
  }
  for (int i = 0; i < count; i++)
    seed = seed * 31 + items[i];
  return seed;
}

__host__ __device__ unsigned interpret(unsigned program) {
  unsigned a = program, b = 1;
  for (; program; program /= 11) {
    switch (program % 11) {
    case 0: a += b; break;
    case 1: b ^= a >> 3; break;
    case 2: a *= 5; [[fallthrough]];
    case 3: b += 77; break;
    case 4:
      if (a % 2)
        continue;
      a /= 2;
      break;
    case 5:
      if (b % 16 == 0)
        return a;
      break;
    case 6: a -= b * b; break;
    case 7: b = a % 1000; break;
    case 8: a = ~a; break;
    default: b <<= 1;
    }
    a++;
  }
  return a ^ b;
}

// The loop has two entries.
__host__ __device__ unsigned irreducible(unsigned n) {
  unsigned sum = 0;
  n %= 500;
  if (n % 2)
    goto second;
first:
  sum = sum * 3 + n;
  if (n < 7)
    return sum;
  n -= 7;
second:
  sum ^= n << 4;
  n = n * 3 / 4;
  if (sum % 5)
    goto first;
  if (n > 2)
    goto second;
  return sum + 1;
}

__host__ __device__ unsigned work(int i, unsigned value) {
  switch (i % 4) {
  case 0: return collatz_steps(value % 1000 + 1);
  case 1: return sorted_digest(value);
  case 2: return interpret(value);
  default: return irreducible(value);
  }
}

__global__ void run(unsigned *out, const unsigned *in, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    out[i] = work(i, in[i]);
}

// One side of an `a || b` only widens a value from before it, and three values then merge.
// nvcc would not keep this shape.
__global__ void two_ways_in(unsigned *out, const unsigned *in, unsigned *sides) {
  int t = threadIdx.x;
  asm volatile(R"({
    .reg .pred p;
    .reg .b32 bits, other;
    .reg .b16 half;
    .reg .f64 wide, square;
    mov.u32 %0, 1;
    setp.eq.u32 p, %3, 0;
    @p bra done;
    ld.u32 bits, [%1];
    cvt.u16.u32 half, bits;
    mul.lo.u16 half, half, half;
    rem.u32 other, bits, 3;
    setp.eq.u32 p, other, 0;
    @p bra either;
    ld.u32 other, [%1+4];
    cvt.rn.f64.u32 wide, other; // A detour, to overwrite any register that seems to be free.
    mul.f64 square, wide, wide;
    div.rn.f64 wide, square, wide;
    cvt.rni.u32.f64 other, wide;
    and.b32 other, other, 1;
    setp.eq.u32 p, other, 0;
    @p bra neither;
  either:
    st.u16 [%2], half;
    cvt.u32.u16 %0, half;
    bra done;
  neither:
    st.volatile.u16 [%2+2], half;
    atom.add.u32 other, [%2], 2;
    shr.u32 %0, other, 16;
    add.u32 %0, %0, 7;
  done:
  })" : "=r"(out[t]) : "l"(in + t), "l"(sides + t), "r"(t % 5));
}

static void check_two_ways_in() {
  auto in = random_values<unsigned>(97, 1 << 29, 1 << 30);
  DeviceArray<unsigned> device_in(in), sides(96), out(96);
  two_ways_in<<<1, 96>>>(out, device_in, sides);
  out.expect("two ways in", [&](int t) {
    return t % 5 == 0 ? 1 : (in[t] * in[t] & 0xffff) + (in[t] % 3 == 0 || in[t + 1] % 2 ? 0 : 7);
  });
}

int main() {
  check_two_ways_in();
  const int count = 1001;
  auto in = random_values<unsigned>(count, 0, 1 << 30);
  DeviceArray<unsigned> device_in(in), out(count);
  run<<<3, 101>>>(out, device_in, count);
  out.expect("out", [&](int i) { return work(i, in[i]); });
  return finish();
}
