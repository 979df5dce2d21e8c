# The Cython kernels for many outputs. A column's outputs lie side by side.

cdef enum:
    STREAMED_BEYOND = 64  # outputs


cdef inline Lanes load_shrunk(const Value* w, Lanes limit, bint shrunk) noexcept nogil:
    cdef Lanes weights = load(w)
    return weights - clamp(weights, limit) if shrunk else weights


cdef inline Lanes four_columns(
    const Value* w, int64_t stride, const Value* x, Lanes limit, bint shrunk
) noexcept nogil:
    """Their sum does not wait for the total so far, as one column's after another would."""
    cdef Lanes total = NO_LANES  # from zero, so that the compiler has one way to fuse the products
    for c in range(4):
        total += splat(x[c]) * load_shrunk(w + c * stride, limit, shrunk)
    return total


cdef inline bint dot_vectors(
    const Value* w, int64_t stride, int64_t width, Row row, Lanes limit, Value* out,
    int64_t left, int vectors, bint shrunk,
) noexcept nogil:
    """Keep up to eight vectors of sums in registers. The last two arguments are constants.

    For a sparse row, eight may stand for the five or more `left`. Spare ones repeat the last.
    """
    cdef Lanes sums[8]
    cdef int64_t places[8]
    cdef Lanes x
    cdef int64_t column = 0, v, j
    cdef bint known = True
    for v in range(vectors):
        sums[v] = NO_LANES
        places[v] = (v if v < 5 else min(v, left - 1)) * LANES
    while row.dense and column + 4 <= min(row.stop - row.start, width):
        for v in range(vectors):
            sums[v] += four_columns(
                w + column * stride + v * LANES, stride, row.values + row.start + column, limit, shrunk
            )
        column += 4
    for j in range(row.start + column, row.stop):
        column = j - row.start if row.dense else row.columns[j]
        if <uint64_t> column >= <uint64_t> width:
            known = False
            continue
        x = splat(row.values[j])
        for v in range(vectors):
            sums[v] += x * load_shrunk(w + column * stride + places[v], limit, shrunk)
    for v in range(vectors):
        (<Lanes*> (out + places[v]))[0] = sums[v]
    return known


cdef inline bint dot_streamed(
    const Value* w, int64_t stride, int64_t width, Row row, Lanes limit, Value* out, bint shrunk
) noexcept nogil:
    """Read four columns' weights from end to end, which memory serves faster than in strips."""
    cdef const Value* weights[4]
    cdef Lanes x[4]
    cdef Lanes total
    cdef int64_t j = row.start, k, c, line
    cdef bint known = True, used
    for k in range(stride):
        out[k] = 0
    while j < row.stop and width > 0:
        for c in range(4):
            used = j + c < row.stop and <uint64_t> <int64_t> row.columns[j + c] < <uint64_t> width
            known &= used or j + c >= row.stop
            weights[c] = w + row.columns[j + c] * stride if used else w
            x[c] = splat(row.values[j + c] if used else 0)
        j += 4
        for c in range(j, min(j + 4, row.stop)):
            for line in range(4):
                prefetch(<const char*> (w + row.columns[c] * stride), line * CACHE_LINE)
        k = 0
        while k < stride:
            total = load(out + k)
            for c in range(4):
                total += x[c] * load_shrunk(weights[c] + k, limit, shrunk)
            (<Lanes*> (out + k))[0] = total
            k += LANES
    return known and j >= row.stop


cdef inline bint dot_outputs(
    const Value* w, int64_t stride, int64_t width, Row row, Lanes limit, Value* out, bint shrunk
) noexcept nogil:
    cdef int64_t k = 0, left
    cdef bint known = True
    if stride > STREAMED_BEYOND and not row.dense:
        return dot_streamed(w, stride, width, row, limit, out, shrunk)
    while k < stride:
        left = min((stride - k) // LANES, 8)
        if left == 8 or (left > 4 and not row.dense):  # one walk along the row is the faster
            known = dot_vectors(w + k, stride, width, row, limit, out + k, left, 8, shrunk)
        elif left >= 4:
            known, left = dot_vectors(w + k, stride, width, row, limit, out + k, 4, 4, shrunk), 4
        elif left == 3:
            known = dot_vectors(w + k, stride, width, row, limit, out + k, 3, 3, shrunk)
        elif left == 2:
            known = dot_vectors(w + k, stride, width, row, limit, out + k, 2, 2, shrunk)
        else:
            known = dot_vectors(w + k, stride, width, row, limit, out + k, 1, 1, shrunk)
        k += left * LANES
    return known


cdef bint dot_many(
    const Value* w, int64_t stride, int64_t width, Row row, double threshold, Value* out
) noexcept nogil:
    if threshold > 0:
        return dot_outputs(w, stride, width, row, splat(threshold), out, True)
    return dot_outputs(w, stride, width, row, NO_LANES, out, False)


cdef inline void predict_vectors(
    const Value* w, int64_t stride, const Value* x, int64_t width, Value* out, int vectors
) noexcept nogil:
    cdef Lanes sums[4][2]
    cdef int64_t column = 0, r, v
    for r in range(4):
        sums[r][0] = sums[r][1] = NO_LANES
    while column + 4 <= width:  # in the order of `dot_vectors`, so that scores agree to the bit
        prefetch(x, 4 * (width + column))  # the next four rows
        for r in range(4):
            for v in range(vectors):
                sums[r][v] += four_columns(
                    w + column * stride + v * LANES, stride, x + r * width + column, NO_LANES, False
                )
        column += 4
    for column in range(width & -4, width):
        for r in range(4):
            for v in range(vectors):
                sums[r][v] += splat(x[r * width + column]) * load(w + column * stride + v * LANES)
    for r in range(4):
        for v in range(vectors):
            (<Lanes*> (out + r * stride))[v] = sums[r][v]


cdef void predict_many(const Value* w, int64_t stride, Row rows, Value* out) noexcept nogil:
    cdef int64_t k = 0, width = (rows.stop - rows.start) // 4
    while k + 2 * LANES <= stride:
        predict_vectors(w + k, stride, rows.values + rows.start, width, out + k, 2)
        k += 2 * LANES
    if k < stride:
        predict_vectors(w + k, stride, rows.values + rows.start, width, out + k, 1)


cdef inline bint any_step(const Value* steps) noexcept nogil:
    cdef bint found = False
    for i in range(LANES):
        found |= steps[i] != 0
    return found


cdef void update_many(
    Value* w, int64_t stride, Row row, const Value* steps, double factor
) noexcept nogil:
    cdef int64_t k = 0, column
    cdef Lanes step
    cdef Lanes second, x
    cdef Lanes* weights
    while k < stride:
        step = load(steps + k) * splat(factor)
        if k + LANES < stride and any_step(steps + k) and any_step(steps + k + LANES):
            second = load(steps + k + LANES) * splat(factor)  # the two share a cache line
            for j in range(row.start, row.stop):
                column = j - row.start if row.dense else row.columns[j]
                weights, x = <Lanes*> (w + column * stride + k), splat(row.values[j])
                weights[0] += step * x
                weights[1] += second * x
            k += LANES
        elif any_step(steps + k):
            for j in range(row.start, row.stop):
                column = j - row.start if row.dense else row.columns[j]
                (<Lanes*> (w + column * stride + k))[0] += step * splat(row.values[j])
        k += LANES
