/* The same source again, for x86-64 processors with AVX-512. */
#include "core.h"

#ifdef HAS_AVX_BUILDS
#define USE_AVX512
#define FUNCTION static inline __attribute__((target("avx512f,avx512dq")))
#include "build.h"

const Core earbit_avx512_core = THIS_BUILD;
#endif
