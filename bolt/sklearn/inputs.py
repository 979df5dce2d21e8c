"""Data as scikit-learn takes it, and sparse matrices as it gives them.

Its checks take longer than training on a small batch does. So the usual forms go straight to Bolt,
which checks their values, and only the others go through scikit-learn's.
"""

from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows

from ..data.checks import checked_importance
from ..data.labels import as_labels, describe, find_classes
from ..data.matrix import INT32, MAX_HEIGHT
from ..data.task import weights_of_classes

_PLAIN = (np.ndarray, csr_matrix, csr_array)


def checked_X(estimator: Any, X: Any, reset: bool) -> Any:
    """Return an array or a CSR matrix of floats. Note its columns, or hold it to those noted."""
    own = vars(estimator)
    if type(X) in _PLAIN and _is_numeric(X) and "feature_names_in_" not in own:
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == own.get("n_features_in_"):
            return _as_floats(X)
    elif hasattr(X, "iloc") and X.ndim == 2 and not hasattr(X, "sparse"):
        if _is_numeric(values := X.to_numpy()):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
            return _as_floats(values)
    kinds = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
    return validate_data(estimator, X, reset=reset, ensure_all_finite=False, **kinds)


def _is_numeric(X: Any) -> bool:
    return len(X.shape) == 2 and 0 not in X.shape and X.dtype.kind in "biuf"


def _as_floats(X: Any) -> Any:
    if X.dtype == FLOAT64 or X.dtype == FLOAT32:
        return X
    if isinstance(X, np.ndarray):
        return X.astype(FLOAT64, "C")
    return type(X)((X.data.astype(FLOAT64), X.indices, X.indptr), X.shape)


def checked_y(estimator: Any, y: Any) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    values = np.asarray(y) if type(y) is list or hasattr(y, "iloc") else y
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind != "c":
        return values
    flat: Array = column_or_1d(y, warn=True)
    return flat


def checked_weights(sample_weight: Any, X: Any) -> Array | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(X.shape[0], sample_weight)
    elif type(sample_weight) is not np.ndarray:
        sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if sample_weight.shape != X.shape[:1]:
        raise ValueError(f"sample_weight.shape == {sample_weight.shape}, expected {X.shape[:1]}")
    if not sample_weight.any():
        raise ValueError("sample_weight must have at least one weight that is not zero")
    return checked_importance(sample_weight, X.shape[0])


def classes_in(y: Any) -> tuple[Array, Array]:
    """Return the sorted classes, and each label's position among them."""
    labels = as_labels(y)
    classes, codes = find_classes(labels)
    is_text = classes.dtype.kind == "U" or (len(classes) and isinstance(classes[0], str))
    kind = classes.dtype.kind
    if not (is_text or kind in "biu" or (kind == "f" and not (classes % 1).any())):
        check_classification_targets(labels)
    return classes, codes


def take_classes(estimator: Any, classes: Any) -> None:
    """Note the classes of a first call to `partial_fit`, and hold later calls to them."""
    if "classes_" not in vars(estimator):
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        estimator.classes_ = classes_in(classes)[0]
    elif classes is not None:
        known = np.asarray(estimator.classes_)
        if set(np.asarray(classes).tolist()) != set(known.tolist()):
            raise ValueError(f"classes is not the same as on the last call: {describe(known)}")


def weights_by_class(
    option: Any, classes: Array, codes: Array, sample_weight: Array | None
) -> dict[Any, float] | None:
    """Resolve `class_weight`. A dict that has every class may name others too."""
    labels = classes.tolist()
    strict = isinstance(option, dict) and not all(label in option for label in labels)
    totals = np.bincount(codes + 1, sample_weight, len(classes) + 1)[1:]
    weights = weights_of_classes(option, classes, totals, strict)
    return weights and dict(zip(labels, weights, strict=True))  # type: ignore[return-value]


def as_output(rows: Rows, dtype: Any) -> Any:
    kind = csr_array if get_config()["sparse_interface"] == "sparray" else csr_matrix
    starts = rows.starts.astype(INT32) if len(rows.values) <= MAX_HEIGHT else rows.starts
    values = rows.values.astype(dtype, copy=False)
    if starts.dtype != INT32:
        return kind((values, rows.columns, starts), (rows.height, rows.width))
    X = kind.__new__(kind)  # SciPy's checks would take longer than one document does
    own = {"data": values, "indices": rows.columns, "indptr": starts}
    vars(X).update(_attributes(kind), _shape=(rows.height, rows.width), **own)
    return X


@cache
def _attributes(kind: Any) -> dict[str, Any]:
    return dict(vars(kind((1, 1))))
