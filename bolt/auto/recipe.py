"""The features and the trainer that suit some data. `docs/raw-data.md` gives the rules."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.matrix import as_matrix, as_rows
from ..data.table import Table, as_arrow
from ..features import Columns, HashFeatures, HashText, Standardize, TfIdf
from ..features.documents import as_documents
from ..model import Model
from ..trainer import SGD, LinearSVM, LogisticRegression, Ridge
from .roles import Roles, mean_words

SHORT_WORDS = 60  # on average; beyond, character n-grams cost much and add little
TEXT_C = 0.6  # for rows of unit length; each block adds 1 to their squared length
TEXT_TOL, TOL = 0.05, 1e-3
NARROW = 2048  # columns
FEW_VALUES = 200  # of all categories together
FEW_WORDS = 300_000  # in all; with more, a pair that only one row has is not worth its weights


def features_for(
    table: Table, roles: Roles, crosses: Any, syntax: str | None, contrast: bool
) -> Columns:
    seen = TfIdf(idf=False, sublinear=False, norm=None, min_rows=1)
    if syntax == "vw":
        hasher = HashFeatures(crosses, n_features=1 << 22, syntax="vw")
        return Columns([("features", [hasher, seen])])
    blocks: list[tuple[Any, Any]] = []
    if roles["number"]:
        blocks.append((roles["number"], Standardize()))
    for pair in crosses:
        if not set(pair) <= set(roles["category"]):
            raise ValueError(
                f"crosses are of categories, which are {', '.join(roles['category']) or 'none'}"
            )
    if roles["category"]:
        blocks.append((roles["category"], [HashFeatures(crosses, n_features=1 << 22), seen]))
    for name in roles["text"]:
        blocks += _text_blocks(table, name, contrast)
    return Columns(blocks)


def _text_blocks(table: Table, name: str, contrast: bool) -> list[tuple[Any, Any]]:
    """Return blocks of a column's words, its pairs of words and, if it is short, its characters."""
    sample = table.only([name]).take(np.arange(0, len(table), len(table) // 1000 + 1))
    words = mean_words(as_documents(sample))
    short = words <= SHORT_WORDS

    def block(step: HashText, min_rows: int) -> tuple[Any, Any]:
        return name, [step, TfIdf(min_rows=min_rows, contrast=contrast and not short)]

    few_words = words * len(table) < FEW_WORDS
    blocks = [block(HashText(), 1), block(HashText((2, 2)), 1 if few_words else 2)]
    if short:
        blocks.append(block(HashText((3, 5), "char_wb"), 1 if len(table) < 1000 else 2))
    return blocks


def is_narrow(table: Table, roles: Roles) -> bool:
    """Tell whether a table has no text, and so few categories that a kernel can take them all."""
    from ..data.cells import categories, is_list

    some = table.take(np.arange(0, len(table), len(table) // 5000 + 1))
    if roles["text"] or any(is_list(as_arrow(some[name])) for name in roles["category"]):
        return False
    return sum(len(categories(some, name)[0]) for name in roles["category"]) <= FEW_VALUES


def trainer_for(
    regression: bool,
    text_blocks: int,
    narrow: bool,
    streams: bool,
    **options: Any,
) -> tuple[Any, bool]:
    """Return a trainer, and whether its C is still to be chosen: it is unless all is text."""
    if streams:
        return SGD("squared" if regression else "log", **options), False
    if regression:
        return Ridge(tol=TOL, **options), True
    if text_blocks:
        return LinearSVM(round(TEXT_C / text_blocks, 3), tol=TEXT_TOL, **options), False
    if narrow:
        return LogisticRegression(tol=TOL, **options), True
    return LinearSVM(tol=TEXT_TOL, **options), True


def column_scales(data: Dataset) -> Array | None:
    """Return what gives each column of a matrix a deviation of 1, or None if all hold 0 and 1."""
    rows = data.rows()
    if rows.dense:
        X = as_matrix(rows)
        means = X.mean(axis=0, dtype=float)
        squares = np.einsum("ij,ij->j", X, X, dtype=float) / len(X)
        other = ((X != 0) & (X != 1)).any(axis=0)
    else:
        values = rows.values.astype(float)
        means = np.bincount(rows.columns, values, rows.width) / rows.height
        squares = np.bincount(rows.columns, values**2, rows.width) / rows.height
        other = np.bincount(rows.columns, (values != 0) & (values != 1), rows.width) > 0
    variances = squares - means**2
    sizes = np.where(variances > 1e-12 * squares, variances, squares)
    return np.where(other, 1 / np.sqrt(np.where(other, sizes, 1.0)), 1.0) if other.any() else None


def scaled(data: Dataset, scales: Array | None) -> Dataset:
    if scales is None:
        return data
    rows = data.rows()
    own = scales.astype(rows.values.dtype)
    if rows.dense:
        rows = as_rows(as_matrix(rows) * own)
    else:
        rows = rows._replace(values=rows.values * own[rows.columns])
    return data.with_rows(rows, data.y, data.sample_weight, data.groups)


def unscale(model: Model, scales: Array | None) -> None:
    """Fold the scales into a model's weights, so that it takes the rows as they were."""
    if scales is not None:
        store = model.weights
        store.settle()
        store.matrix(store.view.z)[:] *= scales[store.columns_of_slots(), None]
        model.training.clock.first_step = 0.0  # to carry on, it must measure the rows afresh
