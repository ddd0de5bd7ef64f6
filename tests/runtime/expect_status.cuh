#pragma once
#include "../programs/check.cuh"

// Requires a status, and clears the runtime's last error.
#define EXPECT_STATUS(call, status)                                                                \
  do {                                                                                             \
    expect_equal(#call, __LINE__, (int)(call), (int)(status));                                     \
    cudaGetLastError();                                                                            \
  } while (0)

// A check of what refat does and CUDA does not, which the oracle leaves out.
#ifdef UNTRANSLATED
#define REFAT_ONLY(...) (void)0
#else
#define REFAT_ONLY(...) __VA_ARGS__
#endif
