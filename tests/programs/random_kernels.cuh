// What generated kernels are made of. Every operation is defined for all operands, and means the
// same on both sides: the host runs each thread as a coroutine, so it has warps and barriers too.
#pragma once
#include "check.cuh"
#include <map>
#include <ucontext.h>

using i8 = int8_t;
using u8 = uint8_t;
using i16 = int16_t;
using u16 = uint16_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = long long;
using u64 = unsigned long long;

#define BOTH __host__ __device__ inline
#ifdef __CUDA_ARCH__
#define EITHER(on_device, on_host) (on_device)
#else
#define EITHER(on_device, on_host) (on_host)
#endif

constexpr int MOST_THREADS = 160, CELLS = 4;

struct Thread {
  int id, count;
  u32 *shared; // CELLS for each thread, and then a counter.
  u32 *global; // CELLS of its own.
};

namespace host {
inline ucontext_t scheduler, threads[MOST_THREADS];
inline int current;

struct Meeting {
  int arrived, round;
};
inline std::map<u64, Meeting> meetings;

inline void meet(u64 name, int count) {
  Meeting &meeting = meetings[name];
  int round = meeting.round;
  if (++meeting.arrived == count)
    meeting = {0, round + 1};
  while (meeting.round == round)
    swapcontext(&threads[current], &scheduler);
}

// Gives each of the members the values of all of them.
template <class F> u64 exchange(u32 members, u64 value, F combine) {
  static u64 values[MOST_THREADS];
  u64 name = u64(current / 32) << 32 | members;
  values[current] = value;
  meet(name, __builtin_popcount(members));
  u64 result = combine(values + current / 32 * 32);
  meet(name, __builtin_popcount(members));
  return result;
}

template <class F> u32 ballot(u32 members, u64 value, F holds) {
  return exchange(members, value, [&](u64 *values) {
    u32 bits = 0;
    for (int lane = 0; lane < 32; lane++)
      bits |= u32(members >> lane & 1 && holds(values[lane])) << lane;
    return bits;
  });
}
} // namespace host

template <class T> BOTH T add(T a, T b) { return (u64)a + (u64)b; }
template <class T> BOTH T subtract(T a, T b) { return (u64)a - (u64)b; }
template <class T> BOTH T multiply(T a, T b) { return (u64)a * (u64)b; }
template <class T> BOTH T high_product(T a, T b) {
  return (unsigned __int128)a * b >> 8 * sizeof a;
}
template <class T> BOTH T quotient(T a, T b) { return b == 0 || b == (T)-1 ? a : a / b; }
template <class T> BOTH T modulo(T a, T b) { return b == 0 || b == (T)-1 ? a : a % b; }
template <class T> BOTH T bit_and(T a, T b) { return a & b; }
template <class T> BOTH T bit_or(T a, T b) { return a | b; }
template <class T> BOTH T bit_xor(T a, T b) { return a ^ b; }
template <class T> BOTH T shift_left(T a, T b) { return (u64)a << (u8)b % (8 * sizeof a); }
template <class T> BOTH T shift_right(T a, T b) { return a >> (u8)b % (8 * sizeof a); }
template <class T> BOTH T smaller(T a, T b) { return a < b ? a : b; }
template <class T> BOTH T larger(T a, T b) { return a < b ? b : a; }
template <class T> BOTH T distance(T a, T b) { return subtract(larger(a, b), smaller(a, b)); }
template <class T> BOTH T rotate(T a, T b) {
  return shift_left(a, b) | shift_right<std::make_unsigned_t<T>>(a, 0 - (u64)b);
}
template <class T> BOTH T count_bits(T a, T b) {
  return EITHER(__popcll(a) + __clzll(b | 1), __builtin_popcountll(a) + __builtin_clzll(b | 1));
}

template <class T, class F> BOTH T bits_of(F value) {
  u64 bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits ^ bits >> 32;
}

// No product feeds a sum, which the compilers would be free to fuse.
template <class T> BOTH T in_float(T a, T b) {
  return bits_of<T>(fmaf((float)a / (float)(b | 1), 0.3f, sqrtf(fabsf((float)b))));
}
template <class T> BOTH T in_double(T a, T b) {
  return bits_of<T>(fma((double)a / (double)(b | 1), 0.3, sqrt(fabs((double)b))));
}
template <class T> BOTH T through_float(T a, T b) {
  return (i64)fminf(floorf((float)a / 7), rintf((float)((double)b / 5)));
}

template <class T> __host__ __device__ __noinline__ T called(T a, T b) {
  return a % 3 ? multiply(a, b) : subtract(b, a);
}

__host__ __device__ __noinline__ inline u32 swap_through(u32 *pointer, u32 value) {
  u32 old = *pointer;
  *pointer = value;
  return old;
}

BOTH u32 ballot(u32 members, bool vote) {
  return EITHER(__ballot_sync(members, vote), host::ballot(members, vote, [](u64 v) { return v; }));
}

BOTH u32 match(u32 members, u32 value) {
  return EITHER(__match_any_sync(members, value),
                host::ballot(members, value, [&](u64 v) { return v == value; }));
}

// Reads the first member from `lane` up, or the lowest.
template <class T> BOTH T shuffle(u32 members, T value, u32 lane) {
  u32 above = members & ~0u << lane % 32, choices = above ? above : members;
  int source = EITHER(__ffs(choices), __builtin_ffs(choices)) - 1;
  return EITHER(__shfl_sync(members, value, source),
                host::exchange(members, value, [&](u64 *values) { return values[source]; }));
}

BOTH void barrier(const Thread &t) { EITHER(__syncthreads(), host::meet(~0ull, t.count)); }

BOTH void count(const Thread &t, u32 amount) {
  u32 *counter = t.shared + CELLS * t.count;
  (void)EITHER(atomicAdd(counter, amount), *counter += amount);
}

// Reads any thread's shared cell, or the counter.
BOTH u32 gather(const Thread &t, u32 index) {
  barrier(t);
  u32 value = t.shared[index % (CELLS * t.count + 1)];
  barrier(t);
  return value;
}

using Body = u64(const Thread &, u32 members, const u64 *inputs);

// The device gets the body as a type, so that it is inlined. The host is quicker to compile with a pointer.
#pragma nv_exec_check_disable
template <class F> BOTH u64 run_thread(F body, const Thread &t, const u64 *inputs) {
  for (int i = 0; i < CELLS; i++)
    t.shared[CELLS * t.id + i] = t.global[i] = t.id + i;
  if (t.id == 0)
    t.shared[CELLS * t.count] = 0;
  barrier(t);
  u64 digest = body(t, ~0u >> (32 - smaller(32, t.count - t.id / 32 * 32)), inputs + t.id);
  for (int i = 0; i < CELLS; i++)
    digest = (digest * 31 + t.shared[CELLS * t.id + i]) * 31 + t.global[i];
  return digest + gather(t, CELLS * t.count);
}

template <Body body> __global__ void kernel(u64 *out, u32 *global, const u64 *inputs) {
  __shared__ u32 shared[CELLS * MOST_THREADS + 1];
  int id = threadIdx.x;
  auto inlined = [](const Thread &t, u32 members, const u64 *in) { return body(t, members, in); };
  out[id] = run_thread(inlined, {id, (int)blockDim.x, shared, global + CELLS * id}, inputs);
}

inline std::vector<u64> run_on_host(Body *body, int threads, const u64 *inputs) {
  static u32 shared[CELLS * MOST_THREADS + 1], global[CELLS * MOST_THREADS];
  static char stacks[MOST_THREADS][64 << 10];
  static std::vector<u64> results;
  static std::vector<bool> done;
  static const u64 *arguments;
  static Body *running;
  results.assign(threads, 0), done.assign(threads, false), arguments = inputs, running = body;
  void (*start)() = [] {
    int id = host::current;
    results[id] = run_thread(running, {id, (int)done.size(), shared, global + CELLS * id}, arguments);
    done[id] = true;
  };
  for (int id = 0; id < threads; id++) {
    ucontext_t &context = host::threads[id];
    getcontext(&context);
    context.uc_stack = {stacks[id], 0, sizeof stacks[id]};
    context.uc_link = &host::scheduler;
    makecontext(&context, start, 0);
  }
  while (done != std::vector<bool>(threads, true))
    for (host::current = 0; host::current < threads; host::current++)
      if (!done[host::current])
        swapcontext(&host::scheduler, &host::threads[host::current]);
  return results;
}

inline void check(void (*kernel)(u64 *, u32 *, const u64 *), Body *body, const char *name,
                  int threads, u64 seed) {
  auto next = [&] { return (seed = seed * 6364136223846793005ull + 1442695040888963407ull) >> 32; };
  std::vector<u64> inputs(2 * MOST_THREADS);
  for (u64 &input : inputs) {
    input = next() << 32;
    input |= next();
    input = (i64)input >> (next() % 3 ? 0 : next() % 64);
  }
  DeviceArray<u64> device_inputs(inputs), out(threads);
  DeviceArray<u32> global(CELLS * threads);
  kernel<<<1, threads>>>(out, global, device_inputs);
  std::vector<u64> expected = run_on_host(body, threads, inputs.data());
  out.expect(name, [&](int id) { return expected[id]; });
}
