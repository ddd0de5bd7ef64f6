#include "common.h"

// Each kernel runs as one wave, and leaves its result in *out.

// 1 + 2^-30, rounded up.
KERNEL rounding(u32 *out) {
  __asm volatile("s_setreg_imm32_b32 hwreg(1, 0, 2), 1\n v_add_f32 %0, 1.0, %1" : "=v"(*out) : "v"(0x1p-30f));
}

#if defined __GFX9__ && !defined __gfx906__
#define PRODUCT __builtin_amdgcn_mfma_f32_16x16x16f16((VECTOR(f16, 4))1, (VECTOR(f16, 4))1, (VECTOR(f32, 4))0, 0, 0, 0)
#elif defined __GFX11__
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32((VECTOR(f16, 16))1, (VECTOR(f16, 16))1, (VECTOR(f32, 8))0)
#elif defined __GFX12__
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12((VECTOR(f16, 8))1, (VECTOR(f16, 8))1, (VECTOR(f32, 8))0)
#endif
#ifdef PRODUCT
KERNEL matrix(u32 *out) {
  f32 sum = PRODUCT[0];
  // Keeps the product out of the branch, where only one lane would set its factors.
  __asm volatile("" : "+v"(sum));
  if (THREAD == 0) *out = sum;
}
#endif

KERNEL atomics(u32 *out) {
  if (THREAD < 32) __atomic_fetch_add(out, 1, __ATOMIC_RELAXED);
}

KERNEL permutes(u32 *out) {
  u32 next = __builtin_amdgcn_ds_bpermute(4 * (THREAD + 1), THREAD);
  if (THREAD == 3) *out = next;
}

KERNEL stack(u32 *out) {
  volatile u32 words[1100];
  words[THREAD] = 2, words[1024 + THREAD] = 5;
  u32 sum = words[THREAD] + words[1024 + THREAD];
  if (THREAD == 31) *out = sum;
}
