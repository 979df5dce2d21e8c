"""Feature maps whose inner products approach a kernel. Nyström's method is in `nystroem`."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.random_maps import _series_for, sketch_rows, write_waves
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.columns import BLOCK_CELLS
from ..data.matrix import INT32, MAX_WIDTH, as_rows, chunk_slices
from ..data.transform import Names
from ..errors import DataError
from ..model.layers import ACTIVATIONS, activate
from ..options import (
    POSITIVE,
    Choice,
    Count,
    Number,
    configurable,
    option,
)
from ..parallel import map_in_order
from .matrix_step import DenseMap, MatrixStep
from .projection import STRUCTURED_BEYOND, Projection, gamma_for, inverse_length, projection

RBF_REACH = 2.0
RBF_GAMMA_HELP = (
    "The RBF kernel's coefficient. By default, 2 over the median squared distance between rows."
)
_series = cache(_series_for)
MOST_LAYERS = 100
BIAS_DEVIATION = 0.5
HIGHEST_DEGREE = 20
MOST_STEPS = 100


@configurable(eq=False)
class RandomFourier(DenseMap):
    """Features whose inner products approach the RBF kernel, exp(-gamma·‖x - y‖²).

    These are random Fourier features (Rahimi and Recht, 2007): the cosines and sines of random
    projections. Their error falls as 1/√`n_features`.

    `width` is set by `fit`.

    Examples:
        >>> from bolt.features import RandomFourier
        >>> X = [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
        >>> Z = RandomFourier(4096, gamma=0.5).fit(X).transform(X)
        >>> abs(float(Z[0] @ Z[1]) - 0.368) < 0.05  # exp(-0.5 · 2)
        True
    """

    gamma: float | None = option(None, RBF_GAMMA_HELP, Number())
    structured: bool | None = option(
        None,
        "Whether to project by Hadamard transforms, whose time and memory hardly depend on the "
        "width, and not by a Gaussian matrix. By default, past 64 columns.",
        Choice(None, True, False),
    )

    @property
    def sample_size(self) -> int:
        return super().sample_size if self.gamma is None else 0

    def learned(self, sample: Dataset) -> dict[str, Any]:
        rows = sample.rows()
        wide = rows.width > STRUCTURED_BEYOND
        return {
            "gamma": gamma_for(rows, RBF_REACH) if self.gamma is None else self.gamma,
            "structured": wide if self.structured is None else self.structured,
        }

    @cached_property
    def frequencies(self) -> Projection:
        """What gives each angle, in turns."""
        assert self.width is not None and self.gamma is not None
        deviation, angles = math.sqrt(2 * self.gamma) / (2 * math.pi), (self.n_features + 1) // 2
        random = np.random.RandomState(self.seed)
        return projection(self.width, angles, deviation, bool(self.structured), random)

    def write(self, rows: Rows, out: Array) -> None:
        turns, size = self.frequencies.times(rows).ravel(), math.sqrt(2 / self.n_features)
        series = _series(size, out.dtype)
        fastest(write_waves, out.dtype)(turns, len(out), self.n_features, series, size, out.ravel())


@configurable(eq=False)
class RandomNet(DenseMap):
    """A neural network's hidden layers, each of `n_features` units, with fixed random weights.

    A unit is activation(w·x + b), where w is normal with variance `gamma` and b with ¼. With one
    layer of "relu", inner products approach half of Cho and Saul's arc-cosine kernel.

    `width` is set by `fit`.

    Examples:
        >>> from bolt.features import RandomNet
        >>> X = [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
        >>> RandomNet(64, activation="tanh").fit(X).transform(X).shape
        (3, 64)
    """

    activation: str = option("relu", "The activation function.", Choice(*ACTIVATIONS))
    layers: int = option(1, "The number of layers.", Count(most=MOST_LAYERS))
    gamma: float | None = option(
        None,
        "The variance of the first layer's weights. By default, 1 over the mean of ‖x‖².",
        POSITIVE,
    )

    def learned(self, sample: Dataset) -> dict[str, Any]:
        return {"gamma": self.gamma or inverse_length(sample.rows())}

    @cached_property
    def _layers(self) -> list[tuple[Projection, Array]]:
        assert self.width is not None and self.gamma is not None
        random, units, layers = np.random.RandomState(self.seed), self.n_features, []
        shapes = [(self.width, self.gamma), *[(units, 2 / units)] * (self.layers - 1)]
        for width, variance in shapes:
            weights = projection(
                width, units, math.sqrt(variance), width > STRUCTURED_BEYOND, random
            )
            layers.append((weights, random.normal(0.0, BIAS_DEVIATION, units)))
        return layers

    def write(self, rows: Rows, out: Array) -> None:
        for weights, biases in self._layers:
            z = activate(weights.times(rows), biases.astype(out.dtype), self.activation)
            rows = as_rows(z)
        np.multiply(z, 1 / math.sqrt(self.n_features), out=out)


@configurable(eq=False)
class TensorSketch(DenseMap):
    """Features whose inner products approach the polynomial kernel, (gamma·x·y + constant)^degree.

    The count sketch of a tensor product is the circular convolution of its factors' sketches, which
    is a product of their Fourier transforms. So the products of columns are never formed (Pham and
    Pagh, 2013).

    `width` is set by `fit`.

    Examples:
        >>> from bolt.features import TensorSketch
        >>> X = [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
        >>> Z = TensorSketch(degree=2, gamma=1.0).fit(X).transform(X)
        >>> round(float(Z[0] @ Z[2]), 3)  # (1 + 1)²
        4.0
    """

    degree: int = option(2, "The degree of the polynomial.", Count(most=HIGHEST_DEGREE))
    gamma: float | None = option(
        None, "The scale of x·y. By default, 1 over the mean of ‖x‖².", POSITIVE
    )
    constant: float = option(1.0, "The weight of the terms of lower degree.", Number())

    def learned(self, sample: Dataset) -> dict[str, Any]:
        return {"gamma": self.gamma or inverse_length(sample.rows())}

    @cached_property
    def _draws(self) -> list[list[int]]:
        """For each factor: its hash's salt, and the place and the sign of the constant."""
        draws = np.random.RandomState(self.seed).randint(2**31 - 1, size=(self.degree, 3)).tolist()
        return [
            [salt << 16, place % self.n_features, sign % 2 * 2 - 1] for salt, place, sign in draws
        ]

    def write(self, rows: Rows, out: Array) -> None:
        from scipy import fft  # slow to import

        assert self.gamma is not None
        sketch = fastest(sketch_rows, out.dtype)
        product: Any = None
        rows = rows._replace(values=rows.values * math.sqrt(self.gamma))
        for salt, place, sign in self._draws:
            sketch(rows, salt, self.n_features, out.ravel())
            out[:, place] += sign * math.sqrt(self.constant)
            spectrum = fft.rfft(out)
            product = spectrum if product is None else np.multiply(product, spectrum, out=product)
        out[:] = fft.irfft(product, self.n_features, overwrite_x=True)


@configurable(eq=False)
class AdditiveChi2(MatrixStep):
    """Features whose inner products approach Σ 2·x·y / (x + y), for counts and histograms.

    This is the additive χ² kernel's feature map (Vedaldi and Zisserman, 2012). Each column gives
    2·`steps` - 1 features, side by side. Zeros stay zeros, so sparse rows stay sparse. A negative
    value gives the negated features of its magnitude.

    `width` is set by `fit`.

    Examples:
        >>> from bolt.features import AdditiveChi2
        >>> counts = [[1.0, 4.0], [2.0, 0.0]]
        >>> AdditiveChi2(steps=2).fit(counts).transform(counts).shape
        (2, 6)
    """

    steps: int = option(
        2, "The number of points at which the kernel's spectrum is sampled.", Count(most=MOST_STEPS)
    )
    interval: float | None = option(
        None,
        "The sampling interval. By default it shrinks as `steps` grows.",
        Number(positive=True, most=100),
    )

    @property
    def sample_size(self) -> int:
        return 0

    def learned(self, sample: Dataset) -> dict[str, Any]:
        return {"interval": self.interval or round(0.8 / self.steps**0.6, 2)}

    def mapped(self, rows: Rows) -> Rows:
        each = 2 * self.steps - 1
        if rows.width * each > MAX_WIDTH:
            raise DataError(f"{rows.width:,} columns would make over {MAX_WIDTH:,} features")
        out = np.empty((len(rows.values), each), rows.values.dtype)
        jobs = chunk_slices(len(out), BLOCK_CELLS // each + 1)
        list(map_in_order(lambda chunk: self._write(rows.values[chunk], out[chunk]), jobs))
        columns = (each * rows.columns[:, None] + np.arange(each, dtype=INT32)).ravel()
        starts = each * rows.starts
        return Rows(out.ravel(), columns, starts, rows.height, each * rows.width, rows.dense)

    def _write(self, values: Array, out: Array) -> None:
        assert self.interval is not None
        sizes = np.abs(values)
        roots, logs = np.copysign(np.sqrt(sizes), values), np.log(sizes + (sizes == 0))
        out[:, 0] = roots * math.sqrt(self.interval)
        for j in range(1, self.steps):
            frequency = j * self.interval
            weight = math.sqrt(2 * self.interval / math.cosh(min(math.pi * frequency, 700)))
            angles, lengths = frequency * logs, weight * roots
            out[:, 2 * j - 1], out[:, 2 * j] = lengths * np.cos(angles), lengths * np.sin(angles)

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        inputs = wanted // (2 * self.steps - 1)
        found, pairs = describe_inputs(inputs), zip(wanted.tolist(), inputs.tolist(), strict=True)
        return {column: found.get(own, f"column {own}") for column, own in pairs}
