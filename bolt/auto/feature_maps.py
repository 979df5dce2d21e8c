"""The non-linear feature maps by name, and the steps that go before each."""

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
    Rescale,
    Step,
    Winsorize,
)
from ..features.matrix_step import DenseMap, MatrixStep
from ..names import FEATURE_MAPS
from ..options import require_choice

EXACT_BYTES = 1 << 28  # of features; with more, an online trainer makes them a block at a time


def map_of(given: str | Step, seed: int) -> MatrixStep | None:
    """Return the map of a name such as "rbf" or "poly:degree=3", or None for "linear"."""
    if isinstance(given, MatrixStep):
        return given
    if not isinstance(given, str):
        raise TypeError(
            f"features takes a feature map's name or a map of bolt.features, not {given!r}"
        )
    name, _, settings = given.strip().lower().partition(":")
    require_choice("features", given if name == "linear" else name, ["linear", *FEATURE_MAPS])
    if name == "linear":
        return None
    kind, options = getattr(features, FEATURE_MAPS[name]), {"seed": seed}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        require_choice(f"an option of {name}", key := key.replace("-", "_"), _options(kind))
        options[key] = _value(value)
    return kind(**options)  # type: ignore[no-any-return]


def name_of_map(step: MatrixStep, seed: int) -> str:
    """Return the text that `map_of` makes this map from."""
    name = next((k for k, kind in FEATURE_MAPS.items() if kind == type(step).__name__), None)
    if name is None:
        return f"({type(step).__name__}, which has no flag)"
    defaults = _options(type(step)) | {"seed": seed}
    changed = [
        f"{key}={str(value).lower()}"
        for key, default in defaults.items()
        if (value := getattr(step, key)) != default
    ]
    return f"{name}:{','.join(changed)}" if changed else name


def _options(kind: Any) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(kind) if field.repr}


def _value(text: str) -> Any:
    for read in (json.loads, float):
        with suppress(ValueError):
            return read(text)
    return text


def steps_on_matrix(
    step: MatrixStep, narrow: bool, standardize: bool | None, dtype: str
) -> list[Step]:
    """Scale the columns first, unless the map is blind to their scale."""
    if standardize is False or (standardize is None and isinstance(step, Bins | Forest)):
        return [step]
    if standardize is None and (isinstance(step, AdditiveChi2) or not narrow):
        return [Rescale(narrow, seed=step.seed), step]
    return [Winsorize(seed=step.seed, dtype=dtype), step]


def steps_on_table(step: MatrixStep, numbers: int, narrow: bool, dtype: str) -> list[Step]:
    """Text, and categories of many values, stay linear beside the map of the other columns."""
    if not narrow:
        return [Augment(step, 2 * numbers + 32, seed=step.seed, dtype=dtype) if numbers else step]
    return steps_on_matrix(step, True, None, dtype)


def is_small(step: MatrixStep, rows: int) -> bool:
    """Tell whether the features of so many rows may be held at once."""
    each = 4 * step.n_features if isinstance(step, DenseMap) else 8 * getattr(step, "trees", 0)
    return rows * each <= EXACT_BYTES
