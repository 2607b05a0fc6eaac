/* The core for every processor of the target architecture, and the choice between builds. */
#include "core.h"

#define FUNCTION static inline
#include "build.h"

const Core *earbit_core(void) {
    static const Core baseline = THIS_BUILD;
#ifdef HAS_AVX_BUILDS
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return &earbit_avx512_core;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &earbit_avx2_core;
#endif
    return &baseline;
}
