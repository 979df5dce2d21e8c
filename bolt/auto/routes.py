"""The non-linear routes by name, and the steps and the trainer that each takes."""

import dataclasses
import json
from contextlib import suppress
from typing import Any

from .. import features
from ..features import (
    AdditiveChi2,
    Augment,
    Bins,
    Forest,
    RandomFourier,
    Rescale,
    Step,
    Winsorize,
)
from ..features.matrix_step import DenseMap, MatrixStep
from ..names import ROUTES
from ..options import require_choice
from ..trainer import SGD, LinearSVM, LogisticRegression, Ridge

ROUTE_TOL = 0.05
EXACT_BYTES = 1 << 28  # of features; with more, an online trainer makes them a block at a time
ONLINE_EPOCHS = 8
_SHARED = ("seed", "backend", "class_weight")


def map_of(route: str | Step, seed: int) -> MatrixStep | None:
    """Return the map of a route such as "rbf" or "poly:degree=3", or None for "linear"."""
    if isinstance(route, MatrixStep):
        return route
    if not isinstance(route, str):
        raise TypeError(f"features takes a route's name or a map of bolt.features, not {route!r}")
    name, _, settings = route.strip().lower().partition(":")
    require_choice("features", route if name == "linear" else name, ["linear", *ROUTES])
    if name == "linear":
        return None
    kind, options = getattr(features, ROUTES[name]), {"seed": seed}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        require_choice(f"an option of {name}", key := key.replace("-", "_"), _options(kind))
        options[key] = _value(value)
    return kind(**options)  # type: ignore[no-any-return]


def route_of(step: MatrixStep, seed: int) -> str:
    """Return the text that `map_of` makes this map from."""
    name = next((k for k, kind in ROUTES.items() if kind == type(step).__name__), None)
    if name is None:
        return f"({type(step).__name__}, which has no flag)"
    defaults = _options(type(step)) | {"seed": seed}
    changed = [
        f"{key}={str(value).lower()}"
        for key, default in defaults.items()
        if (value := getattr(step, key)) != default
    ]
    return name + ":" * bool(changed) + ",".join(changed)


def _options(kind: Any) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(kind) if field.repr}


def _value(text: str) -> Any:
    for read in (json.loads, float):
        with suppress(ValueError):
            return read(text)
    return text


def steps_on_matrix(step: MatrixStep, narrow: bool, standardize: bool | None) -> list[Step]:
    """Scale the columns first, unless the map is blind to their scale."""
    if standardize is False or (standardize is None and isinstance(step, Bins | Forest)):
        return [step]
    by_range = standardize is None and (isinstance(step, AdditiveChi2) or not narrow)
    return [Rescale(narrow, seed=step.seed) if by_range else Winsorize(seed=step.seed), step]


def steps_on_table(step: MatrixStep, numbers: int, narrow: bool) -> list[Step]:
    """Text, and categories of many values, stay linear beside the map of the other columns."""
    if not narrow:
        return [Augment(step, 2 * numbers + 32, seed=step.seed) if numbers else step]
    return steps_on_matrix(step, True, None)


def exact_trainer(regression: bool, **options: Any) -> Any:
    return Ridge(tol=1e-3, **options) if regression else LinearSVM(tol=ROUTE_TOL, **options)


def linear_rival(exact: Any) -> Any:
    """Return the trainer that a map's has to beat."""
    options = {name: getattr(exact, name) for name in _SHARED}
    return exact if exact.is_regression else LogisticRegression(tol=1e-2, **options)


def cheap_maps(seed: int) -> list[tuple[MatrixStep, MatrixStep]]:
    """Return the maps to try on a sample, each with the one to take if it wins."""
    return [(RandomFourier(384, seed=seed), RandomFourier(seed=seed)), (Bins(seed=seed),) * 2]


def is_small(step: MatrixStep, rows: int, streams: bool) -> bool:
    """Tell whether the features of all the rows may be held at once."""
    each = 4 * step.n_features if isinstance(step, DenseMap) else 8 * getattr(step, "trees", 0)
    return rows * each <= EXACT_BYTES and not streams


def trainer_at(exact: Any, step: MatrixStep, rows: int, streams: bool) -> Any:
    """Return an exact trainer if its features are small, or else SGD on the same objective."""
    if is_small(step, rows, streams):
        return exact
    options = {name: getattr(exact, name) for name in _SHARED}
    reg = float(f"{1 / (exact.C * rows):.2g}")
    return SGD(exact.goal(False).loss, reg=reg, epochs=ONLINE_EPOCHS, **options)
