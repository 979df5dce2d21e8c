"""One-hot features of the region that a row falls in: a quantile bin, or a tree's leaf.

The loops are in `bolt_backends.loops.partitions`. scikit-learn grows the trees.
"""

import math
from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows
from bolt_backends.loops.partitions import Trees, find_bins, find_leaves
from bolt_backends.registry import fastest

from ..data import Dataset, LabelLists
from ..data.columns import BLOCK_CELLS, in_full, only_columns
from ..data.labels import find_classes
from ..data.matrix import (
    INT32,
    INT64,
    as_matrix,
    chunk_slices,
    rows_between,
    rows_worth,
    with_precision,
)
from ..data.multilabel import read_labels
from ..data.profile import LabelCounts
from ..data.transform import Names
from ..options import (
    Count,
    configurable,
    option,
)
from ..parallel import available_cores, map_in_order
from .building import in_parallel
from .matrix_step import MatrixStep, hold_array

MOST_BINS = 1 << 16
_JOB_WORK, _FEWEST_BINS = 1 << 18, 4
MOST_TREES = 10_000
_DESCENDING, _JOB_ROWS = 256, 4096  # rows at once
_BAGGED, _FEWEST_BAGGED = 0.4, 2000  # of the rows, for each tree of a regression
_MOST_OUTPUTS = 64  # a tree keeps a count of each class at every node


@configurable(eq=False)
class Bins(MatrixStep):
    """Cuts each column into quantile bins, and one-hot encodes each value's bin.

    A zero is in no bin, so sparse rows stay sparse. Equal values share a bin, so a column of few
    distinct values has fewer bins. The columns need no scaling.

    `width`, `edges` and `inputs` are set by `fit`.

    Examples:
        >>> from bolt.features import Bins
        >>> bins = Bins(4).fit([[float(k)] for k in range(1, 101)])
        >>> bins.transform([[3.0], [98.0]]).toarray().tolist()
        [[1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]]
    """

    bins: int = option(
        32,
        "The number of bins in a column of distinct values. A common value has a bin to itself.",
        Count(2, MOST_BINS),
    )
    sample: int = option(20_000, "The number of rows that the edges are taken from.", Count())
    edges: Array | None = field(default=None, repr=False, kw_only=True)  # each bin's lower one
    inputs: Array | None = field(default=None, repr=False, kw_only=True)  # and its column

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width is not None:
            size = len(hold_array(self, "edges", FLOAT64, (None,)))
            inputs = hold_array(self, "inputs", INT32, (size,), below=self.width)
            if (np.diff(inputs) < 0).any():
                raise ValueError("the bins' columns are out of order")
            counts = np.bincount(inputs, minlength=1)
            object.__setattr__(self, "_firsts", np.concatenate([[0], np.cumsum(counts)]))

    @property
    def sample_size(self) -> int:
        return self.sample

    def learned(self, sample: Dataset) -> dict[str, Any]:
        columns, cells = _sorted_by_column(sample.rows())
        is_new = (np.diff(columns, prepend=-1) != 0) | (cells != np.roll(cells, 1))
        counts = np.diff(np.flatnonzero(is_new), append=len(cells))
        inputs, values = columns[is_new], cells[is_new]
        owners = np.unique(inputs, return_inverse=True)[1]
        starts = _starts_a_bin(owners, counts, len(sample) / self.bins)
        return {"edges": values[starts], "inputs": inputs[starts]}

    def mapped(self, rows: Rows) -> Rows:
        assert self.edges is not None
        edges, firsts, find = (
            self.edges,
            vars(self)["_firsts"],
            fastest(find_bins, rows.values.dtype),
        )

        def binned(chunk: slice) -> Rows:
            part = rows_between(rows, chunk)
            bins, starts = np.empty(len(part.values) + 1, INT32), np.zeros(part.height + 1, INT64)
            find(part, edges, firsts, len(firsts) - 1, bins, starts)
            ones = np.ones(starts[-1], rows.values.dtype)
            return Rows(ones, bins[: len(ones)], starts, part.height, max(len(edges), 1), False)

        jobs = list(chunk_slices(rows.height, rows_worth(rows, _JOB_WORK)))
        return in_parallel(binned, jobs or [slice(0, 0)])

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        assert self.inputs is not None
        wanted, firsts = wanted[wanted < len(self.inputs)], vars(self)["_firsts"]
        found, names = describe_inputs(self.inputs[wanted]), {}
        for column, own in zip(wanted.tolist(), self.inputs[wanted].tolist(), strict=True):
            first, count = firsts[own], firsts[own + 1] - firsts[own]
            place = f", bin {column - first + 1} of {count}" if count > 1 else ""
            names[column] = found.get(own, f"column {own}") + place
        return names


def _starts_a_bin(owners: Array, counts: Array, share: float) -> Array:
    """Choose edges among the distinct values of columns 0, 1, ..., which so many cells have.

    A bin takes a `share` of cells.
    A value that could fill a bin has one to itself, and a few bins remain for the other cells.
    """
    is_full = counts >= share
    shares = np.minimum(np.bincount(owners, counts * ~is_full) / _FEWEST_BINS, share)[owners]
    is_full |= counts >= shares
    fills = np.where(is_full, 0.0, counts / np.maximum(shares, 1))
    before, is_first = np.cumsum(fills) - fills, np.diff(owners, prepend=-1) != 0
    numbers = np.floor(before - before[is_first][owners] + 1e-6)
    starts: Array = is_first | is_full | np.roll(is_full, 1) | (numbers != np.roll(numbers, 1))
    return starts


def _sorted_by_column(rows: Rows) -> tuple[Array, Array]:
    """Return the non-zero cells' columns and values, in order of both."""
    if rows.dense:
        cells = np.sort(as_matrix(rows).T, axis=1).ravel()
        columns = np.arange(rows.width).repeat(rows.height)
    else:
        order = np.argsort(rows.values)
        order = order[np.argsort(rows.columns[order], kind="stable")]
        cells, columns = rows.values[order], rows.columns[order]
    return columns[cells != 0], cells[cells != 0]


@configurable(eq=False)
class Forest(MatrixStep):
    """Grows a random forest on a labelled sample, and one-hot encodes each tree's leaves.

    For classification its trees are extremely randomised.
    A row has 1/√`trees` in the leaf that it reaches in each tree. The columns need no scaling.
    Fitting needs the extra `bolt-learn[sklearn]`; a fitted one, or a saved model, does not.

    `width`, `roots`, `columns`, `thresholds` and `children` are set by `fit`.

    Examples:
        >>> from bolt.features import Forest
        >>> X, y = [[float(k)] for k in range(40)], [k >= 20 for k in range(40)]
        >>> Forest(trees=4).fit(X, y).transform([[7.0]]).data.tolist()
        [0.5, 0.5, 0.5, 0.5]
    """

    trees: int = option(100, "The number of trees.", Count(most=MOST_TREES))
    leaf_rows: int = option(8, "The fewest sampled rows in a leaf.", Count())
    sample: int = option(20_000, "The number of rows that the trees are grown on.", Count())
    roots: Array | None = field(default=None, repr=False, kw_only=True)  # see `Trees`
    columns: Array | None = field(default=None, repr=False, kw_only=True)
    thresholds: Array | None = field(default=None, repr=False, kw_only=True)
    children: Array | None = field(default=None, repr=False, kw_only=True)

    expands: ClassVar[bool] = True
    mixes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_fitted:
            count = len(hold_array(self, "thresholds", FLOAT64, (None,)))
            hold_array(self, "roots", INT32, (self.trees,), below=count)
            hold_array(self, "columns", INT32, (count,), below=self.width)
            children = hold_array(self, "children", INT32, (count, 2), below=count)
            steps = children.T - np.arange(count)
            if not ((steps > 0).all(axis=0) | (steps == 0).all(axis=0)).all():
                raise ValueError("the nodes do not make trees")

    @property
    def sample_size(self) -> int:
        return self.sample

    def learned(self, sample: Dataset) -> dict[str, Any]:
        trees = [each.tree_ for each in self._grown(sample).estimators_]
        sizes = [tree.node_count for tree in trees]
        roots, nodes = np.cumsum([0, *sizes[:-1]]), np.arange(sum(sizes))
        left, right, columns, thresholds = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold")
        )
        children = np.where(left < 0, nodes, np.array([left, right]) + roots.repeat(sizes)).T
        splits = {"columns": columns.clip(0), "thresholds": np.where(left < 0, 0.0, thresholds)}
        return {"roots": roots, "children": children, **splits}

    def _grown(self, sample: Dataset) -> Any:
        try:
            from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
        except ImportError:
            raise ValueError(
                "growing a forest needs scikit-learn; pip install 'bolt-learn[sklearn]'"
            ) from None
        rows = with_precision(sample.rows(), FLOAT32)
        is_small = rows.height * rows.width <= 32 * max(len(rows.values), BLOCK_CELLS)
        X = in_full(rows) if is_small else as_matrix(rows)
        y, is_classification = _targets(read_labels(sample.labels(), rows.height), self.seed)
        shared = {"min_samples_leaf": self.leaf_rows, "n_jobs": available_cores()}
        if is_classification:
            forest = ExtraTreesClassifier(self.trees, **shared)
        else:  # regression needs well-placed splits, which are cheaper to find on a subsample
            share = 0.5 if y.ndim == 1 and rows.width <= 100 else "sqrt"
            part = min(max(int(_BAGGED * len(y)), _FEWEST_BAGGED), len(y))
            forest = RandomForestRegressor(
                self.trees, max_features=share, max_samples=part, **shared
            )
        return forest.set_params(random_state=self.seed).fit(X, y, sample.sample_weight)

    @cached_property
    def _prepared(self) -> tuple[Array, Trees, Array]:
        """The columns that the trees ask about, the trees, and each leaf node's feature."""
        assert self.children is not None and self.columns is not None
        used, columns = np.unique(self.columns, return_inverse=True)
        parts: Any = (
            self.roots,
            columns.astype(INT32),
            self.thresholds,
            self.children.ravel(),
            self.trees,
        )
        is_leaf = self.children[:, 0] == np.arange(len(self.children))
        return used, Trees(*parts), np.cumsum(is_leaf, dtype=INT32) - 1

    def mapped(self, rows: Rows) -> Rows:
        (used, trees, features), find = self._prepared, fastest(find_leaves)
        leaves = np.empty((rows.height, self.trees), INT32)
        size = min(_DESCENDING, BLOCK_CELLS // len(used) + 8)

        def descend(job: slice) -> None:
            for first in range(job.start, job.stop, size):
                chunk = slice(first, min(first + size, job.stop))
                cells = in_full(
                    with_precision(only_columns(rows_between(rows, chunk), used), FLOAT32)
                )
                nodes = np.empty((self.trees, len(cells)), INT32)
                find(cells.ravel(), len(cells), len(used), trees, nodes.ravel())
                leaves[chunk] = features.take(nodes).T

        list(map_in_order(descend, chunk_slices(rows.height, _JOB_ROWS)))
        values = np.full(leaves.size, 1 / math.sqrt(self.trees), rows.values.dtype)
        starts, width = np.arange(rows.height + 1) * self.trees, int(features[-1]) + 1
        return Rows(values, leaves.ravel(), starts, rows.height, width, False)

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        return {column: f"leaf {column}" for column in wanted.tolist()}


def _targets(y: Array | LabelLists, seed: int) -> tuple[Array, bool]:
    """Return the trees' targets, and whether the task is classification.

    Very many classes, and several labels, become a few sums of random signs: trees that tell those
    apart tell the labels apart too.
    """
    if not isinstance(y, LabelLists) and LabelCounts.of(y).suggest_regression:
        return y, False
    classes, codes = find_classes(y.labels if isinstance(y, LabelLists) else y)
    if not isinstance(y, LabelLists) and len(classes) <= min(_MOST_OUTPUTS, len(y) // 2):
        return codes, True
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (len(classes), 16))
    sums = np.zeros((len(y), signs.shape[1]))
    np.add.at(
        sums, y.row_numbers() if isinstance(y, LabelLists) else np.arange(len(y)), signs[codes]
    )
    return sums, False
