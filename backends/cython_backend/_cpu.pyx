"""Ask the CPU which build of the loops it can run."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") \
                      && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
    #else
    #define HAS_AVX2 0
    #endif
    """
    bint HAS_AVX2


def best_instruction_set():
    return "avx2" if HAS_AVX2 else "baseline"
