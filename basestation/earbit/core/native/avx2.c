/* The same source again, for x86-64 processors with AVX2 and FMA. */
#include "core.h"

#ifdef HAS_AVX_BUILDS
#define USE_AVX2
#define FUNCTION static inline __attribute__((target("avx2,fma")))
#include "build.h"

const Core earbit_avx2_core = THIS_BUILD;
#endif
