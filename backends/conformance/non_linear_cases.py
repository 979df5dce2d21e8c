"""Cases for the loops of non-linear maps and of neural networks."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from ..datatypes import Array
from ..loops import columns, network, partitions, random_maps
from ..loops.losses import Loss
from ..loops.schedule import Objective
from .samples import WIDTH, Case, Samples

_STRIDE = 16


def _zeros(samples: Samples, size: int) -> Array:
    return np.zeros(size, samples.precision)


def scaled_columns(samples: Samples) -> Iterator[Case]:
    cells, random = samples.vector(9 * 13), samples.random
    cells[::13], cells[5::7] = 1, np.nan
    sums = columns.Sums(random.normal(size=13), *np.zeros((4, 13)))
    yield Case(columns.add_to_sums, (cells, 9, 13, sums))
    for rows in samples.matrices():
        scaling = columns.Scaling(random.normal(size=20), random.normal(size=20), 1.5, 20)
        out = _zeros(samples, 20 * rows.height)
        order = samples.order(rows.height)
        yield Case(columns.write_scaled, (rows, order, rows.height, scaling, out))
        yield Case(columns.raise_peaks, (rows, np.full(WIDTH, 0.1)))
    rows, scales = samples.sparse(), random.normal(size=WIDTH)
    room = (0 * rows.values, 0 * rows.columns, 0 * rows.starts)
    yield Case(columns.gather_scaled, (rows, samples.order(rows.height), 30, scales, *room))


def random_projections(samples: Samples) -> Iterator[Case]:
    for rows in (samples.sparse(), samples.dense(37, 3), samples.sparse(1024)._replace(height=4)):
        size = 1024 if rows.width == 1024 else 64
        how = random_maps.Rotations(np.sign(samples.vector(3072)), samples.vector(), size, 70, 5)
        room = (_zeros(samples, size), _zeros(samples, size))
        yield Case(random_maps.rotate_rows, (rows, how, *room, _zeros(samples, 70 * rows.height)))
        yield Case(random_maps.sketch_rows, (rows, 7, 11, _zeros(samples, 11 * rows.height)))
    for width in (1, 40, 41):
        turns, series = 9 * samples.vector(), random_maps._series_for(0.5, samples.precision)
        yield Case(random_maps.write_waves, (turns, 3, width, series, 0.5, samples.vector()))


def bins_and_leaves(samples: Samples) -> Iterator[Case]:
    firsts = np.cumsum([0, *np.arange(WIDTH) % 6])
    edges = np.concatenate([np.linspace(-1, 1, size) for size in np.diff(firsts)])
    for rows in samples.matrices():
        rows.values[::5] = 0
        room = (np.zeros(len(rows.values), np.int32), np.zeros(rows.height + 1, np.int64))
        yield Case(partitions.find_bins, (rows, edges, firsts, WIDTH - 9, *room), True)
    roots, asked, children = (
        np.array(each, np.int32)
        for each in ([0, 5], [1, 0, 2, 0, 0, 0], [1, 2, 1, 1, 3, 4, 3, 3, 4, 4, 5, 5])
    )
    trees = partitions.Trees(roots, asked, np.linspace(-0.5, 0.5, 6), children, 2)
    yield Case(partitions.find_leaves, (samples.vector(), 30, 3, trees, np.zeros(60, np.int32)))


def layers(samples: Samples) -> Iterator[Case]:
    for kind in network.Activation:
        arrays = samples.vector(), samples.vector()
        yield Case(network.add_biases, (arrays[0], 5, _STRIDE, arrays[1], kind == 0))
        yield Case(network.pass_back, (*arrays, 5, _STRIDE, int(kind), samples.vector(_STRIDE)))
    rows = samples.sparse(ascending=False)
    examples, order = samples.examples(rows, True), samples.order(rows.height)
    scores = samples.vector(rows.height * _STRIDE)
    for loss, classes in ((Loss.SQUARED, 1), (Loss.SOFTMAX, 5), (Loss.LOG, 5)):
        sets, targets = samples.label_sets(rows.height, 5, loss == Loss.LOG)
        task = (Objective(int(loss), 0.0, 0.0, 0.0, True), samples.class_space(classes), sets)
        batch = (examples._replace(targets=targets), order, rows.height, 0.5, 2.0)
        yield Case(network.write_output_slopes, (*task, *batch, scores, _STRIDE, 0.1, 0 * scores))
    w, room = samples.vector(WIDTH * _STRIDE), _zeros(samples, _STRIDE)
    yield Case(network.multiply_rows, (rows, order, rows.height, w, _STRIDE, room, 0 * scores))
    product = _zeros(samples, rows.height * WIDTH)
    other = samples.sparse()
    folded = rows._replace(columns=rows.columns % other.height)
    yield Case(network.multiply_sparse, (folded, other, product))


def steps(samples: Samples) -> Iterator[Case]:
    rows, w = samples.sparse(ascending=False), samples.vector(WIDTH * _STRIDE)
    rows.values[::4] = 0
    seen, starts, places, counts = np.zeros((4, len(rows.values)), np.int32)
    by = network.Transposed(seen, starts, 0 * rows.values, places)
    batch = (rows, samples.order(rows.height), 9, samples.random.normal(size=WIDTH), counts, by)
    yield Case(network.transpose_batch, deepcopy(batch))
    used, z = network.transpose_batch(*batch), samples.vector(9 * _STRIDE)
    yield Case(network.multiply_columns, (by, used, w, _STRIDE, z))
    for rest in (0.0, 0.1):
        rule = np.array([0.01, 0.1, 0.9, rest, 0.99, 0.01, 1e-3, 1e-15], samples.precision)
        moving, room = network.Moving(w, w[::-1].copy(), w * w), _zeros(samples, _STRIDE)
        yield Case(network.step_parameters, (rule, moving, len(z), z))
        yield Case(network.step_columns, (by, used, rule, moving, _STRIDE, z, 9, room))


GROUPS = (scaled_columns, random_projections, bins_and_leaves, layers, steps)
