"""A random forest's leaves as features. scikit-learn grows the trees, and Bolt applies them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows
from bolt_backends.loops.partitions import Trees, find_leaves
from bolt_backends.registry import fastest

from ..data import Dataset, LabelLists
from ..data.columns import BLOCK_CELLS, in_full, only_columns
from ..data.labels import find_classes
from ..data.matrix import INT32, as_matrix, rows_between, spans, with_precision
from ..data.multilabel import read_labels
from ..data.task import are_amounts
from ..options import require_count
from ..parallel import available_cores, map_in_order
from .matrix_step import MatrixStep, hold_array
from .step import Names

MOST_TREES = 10_000
_DESCENDING, _JOB_ROWS = 256, 4096  # rows at once
_BAGGED, _FEWEST_BAGGED = 0.4, 2000  # of the rows, for each tree of a regression
_MOST_OUTPUTS = 64  # a tree keeps a count of each class at every node


@dataclass(frozen=True, eq=False)
class Forest(MatrixStep):
    """Grows a random forest on a labelled sample. Each leaf is a feature.

    For classes its trees are extremely randomised.
    A row has 1/√`trees` in the leaf that it reaches in each tree. The columns need no scaling.
    Fitting needs the extra `bolt-learn[sklearn]`; a fitted one, or a saved model, does not.

    Attributes:
        trees: How many.
        leaf_rows: The fewest sampled rows in a leaf.
        sample: How many rows they grow on.
    """

    trees: int = 100
    leaf_rows: int = 8
    sample: int = 20_000
    roots: Array | None = field(default=None, repr=False, kw_only=True)  # see `Trees`
    columns: Array | None = field(default=None, repr=False, kw_only=True)
    thresholds: Array | None = field(default=None, repr=False, kw_only=True)
    children: Array | None = field(default=None, repr=False, kw_only=True)

    expands: ClassVar[bool] = True
    mixes: ClassVar[bool] = True

    @property
    def learns_labels(self) -> bool:
        return True

    def __post_init__(self) -> None:
        require_count("trees", self.trees, most=MOST_TREES)
        require_count("leaf_rows", self.leaf_rows)
        require_count("sample", self.sample)
        super().__post_init__()
        if self.is_fitted:
            count = len(hold_array(self, "thresholds", FLOAT64, (None,)))
            hold_array(self, "roots", INT32, (self.trees,), below=count)
            hold_array(self, "columns", INT32, (count,), below=self.width)
            steps = hold_array(self, "children", INT32, (count, 2), below=count).T - np.arange(
                count
            )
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
        y, are_classes = _targets(read_labels(sample.labels(), rows.height), self.seed)
        shared = {"min_samples_leaf": self.leaf_rows, "n_jobs": available_cores()}
        if are_classes:
            forest = ExtraTreesClassifier(self.trees, **shared)
        else:  # amounts need well-placed cuts, which are cheaper to find on a part of the rows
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
                span = slice(first, min(first + size, job.stop))
                cells = in_full(
                    with_precision(only_columns(rows_between(rows, span), used), FLOAT32)
                )
                nodes = np.empty((self.trees, len(cells)), INT32)
                find(cells.ravel(), len(cells), len(used), trees, nodes.ravel())
                leaves[span] = features.take(nodes).T

        list(map_in_order(descend, spans(rows.height, _JOB_ROWS)))
        values = np.full(leaves.size, 1 / math.sqrt(self.trees), rows.values.dtype)
        starts, width = np.arange(rows.height + 1) * self.trees, int(features[-1]) + 1
        return Rows(values, leaves.ravel(), starts, rows.height, width, False)

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        return {column: f"leaf {column}" for column in wanted.tolist()}


def _targets(y: Array | LabelLists, seed: int) -> tuple[Array, bool]:
    """Return what the trees are to tell apart, and whether that is classes.

    Very many classes, and several labels, become a few sums of random signs: trees that tell those
    apart tell the labels apart too.
    """
    if not isinstance(y, LabelLists) and are_amounts(y):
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
