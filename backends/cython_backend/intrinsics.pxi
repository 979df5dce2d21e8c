# What GCC and Clang offer beyond C. `Lanes` is one vector register of values.

cdef extern from *:
    """
    #ifdef __AVX2__
    #define VECTOR_BYTES 32
    #else
    #define VECTOR_BYTES 16
    #endif
    #define LANES ((int64_t)(VECTOR_BYTES / sizeof(VALUE)))
    typedef VALUE Lanes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    #define WIDE_LANES ((int64_t)(VECTOR_BYTES / 8))
    typedef double WideLanes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    #if VECTOR_BYTES == 32
    #define WIDEN(p) ((WideLanes){(p)[0], (p)[1], (p)[2], (p)[3]})
    #else
    #define WIDEN(p) ((WideLanes){(p)[0], (p)[1]})
    #endif
    typedef VALUE Quad __attribute__((vector_size(4 * sizeof(VALUE))));
    typedef double WideQuad __attribute__((vector_size(32)));
    #define NO_QUAD ((Quad){0})
    #define NO_WIDE_QUAD ((WideQuad){0})
    #define FOUR(like, p) ((typeof(like)){(p)[0], (p)[1], (p)[2], (p)[3]})
    typedef uint64_t Pair __attribute__((aligned(1), may_alias));  /* two columns in one load */
    #define TWO_WEIGHTS(w, c) w[(uint32_t)*(Pair*)(c)], w[*(Pair*)(c) >> 32]
    #define GATHER(like, w, c) ((typeof(like)){TWO_WEIGHTS(w, c), TWO_WEIGHTS(w, (c) + 2)})
    typedef uint32_t Columns __attribute__((vector_size(16), aligned(1), may_alias));
    #define OVER(c, width) (*(Columns*)(c) >= (uint32_t)(width))
    #define EIGHT_BEYOND(c, width) ((__int128)(OVER(c, width) | OVER((c) + 4, width)) != 0)
    #define NO_WIDE_LANES ((WideLanes){0})
    #define NO_LANES ((Lanes){0})
    #define LANE(lanes, i) ((lanes)[i])
    #define SPLAT(value) ((VALUE)(value) - NO_LANES)
    #define PICK(mask, a, b) ((Lanes)(((mask) & (typeof(mask))(a)) | (~(mask) & (typeof(mask))(b))))
    #define CLAMP(x, limit) PICK((x) > (limit), limit, PICK((x) < -(limit), -(limit), x))
    /* An empty statement stops GCC from vectorising a loop, or deleting one that only prefetches. */
    #define STAY_SCALAR() __asm__ volatile("")
    #define PREFETCH(array, i) ({__builtin_prefetch((array) + (i)); STAY_SCALAR();})
    #define HIGH_PRODUCT(a, b) ((uint64_t)(((unsigned __int128)(a) * (b)) >> 64))
    """
    ctypedef double Lanes  # to Cython, any type that has + and *
    ctypedef double WideLanes  # a register of float64, whatever the values are
    ctypedef float Quad  # four values
    ctypedef double WideQuad
    const Quad NO_QUAD
    const WideQuad NO_WIDE_QUAD
    double four "FOUR"(...) noexcept nogil
    double gather "GATHER"(...) noexcept nogil
    bint eight_beyond "EIGHT_BEYOND"(...) noexcept nogil
    double quad_lane "LANE"(...) noexcept nogil
    const int64_t LANES, WIDE_LANES
    const WideLanes NO_WIDE_LANES
    WideLanes widen "WIDEN"(const void*) noexcept nogil
    double wide_lane "LANE"(WideLanes, int64_t) noexcept nogil
    const Lanes NO_LANES
    Value lane "LANE"(Lanes, int64_t) noexcept nogil
    Lanes splat "SPLAT"(Value) noexcept nogil
    Lanes clamp "CLAMP"(Lanes, Lanes) noexcept nogil
    void stay_scalar "STAY_SCALAR"() noexcept nogil
    void prefetch "PREFETCH"(...) noexcept nogil
    uint64_t multiply_high "HIGH_PRODUCT"(uint64_t, uint64_t) noexcept nogil
    int count_leading_zeros "__builtin_clzll"(uint64_t) noexcept nogil
    int count_trailing_zeros "__builtin_ctzll"(uint64_t) noexcept nogil


# Python's // and %, which round down where C's round toward zero.

cdef inline int64_t floor_quotient(int64_t a, int64_t b) noexcept nogil:
    return a // b - (a % b != 0 and (a ^ b) < 0)


cdef inline int64_t floor_remainder(int64_t a, int64_t b) noexcept nogil:
    return a - b * floor_quotient(a, b)
