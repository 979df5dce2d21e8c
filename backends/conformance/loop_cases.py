"""Cases for each loop. Between them they reach every helper."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..loops import checks, column_map, examples, losses, merge, numbers, scoring, shuffle, svmlight
from ..loops.adaptive import Adaptive, adaptive_classes_pass, adaptive_pass
from ..loops.class_losses import write_class_losses
from ..loops.losses import Loss
from ..loops.pegasos import UNLISTED, Listing, Workspace, pegasos_pass
from ..loops.perceptron import perceptron_pass
from ..loops.schedule import CONSTANT, Clock, Objective
from ..loops.sgd import sgd_classes_pass, sgd_pass
from .samples import WIDTH, Case, Samples, text

_SINGLE_LOSSES = [int(loss) for loss in Loss if loss not in losses.JOINT_LOSSES]
_WIDE = examples.CACHED_WEIGHTS + 1


def loss_functions(samples: Samples) -> Iterator[Case]:
    scores = np.array([-1e3, -3.0, -1.0, -0.95, 0.0, 0.5, 1.0, 1.05, 2.0, 1e3])
    targets, size = np.sign(samples.random.normal(size=len(scores))), len(scores)
    for loss in _SINGLE_LOSSES:
        for score, target, h in product(scores.tolist(), (-1.0, 1.0), (0.0, 0.7)):
            yield Case(losses.loss_and_slope, (loss, 0.1, score, target, h))
        yield Case(losses.write_losses, (loss, 0.1, scores, targets, size, np.zeros(size)))
        yield Case(losses.best_constant, (loss, 0.1, targets, np.abs(scores), size, -5.0, 5.0))
    known = np.array([-1.0, 0.5, 2.0])
    yield Case(checks.encode_numbers, (scores, size, known, 3, np.zeros(size, np.int32)))


def sgd(samples: Samples) -> Iterator[Case]:
    settings = product(_SINGLE_LOSSES, samples.matrices(), (False, True))
    for loss, rows, flag in [*settings, (int(Loss.LOG), samples.sparse(_WIDE), True)]:
        objective = Objective(loss, 0.1, 0.01 * flag, 0.02, bool(loss % 2 or flag))
        clock = Clock(planned_steps=0 if flag else 100, initial_rate=0.2, initial_bias_rate=0.5)
        weights, order = samples.blank_weights(rows.width, flag), samples.order(rows.height)
        batch = samples.examples(rows, weighted=flag)
        yield Case(sgd_pass, (objective, clock, weights, batch, order, len(order)))
    for power in (0.0, 0.25, 0.5, 0.7):
        clock = Clock(0, CONSTANT, 0.2, 0.5, power=power, unaveraged_steps=9)
        weights = samples.blank_weights(rows.width, True)
        yield Case(sgd_pass, (objective, clock, weights, batch, order[:20], 20))


def folds(samples: Samples) -> Iterator[Case]:
    rows = samples.sparse()
    batch, order = samples.examples(rows, False), samples.order(rows.height)
    for averaged, l1 in product((False, True), (0.0, 1e-20)):
        objective = Objective(int(Loss.LOG), 0.1, l1, 20.0, True)
        weights = samples.blank_weights(rows.width, averaged)
        weights.pending.threshold = 0.01
        clock = Clock(0, CONSTANT, 0.2, 0.5)
        yield Case(sgd_pass, (objective, clock, weights, batch, order, len(order)))


def pegasos(samples: Samples) -> Iterator[Case]:
    for rows, size, reg, listed in product(samples.matrices(), (1, 8), (0.1, 1e-8), (0, UNLISTED)):
        objective, room = Objective(int(Loss.HINGE), 0.1, 0.0, reg, True), 20 * WIDTH
        space = np.zeros(room, np.int32), np.zeros(room, samples.precision)
        workspace = Workspace(size, np.zeros(size), Listing(listed, room), *space)
        weights, order = samples.blank_weights(rows.width, True), samples.order(rows.height)[:11]
        state = (objective, workspace, Clock(initial_bias_rate=1.0), weights)
        yield Case(pegasos_pass, (*state, samples.examples(rows, True), order, len(order)))


def many_classes(samples: Samples) -> Iterator[Case]:
    kinds = (Loss.HINGE, Loss.LOG, Loss.SOFTMAX, Loss.PERCEPTRON)
    for loss, rows, (classes, flag) in product(kinds, samples.matrices(), ((3, False), (11, True))):
        objective, size = Objective(int(loss), 0.1, 0.01 * flag, 0.02, True), rows.height
        sets, targets = samples.label_sets(size, classes, several=flag)
        state = (objective, samples.class_space(classes), sets)
        clock = Clock(initial_rate=0.2, initial_bias_rate=0.5)
        weights = samples.blank_weights(rows.width, flag, classes)
        batch = samples.examples(rows, weighted=flag)._replace(targets=targets)
        loop = perceptron_pass if loss == Loss.PERCEPTRON else sgd_classes_pass
        yield Case(loop, (*state, clock, weights, batch, samples.order(size), size))
        far_apart = 30 * samples.random.normal(size=size * classes)
        yield Case(write_class_losses, (*state, far_apart, targets, size, np.zeros(size)))
    joint = (Objective(int(Loss.CRAMMER_SINGER), 0.0, 0.0, 1.0, True), samples.class_space(4))
    (sets, targets), far_apart = samples.label_sets(9, 4, False), samples.random.normal(size=36)
    yield Case(write_class_losses, (*joint, sets, far_apart, targets, 9, np.zeros(9)))


def adaptive_steps(samples: Samples) -> Iterator[Case]:
    matrices = [*samples.matrices(), samples.sparse(_WIDE)]
    for loss, rows, outputs, proximal in product(
        (Loss.HINGE, Loss.LOG), matrices, (1, 3), (False, True)
    ):
        depth, size = 1 + outputs * (1 + proximal), rows.height
        if rows.width == _WIDE and depth > 2:
            continue
        state = np.zeros(rows.width * depth, samples.precision)
        first = (
            Adaptive(state, depth, np.zeros(outputs), proximal, 0.5, 0.1, 0.2),
            Objective(int(loss), 0.1, 0.0, 0.0, True),
        )
        clock = Clock(planned_steps=100 * proximal, initial_rate=0.5, initial_bias_rate=1.0)
        weights, batch = (
            samples.blank_weights(rows.width, False, outputs),
            samples.examples(rows, True),
        )
        if outputs == 1:
            yield Case(adaptive_pass, (*first, clock, weights, batch, samples.order(size), size))
        else:
            sets, targets = samples.label_sets(size, outputs, proximal)
            last = (clock, weights, batch._replace(targets=targets), samples.order(size), size)
            yield Case(adaptive_classes_pass, (*first, samples.class_space(outputs), sets, *last))


def merges(samples: Samples) -> Iterator[Case]:
    for count, depths in product((1, 3), ((1, 1, 0), (8, 0, 4))):
        sizes = [(depth, WIDTH * depth) for depth in depths]
        copies = [
            merge.Copies(samples.vector(n), samples.vector(count * n), d, n, count)
            for d, n in sizes
        ]
        for scales in copies[2][:2]:
            scales.clip(0, out=scales)
        yield Case(merge.merge_columns, (*copies, 5, 200))
        yield Case(merge.merge_rows, (*copies, samples.sparse(), samples.order(42), 9))


def class_scores(samples: Samples) -> Iterator[Case]:
    broken, products = samples.sparse(), samples.vector(64)
    broken.columns[[5, 50]], broken.values[[20, 80]] = (-1, WIDTH), np.nan
    for weights in (*samples.trained_weights(WIDTH, 11), *samples.trained_weights(20, 2)):
        for rows in (samples.dense(37, 43), samples.sparse(), broken):
            out = np.zeros(rows.height * weights.outputs)
            yield Case(scoring.score_rows_by_class, (weights, rows, products, out))
    tied = samples.random.integers(5, size=20 * 9).astype(float)
    yield Case(scoring.best_classes, (tied, 20, 9, np.zeros(20, np.int64)))
    for top in (1, 3, 9):
        yield Case(scoring.rank_classes, (tied, 20, 9, top, np.zeros(20 * top, np.int32)))


def scores(samples: Samples) -> Iterator[Case]:
    broken = samples.sparse()
    broken.columns[[5, 50]], broken.values[[20, 80]] = (-1, WIDTH), (np.nan, np.inf)
    for weights in (*samples.trained_weights(WIDTH), *samples.trained_weights(20)):
        for rows in (*samples.matrices(), broken):
            yield Case(scoring.score_rows, (weights, rows, np.zeros(rows.height)))
        yield Case(scoring.score_row, (weights, examples.row_at(broken, 12), WIDTH))
        yield Case(scoring.write_weights, (weights, weights.width, samples.vector(weights.width)))
    wide = samples.sparse(_WIDE)
    yield Case(scoring.score_rows, (next(samples.trained_weights(_WIDE)), wide, np.zeros(42)))


def row_checks(samples: Samples) -> Iterator[Case]:
    matrices = samples.matrices()
    for ascending, column, value in product((True, False), (-1, WIDTH, None), (1.0, np.nan)):
        rows = samples.sparse(ascending=ascending)
        rows.columns[100], rows.values[200] = rows.columns[101] if column is None else column, value
        matrices.append(rows)
    for rows in matrices:
        yield Case(checks.check_rows, (rows, samples.vector(rows.height)))
        if not rows.dense and rows.columns.min() >= 0:
            yield Case(checks.repeats_a_column, (rows, np.zeros(512, np.int64), 511))
            room = samples.vector(9 * WIDTH), np.zeros(9 * WIDTH, np.int32)
            yield Case(examples.gather_rows, (rows, samples.order(rows.height), 9, *room), True)
    wide = np.array([0, 5, -1, 2**31 - 2, 2**31 - 1, 2**32 + 5], np.int64)
    yield Case(checks.narrow_columns, (wide, len(wide), np.zeros(len(wide), np.int32)))


def orders(samples: Samples) -> Iterator[Case]:
    for size, seed, epoch in product((0, 1, 2, 100), (0, 2**62 - 1), (-1, 0, 7)):
        yield Case(shuffle.shuffle, (samples.order(size), size, seed, epoch))
    for length in (1, 4, 7):
        runs = samples.order(-(-30 // length))
        yield Case(shuffle.expand_runs, (samples.order(30), 30, runs, length, samples.order(30)))


def column_maps(samples: Samples) -> Iterator[Case]:
    columns = samples.random.choice([0, 2**31 - 2, *range(7, 5000, 97)], 80).astype(np.int32)
    slots = np.zeros(80, np.int32)
    for size in (16, 256):
        table = np.zeros(size, np.int64)
        yield Case(column_map.assign_slots, (table.copy(), size - 1, 1, columns, 80, slots.copy()))
        column_map.assign_slots(table, size - 1, 1, columns, 30, slots)
        yield Case(column_map.find_slots, (table, size - 1, columns - 7, 80, 4000, slots))


def decimals(samples: Samples) -> Iterator[Case]:
    written = ["", ".", "-", "e5", "1e", "1e+", "+1", "-0", ".5", "5.", "0e999", "1e23", "1e-400"]
    written += ["9007199254740993", "4.9e-324", "1.7976931348623159e308", "0." + "0" * 40 + "1"]
    for digits in range(1, 24):
        figures = "".join(map(str, samples.random.integers(10, size=digits)))
        written += [figures, f"0.{figures}", f"-{figures}.5E{samples.random.integers(-300, 280)}"]
    for number in written:
        yield Case(numbers.read_number, (text(number.encode() + b" "), 0), exact=True)


def svmlight_text(samples: Samples) -> Iterator[Case]:
    good = (
        b"\xef\xbb\xbf# c\r\n+1 qid:-7 cost:2 3:.5\t1:1e-3 # c\n\n1,5 0:1\r 2:1\n-1\n \n1:2 4:1\n"
    )
    bad = (b"1 3:", b"1 -1:2", b"x 1:1", b"1, 1:1", b"1 1:1e39", b"1 qid:", b"1 cost:-1", b"1x")
    contents = [good, *(good + b + b"\n" for b in bad)]
    for content, label_weights, skips in product(contents, (False, True), (False, True)):
        kinds = (samples.precision, np.int32, np.int64, np.float64, np.int64, np.int64, np.float64)
        values, columns, ends, labels, *rest = (np.zeros(20, kind) for kind in kinds)
        out = svmlight.Parsed(
            values, columns, ends, labels, rest[0], rest[1], rest[2], svmlight.Tally()
        )
        yield Case(
            svmlight.parse_svmlight,
            (text(content), len(content), label_weights, not label_weights, skips, out),
            True,
        )
    for rows, extras in product(samples.matrices(), (False, True)):
        rows.values[::3] = 0
        some, starts = text(b"1.0,-0.5,10," * 9000), np.arange(rows.height + 1) ** 2 // 30
        numerals = svmlight.Numerals(some, starts, some, extras, some, extras, some)
        yield Case(svmlight.format_svmlight, (rows, numerals, np.zeros(1 << 16, np.uint8)), True)


GROUPS = (
    loss_functions,
    sgd,
    folds,
    pegasos,
    many_classes,
    adaptive_steps,
    merges,
    scores,
    class_scores,
    row_checks,
    orders,
    column_maps,
    decimals,
    svmlight_text,
)
