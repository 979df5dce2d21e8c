# The Cython kernels. `Value` is the data's precision.

from cpython.conversion cimport PyOS_string_to_double
from libc.string cimport memcpy

cdef enum:
    CACHE_LINE = 64


cdef inline Lanes load(const Value* values) noexcept nogil:
    return (<const Lanes*> values)[0]


cdef inline Value sum_lanes(Lanes lanes) noexcept nogil:
    cdef Value even = 0, odd = 0
    for i in range(0, LANES, 2):
        even += lane(lanes, i)
        odd += lane(lanes, i + 1)
    return even + odd


cdef inline Value shrink(Value weight, Value threshold) noexcept nogil:
    cdef Value floor = -threshold
    cdef Value excess = weight if weight > floor else floor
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


cdef inline double dot(const Value* w, Row row) noexcept nogil:
    cdef Value a = 0, b = 0, c = 0, d = 0
    cdef int64_t j = row.start
    if row.dense:
        return dense_dot(w, row.values + j, row.stop - j)
    while j + 4 <= row.stop:  # four sums, so that no addition waits for the one before
        a += w[row.columns[j]] * row.values[j]
        b += w[row.columns[j + 1]] * row.values[j + 1]
        c += w[row.columns[j + 2]] * row.values[j + 2]
        d += w[row.columns[j + 3]] * row.values[j + 3]
        j += 4
    while j < row.stop:
        a += w[row.columns[j]] * row.values[j]
        j += 1
    return (a + b) + (c + d)


cdef inline double shrunk_dot(const Value* w, Row row, double threshold) noexcept nogil:
    cdef Value total = 0
    for j in range(row.start, row.stop):
        total += shrink(w[j - row.start if row.dense else row.columns[j]], threshold) * row.values[j]
    return total


cdef inline void update(Value* w, Row row, double step) noexcept nogil:
    cdef Value factor = step
    if row.dense:
        for column in range(row.stop - row.start):
            w[column] += factor * row.values[row.start + column]
    else:
        for j in range(row.start, row.stop):
            w[row.columns[j]] += factor * row.values[j]


cdef inline void regularize(Value* w, int64_t size, double threshold, double scale) noexcept nogil:
    for column in range(size):
        w[column] = shrink(w[column], threshold) * scale


cdef inline double predict(const Value* w, int64_t width, Row row) noexcept nogil:
    cdef uint32_t last = 0  # as unsigned, a negative column is a huge one
    cdef int64_t needed = row.stop - row.start
    if needed and not row.dense:
        for j in range(row.start, row.stop):
            last = max(last, <uint32_t> row.columns[j])
        needed = <int64_t> last + 1
    return dot(w, row) if needed <= width else math.NAN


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
    while line < <const char*> stop:
        prefetch(line, 0)
        line += CACHE_LINE


cdef inline void look_ahead_row(Row row) noexcept nogil:
    look_ahead_span(row.values + row.start, row.values + row.stop)
    if not row.dense:
        look_ahead_span(row.columns + row.start, row.columns + row.stop)


cdef inline void look_ahead_weights(const Value* w, Row row) noexcept nogil:
    for j in range(row.start, row.stop):
        prefetch(w, row.columns[j])


cdef inline int64_t load_word(const uint8_t* text, int64_t i) noexcept nogil:
    cdef int64_t word = 0
    memcpy(&word, text + i, 8)
    return word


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
