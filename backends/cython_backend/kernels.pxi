# The Cython kernels. `Value` is the data's precision.

from cpython.conversion cimport PyOS_string_to_double
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy

ctypedef fused Weight:  # the data's precision, or float64
    float
    double

ctypedef fused Four:  # four of those
    Quad
    WideQuad

cdef Value[16] EIGHT_ONES = [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1]

cdef enum:
    CHUNK = 256
    CACHE_LINE = 64
    USUAL_LINES = 6
    MOST_LINES = 24  # by then the CPU is reading ahead by itself


cdef inline Lanes load(const Value* values) noexcept nogil:
    return (<const Lanes*> values)[0]


cdef inline Value sum_lanes(Lanes lanes) noexcept nogil:
    cdef Value even = 0, odd = 0
    for i in range(0, LANES, 2):
        even += lane(lanes, i)
        odd += lane(lanes, i + 1)
    return even + odd


cdef inline Weight shrink(Weight weight, double limit) noexcept nogil:
    cdef Weight threshold = limit, floor = -threshold
    cdef Weight excess = weight if weight > floor else floor
    return weight - (excess if excess < threshold else threshold)


cdef inline Value dense_dot(const Value* x, const Value* y, int64_t size) noexcept nogil:
    cdef Lanes a = NO_LANES, b = NO_LANES
    cdef Value rest = 0
    cdef int64_t j = 0
    while j + 2 * LANES <= size:
        a += load(x + j) * load(y + j)
        b += load(x + j + LANES) * load(y + j + LANES)
        j += 2 * LANES
    while j < size:
        rest += x[j] * y[j]
        j += 1
    return sum_lanes(a + b) + rest


cdef inline Weight term(const Weight* w, Row row, int64_t j, double threshold, bint shrunk) noexcept nogil:
    cdef Weight weight = w[row.columns[j]]
    return (shrink(weight, threshold) if shrunk else weight) * row.values[j]


cdef inline bint beyond(Row row, int64_t j, int64_t width) noexcept nogil:
    return <uint32_t> row.columns[j] >= <uint32_t> width  # so a negative column is a huge one


cdef inline double dot_by_eights(
    const Weight* w, Row row, Four a, int64_t width, bint checked
) noexcept nogil:
    """Add to zeros the terms of eight or more entries. The last eight overlap, times a mask."""
    cdef Four b = a
    cdef int64_t j = row.start, last = row.stop - 8
    cdef const Value* mask = &EIGHT_ONES[8 - ((row.start - row.stop) & 7)]
    while j < last:
        stay_scalar()
        if checked and eight_beyond(row.columns + j, width):
            return math.NAN
        a += gather(a, w, row.columns + j) * four(a, row.values + j)
        b += gather(a, w, row.columns + j + 4) * four(a, row.values + j + 4)
        j += 8
    if checked and eight_beyond(row.columns + last, width):
        return math.NAN
    a += gather(a, w, row.columns + last) * (four(a, row.values + last) * four(a, mask))
    b += gather(a, w, row.columns + last + 4) * (four(a, row.values + last + 4) * four(a, mask + 4))
    a += b
    return (quad_lane(a, 0) + quad_lane(a, 1)) + (quad_lane(a, 2) + quad_lane(a, 3))


cdef inline Weight sparse_dot(
    const Weight* w, Row row, double threshold, bint shrunk, int64_t width, bint checked
) noexcept nogil:
    """Four sums, so that no addition waits for the last. The flags are constants to the compiler."""
    cdef Weight a = 0, b = 0, c = 0, d = 0
    cdef int64_t j = row.start, last = row.stop - 1, j1, j2
    if not shrunk and last - j >= 7:
        if sizeof(Weight) == sizeof(Value):
            return dot_by_eights(w, row, NO_QUAD, width, checked)
        return dot_by_eights(w, row, NO_WIDE_QUAD, width, checked)
    if j > last:
        return 0
    while j + 4 <= last:
        stay_scalar()
        if checked and (beyond(row, j, width) or beyond(row, j + 1, width)
                        or beyond(row, j + 2, width) or beyond(row, j + 3, width)):
            return math.NAN
        a += term(w, row, j, threshold, shrunk)
        b += term(w, row, j + 1, threshold, shrunk)
        c += term(w, row, j + 2, threshold, shrunk)
        d += term(w, row, j + 3, threshold, shrunk)
        j += 4
    # One to four are left. Reading the last again, times zero, costs less than a wrong branch.
    j1, j2 = min(j + 1, last), min(j + 2, last)
    if checked and (beyond(row, j, width) or beyond(row, j1, width)
                    or beyond(row, j2, width) or beyond(row, last, width)):
        return math.NAN
    a += term(w, row, j, threshold, shrunk)
    b += term(w, row, j1, threshold, shrunk) * <Weight> (j1 - j)
    c += term(w, row, j2, threshold, shrunk) * <Weight> (j2 - j1)
    d += term(w, row, last, threshold, shrunk) * <Weight> (last - j2)
    return (a + b) + (c + d)


cdef inline double dot(const Value* w, Row row) noexcept nogil:
    if row.dense:
        return dense_dot(w, row.values + row.start, row.stop - row.start)
    return sparse_dot(w, row, 0, False, 0, False)


cdef inline double dot64(const double* w, Row row) noexcept nogil:
    cdef const Value* x = row.values + row.start
    cdef WideLanes a = NO_WIDE_LANES, b = NO_WIDE_LANES
    cdef double total = 0
    cdef int64_t j = 0, size = row.stop - row.start
    if not row.dense:
        return sparse_dot(w, row, 0, False, 0, False)
    while j + 2 * WIDE_LANES <= size:
        a += widen(w + j) * widen(x + j)
        b += widen(w + j + WIDE_LANES) * widen(x + j + WIDE_LANES)
        j += 2 * WIDE_LANES
    while j < size:
        stay_scalar()
        total += w[j] * x[j]
        j += 1
    a += b
    for j in range(WIDE_LANES):
        total += wide_lane(a, j)
    return total


cdef inline double shrunk_dot(const Value* w, Row row, double threshold) noexcept nogil:
    cdef Value shrunk[CHUNK]
    cdef Value total = 0
    cdef int64_t j = row.start, size, k
    if not row.dense:
        return sparse_dot(w, row, threshold, True, 0, False)
    while j < row.stop:
        size = min(row.stop - j, CHUNK)
        for k in range(size):
            shrunk[k] = shrink(w[j - row.start + k], threshold)
        total += dense_dot(shrunk, row.values + j, size)
        j += size
    return total


cdef inline void update_four(
    Weight* w, Row row, Weight step, int64_t i, int64_t j, int64_t k, int64_t l
) noexcept nogil:
    """All four are read before any is written, so an entry that is named twice changes once."""
    cdef int64_t ci = row.columns[i], cj = row.columns[j], ck = row.columns[k], cl = row.columns[l]
    w[ci], w[cj], w[ck], w[cl] = (
        w[ci] + step * row.values[i],
        w[cj] + step * row.values[j],
        w[ck] + step * row.values[k],
        w[cl] + step * row.values[l],
    )


cdef inline void update(Weight* w, Row row, double step) noexcept nogil:
    cdef Weight factor = step
    cdef int64_t j = row.start, last = row.stop - 1
    if row.dense:
        for column in range(row.stop - j):
            w[column] += factor * row.values[j + column]
    elif j <= last:
        while j + 4 <= last:
            update_four(w, row, factor, j, j + 1, j + 2, j + 3)
            j += 4
        update_four(w, row, factor, j, min(j + 1, last), min(j + 2, last), last)


cdef inline void update64(double* w, Row row, double step) noexcept nogil:
    update(w, row, step)


cdef inline void update_squares(double* w, Row row, double step) noexcept nogil:
    if row.dense:
        for column in range(row.stop - row.start):
            w[column] += step * row.values[row.start + column] * row.values[row.start + column]
    else:
        for j in range(row.start, row.stop):
            w[row.columns[j]] += step * row.values[j] * row.values[j]


cdef inline void update_pairs(double* matrix, int64_t width, Row row, double step) noexcept nogil:
    cdef double* line
    cdef double factor
    for a in range(row.start, row.stop):
        line, factor = matrix + row.columns[a] * width, step * row.values[a]
        for b in range(a, row.stop):
            stay_scalar()
            line[row.columns[b]] += factor * row.values[b]


cdef inline void regularize(Value* w, int64_t size, double threshold, double scale) noexcept nogil:
    for column in range(size):
        w[column] = shrink(w[column], threshold) * scale


cdef inline double machine_epsilon(const Value* w) noexcept nogil:
    return FLT_EPSILON if sizeof(Value) == 4 else DBL_EPSILON


cdef inline double predict(const Value* w, int64_t width, Row row) noexcept nogil:
    if row.dense:
        return dot(w, row) if row.stop - row.start <= width else math.NAN
    return sparse_dot(w, row, 0, False, min(width, INT32_MAX), True)


cdef inline double squared_norm(Row row) noexcept nogil:
    return dense_dot(row.values + row.start, row.values + row.start, row.stop - row.start)


cdef inline bint ascending(Row row) noexcept nogil:
    cdef int falls = 0
    for j in range(row.start + 1, row.stop):
        falls |= row.columns[j] <= row.columns[j - 1]
    return not falls


cdef extern from *:
    void look_ahead "PREFETCH"(...) noexcept nogil


cdef inline void look_ahead_span(const void* start, const void* stop) noexcept nogil:
    cdef const char* line = <const char*> (<size_t> start & ~<size_t> (CACHE_LINE - 1))
    for _ in range(USUAL_LINES):  # a fixed count has no branch to mispredict
        prefetch(line if line < <const char*> stop else <const char*> start, 0)
        line += CACHE_LINE
    while line < <const char*> stop and line < <const char*> start + MOST_LINES * CACHE_LINE:
        prefetch(line, 0)
        line += CACHE_LINE


cdef inline void look_ahead_row(Row row) noexcept nogil:
    look_ahead_span(row.values + row.start, row.values + row.stop)
    if not row.dense:
        look_ahead_span(row.columns + row.start, row.columns + row.stop)


cdef inline int64_t load_word(const uint8_t* text, int64_t i) noexcept nogil:
    cdef int64_t word = 0
    memcpy(&word, text + i, 8)
    return word


cdef inline void store_word(uint8_t* text, int64_t i, int64_t word) noexcept nogil:
    memcpy(text + i, &word, 8)


cdef inline int64_t shift_left(int64_t word, int64_t bits) noexcept nogil:
    return <uint64_t> word << bits


cdef inline int64_t low_product(int64_t a, int64_t b) noexcept nogil:
    return <uint64_t> a * <uint64_t> b


cdef inline int64_t high_product(int64_t a, int64_t b) noexcept nogil:
    return multiply_high(<uint64_t> a, <uint64_t> b)


cdef inline int64_t leading_zeros(int64_t word) noexcept nogil:
    return count_leading_zeros(word)


cdef inline int64_t trailing_zeros(int64_t word) noexcept nogil:
    return count_trailing_zeros(word) if word else 64


cdef double exact_number(const uint8_t* text, int64_t start, int64_t stop) noexcept with gil:
    cdef char* end
    return PyOS_string_to_double(<char*> text + start, &end, NULL)
