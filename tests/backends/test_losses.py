import itertools

import naive
import numpy as np
import pytest

from bolt.model.losses import LOSSES, SINGLE_SCORE_LOSSES
from bolt_backends.datatypes import FLOAT64
from bolt_backends.loops.losses import loss_and_slope
from bolt_backends.registry import get_backend

SCORES = np.linspace(-3.01, 3.01, 28).tolist()  # clear of every kink


@pytest.fixture(params=SINGLE_SCORE_LOSSES)
def loss(request, backend):
    bound = get_backend(backend).bind(loss_and_slope, FLOAT64)
    return request.param, lambda z, y, h=0.0: bound(LOSSES[request.param], 0.1, z, y, h)


def test_value_is_the_textbook_one(loss):
    name, evaluate = loss
    for z, y in itertools.product(SCORES, (-1.0, 1.0)):
        assert evaluate(z, y)[0] == pytest.approx(naive.loss(name, z, y), abs=1e-14)


def test_slope_matches_finite_differences(loss):
    _, evaluate = loss
    for z, y in itertools.product([*SCORES, 0.95, -1.05], (-1.0, 1.0)):
        difference = (evaluate(z + 1e-6, y)[0] - evaluate(z - 1e-6, y)[0]) / 2e-6
        assert evaluate(z, y)[1] == pytest.approx(difference, abs=1e-7)


def test_slope_is_taken_where_the_step_lands(loss):
    name, evaluate = loss
    for z, y, h in itertools.product(SCORES, (-1.0, 1.0), (0.3, 50.0)):
        assert evaluate(z, y, h)[1] == pytest.approx(naive.implicit_slope(name, z, y, h), abs=1e-12)


def test_extreme_scores_stay_finite(loss):
    name, evaluate = loss
    for z in (-1e6, 1e6):
        assert evaluate(z, 1.0) == pytest.approx(
            (naive.loss(name, z, 1), naive.derivative(name, z, 1))
        )


def test_the_hinge_is_flat_at_its_kink():
    assert loss_and_slope(LOSSES["hinge"], 0.0, 1.0, 1.0, 0.0) == (0.0, 0.0)
