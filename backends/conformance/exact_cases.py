"""Cases for the exact solvers' loops."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..datatypes import Array, Rows
from ..interface import stride_of
from ..loops import class_duals, duals, examples, lasso, products
from ..loops.active_set import ActiveSet, Sweep
from ..loops.dual_descent import Duals, dual_descent, dual_descent_by_class, reconsider_rows
from ..loops.losses import REGRESSION_LOSSES, Loss
from ..loops.one_class import trade_pairs
from ..loops.small_newton import (
    SmallProblem,
    SmallState,
    SmallWorkspace,
    next_trial,
    should_sharpen,
    small_newton,
)
from .samples import Case, Samples

_LOSSES = (Loss.HINGE, Loss.SQUARED_HINGE, Loss.LOG, *set(REGRESSION_LOSSES) - {Loss.HUBER})


def _terms(loss: Loss, batch: examples.Examples) -> duals.Terms:
    return duals.Terms(int(loss), 0.1 * ("EPSILON" in loss.name), batch.targets, batch.importance)


def _active_set(height: int) -> ActiveSet:
    rows, order, runs = np.tile(np.arange(height, dtype=np.int32), (3, 1))
    sweep = Sweep(size=height, far=0.5, caution=2.0)
    return ActiveSet(sweep, rows, order, runs, np.zeros(height, np.uint8), 4, 7)


def _duals(rows: Rows, outputs: int, free_bias: bool) -> Duals:
    return Duals(
        np.zeros(rows.height * outputs),
        np.zeros(outputs),
        np.zeros(outputs),
        0.5,
        float(not free_bias),
    )


def _numbers(samples: Samples, count: int, size: int) -> list[Array]:
    return [samples.random.normal(size=size) for _ in range(count)]


def dual_rows(samples: Samples) -> Iterator[Case]:
    batch, order = samples.examples(samples.dense(3), True), samples.order(40)[:30]
    for loss in (*_LOSSES, Loss.ONE_CLASS):
        rows, (scores, slopes, alpha) = (_terms(loss, batch), order, 30), _numbers(samples, 3, 40)
        yield Case(duals.clip_duals, (*rows, alpha.copy(), np.zeros(40)))
        duals.clip_duals(*rows, alpha, alpha)
        yield Case(duals.total_loss, (*rows, scores))
        yield Case(duals.total_worth, (*rows, alpha))
        yield Case(
            duals.respond, (*rows, duals.Line(scores, slopes, alpha, 0.5), 0.3, *np.zeros((2, 40)))
        )
        yield Case(reconsider_rows, (*rows, scores, alpha, _active_set(40)))
    batch = batch._replace(targets=samples.label_sets(40, 5, False)[1])
    for loss in (Loss.SOFTMAX, Loss.CRAMMER_SINGER):
        joint, (scores, slopes) = (_terms(loss, batch), order, 30, 5), _numbers(samples, 2, 200)
        line, alpha = duals.Line(scores, slopes, np.zeros(200), 0.5), np.zeros(200)
        yield Case(class_duals.total_class_loss, (*joint, np.zeros(5), scores))
        yield Case(
            class_duals.respond_by_class, (*joint, np.zeros(5), line, 0.3, *np.zeros((2, 200)))
        )
        class_duals.respond_by_class(*joint, np.zeros(5), line, 0.0, alpha, np.zeros(200))
        yield Case(class_duals.total_class_worth, (*joint, alpha))


def dual_steps(samples: Samples) -> Iterator[Case]:
    for loss, rows in product(
        _LOSSES, [*samples.matrices(), samples.sparse(examples.CACHED_WEIGHTS + 1)]
    ):
        batch, state = samples.examples(rows, True), _duals(rows, 1, loss == Loss.LOG)
        given = (_terms(loss, batch), batch, state, np.zeros(rows.width), _active_set(rows.height))
        yield Case(dual_descent, (*given, 100, 1e-3))
    kinds = (Loss.SQUARED_HINGE, Loss.LOG, Loss.SOFTMAX, Loss.CRAMMER_SINGER)
    for loss, rows, classes in product(kinds, (samples.sparse(), samples.dense(37)), (3, 11)):
        sets, targets = samples.label_sets(rows.height, classes, loss == Loss.LOG)
        batch, stride = samples.examples(rows, True)._replace(targets=targets), stride_of(classes)
        labels = (_terms(loss, batch), batch, samples.class_space(classes), sets)
        weights = (_duals(rows, classes, loss == Loss.LOG), 0 * samples.vector(rows.width * stride))
        yield Case(
            dual_descent_by_class, (*labels, *weights, stride, _active_set(rows.height), 70, 0.0)
        )
    for rows in samples.matrices():
        order, w = samples.order(rows.height), samples.random.normal(size=rows.width)
        alpha = np.full(rows.height, 0.3)
        yield Case(
            trade_pairs, (samples.examples(rows, True), alpha, w, order[:20], order[20:], 20)
        )


def row_products(samples: Samples) -> Iterator[Case]:
    for rows in samples.matrices():
        chosen, width = np.sort(samples.order(rows.height)[:30]), rows.width
        some, factors, (w, out) = (
            (rows, chosen, 30),
            samples.random.random(30),
            _numbers(samples, 2, width),
        )
        yield Case(products.write_products, (*some, w, 0.5, np.zeros(rows.height)))
        yield Case(products.add_rows, (*some, factors, out))
        yield Case(products.add_squares, (*some, factors, out))
        yield Case(products.add_curved_rows, (*some, factors, w, 0.5, out))
        yield Case(products.write_block, (*some, width + 1, np.zeros(30 * (width + 1))), True)
        if not rows.dense:
            yield Case(products.add_pairs, (*some, factors, np.zeros(width**2)))
        order, room = np.arange(rows.height, dtype=np.int32), samples.vector(16)
        by_column, by_row = samples.vector(16 * width), samples.vector(16 * rows.height)
        yield Case(products.write_class_products, (rows, order, by_column, 16, room, by_row))
        yield Case(products.add_class_rows, (rows, order, by_row, 16, room, by_column))
        yield Case(lasso.count_by_column, (*some, np.zeros(width, np.int64)))
        ends = (1 + 30 * np.arange(width)) * (np.arange(width) % 3 > 0)
        columns = (ends, samples.vector(30 * width + 1), np.zeros(30 * width + 1, np.int32))
        yield Case(lasso.write_by_column, (rows, chosen, 5, 30, *columns))
    sizes = samples.random.random(50) * (np.arange(50) % 4 > 0)
    yield Case(products.sample_rows, (sizes, 50, 0.8, np.zeros(50, np.int32), np.zeros(50)))


def lasso_steps(samples: Samples) -> Iterator[Case]:
    for rows, written_out in ((samples.sparse(), False), (samples.dense(40), True)):
        gradient, w = _numbers(samples, 2, rows.height)
        w[::2], sizes = 0.0, (np.full(rows.height, value) for value in (30.0, 0.1, 0.5))
        curvatures, order = samples.random.random(rows.width), samples.order(rows.height)
        model = lasso.Lasso(
            rows,
            written_out,
            curvatures,
            gradient,
            next(sizes),
            next(sizes),
            next(sizes),
            w,
            w.copy(),
            np.zeros(rows.width),
        )
        yield Case(lasso.lasso_sweeps, (model, order, rows.height, 0, 3, 0.0))
        if not written_out:
            yield Case(lasso.write_diagonal, (rows, curvatures, order, 5, np.zeros(rows.height)))


def small_problems(samples: Samples) -> Iterator[Case]:
    settings = [
        (Loss.LOG, False, 6),
        (Loss.HINGE, False, 6),
        (Loss.LOG, True, 6),
        (Loss.LOG, True, 60),
    ]
    for loss, l1, width in settings:
        rows = samples.dense(width, 20)
        terms = _terms(loss, samples.examples(rows, True))
        problem = SmallProblem(terms, rows, samples.order(20), 20, l1, np.ones(width))
        numbers, (places, sweep) = np.zeros((15, 60)), np.zeros((2, 60), np.int32)
        blocks = np.zeros((2, 3600), samples.precision)
        work = SmallWorkspace._make([*numbers[:9], places, 60, *numbers[9:], sweep, *blocks])
        state = SmallState(smoothing=float(loss == Loss.HINGE))
        yield Case(small_newton, (problem, work, state, 1e-9, 0.0, 1))
    for slope, high in product((-1.0, 5.0), (2.0, np.inf)):
        yield Case(next_trial, (1.0, slope, 2.0, 0.5, high))
    for residual, allowance in product((0.1, 2.0), (0.5, 3.0)):
        yield Case(should_sharpen, (1.0, residual, 5.0, allowance))


GROUPS = (dual_rows, dual_steps, row_products, lasso_steps, small_problems)
