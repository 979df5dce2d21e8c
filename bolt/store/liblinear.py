"""LIBLINEAR's model files: a header, then a line of weights for each feature from 1.

Its positive score means its first label, and its ties go to the second of two or the first of many.
"""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array
from bolt_backends.loops.losses import JOINT_LOSSES, Loss
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data.labels import describe
from ..data.matrix import INT32, chunk_slices
from ..errors import ModelFileError
from ..io.formatting import numerals
from ..io.text import MAX_LINE_BYTES
from ..model import GeneralizedLinearModel, LinearModel, Model
from ..model.losses import LOSSES
from ..model.solver_types import SOLVER_TYPES
from ..model.training import TrainingState
from ..model.weights import WeightStore
from ..outputs import FileKind, replacing

FIRST_WORD = b"solver_type"
LIBLINEAR_FILE = FileKind.starting_with(FIRST_WORD, "a LIBLINEAR model")
_NUMBER_OF = {kind.name: number for number, kind in SOLVER_TYPES.items()}
_KEYWORDS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho")
# Solver types by number. The three for regression start at `_SVR`; those below it have labels.
_LOGISTIC, _SVC, _CRAMMER_SINGER, _SVR, _ONE_CLASS = 0, 2, 4, 11, 21
_LARGEST_INT = 2**31 - 1
_TIE = 1e-300  # a bias that decides only between scores of exactly zero
_CHUNK_SIZE = 1 << 20  # weights


def save_liblinear(model: Model, path: str | os.PathLike[str], *, zero_based: bool = False) -> None:
    """Write a model that `liblinear-predict` gives the same predictions from.

    Args:
        model: Any model of numbers or of whole-number classes, with one label for each row.
        path: The file, which is replaced whole or not at all.
        zero_based: Column 0 is LIBLINEAR's feature 1, as when it is given arrays. Otherwise each
            column is the feature of the same number, as in a file.
    """
    if not model.is_linear:
        raise ValueError("LIBLINEAR has only linear models; train with --features linear")
    if model.features:
        raise ValueError("LIBLINEAR has no steps that make features, which this model needs")
    store, first = model.weights, 0 if zero_based else 1
    if not zero_based and store.of_columns(np.zeros(1, INT32)).any():
        raise ValueError(
            "the model uses column 0, and LIBLINEAR's features start at 1; "
            "zero_based=True (--zero-based) adds 1 to each"
        )
    number, labels, mix = _layout(model)
    features = max(model.n_features - first, 0)
    biases = store.biases() - model.decision.threshold
    if (features + 1) * mix.shape[1] > _LARGEST_INT:
        raise ValueError(
            f"LIBLINEAR holds at most {_LARGEST_INT:,} weights; hash into fewer columns"
        )
    has_bias = bool(biases.any()) and number != _ONE_CLASS
    header = [f"solver_type {SOLVER_TYPES[number].name}", f"nr_class {max(len(labels), 2)}"]
    if labels:
        header.append(f"label {' '.join(map(str, labels))}")
    header += [f"nr_feature {features}", f"bias {1 if has_bias else -1}"]
    if number == _ONE_CLASS:
        header.append(f"rho {-float(biases[0])!r}")
    with replacing(path, LIBLINEAR_FILE) as file:
        file.write("\n".join([*header, "w", ""]).encode())
        for chunk in chunk_slices(features, _CHUNK_SIZE // mix.shape[1] + 1):
            columns = np.arange(chunk.start + first, chunk.stop + first, dtype=INT32)
            file.write(_lines(store.of_columns(columns), mix))
        if has_bias:
            file.write(_lines(biases[None], mix))


def _layout(model: Model) -> tuple[int, list[int], Array]:
    """Return the solver type, the labels, and the matrix from Bolt's outputs to the file's.

    Beyond two outputs they are the same, and the matrix has no rows.
    """
    loss, outputs, classes = model.objective.loss, model.weights.view.outputs, model.classes
    penalty, options = "l1" if model.objective.l1 else "l2", model.training.options
    same = [n for n, kind in SOLVER_TYPES.items() if kind.loss == model.loss]
    same.sort(key=lambda n: (n != options.get("solver"), SOLVER_TYPES[n].penalty != penalty))
    if classes is None or loss == Loss.ONE_CLASS:
        return same[0] if same else _SVR, [], np.ones((1, 1))
    numeric = classes.dtype.kind in "biuf" and not model.multilabel
    if not numeric or (classes % 1).any() or np.abs(classes.astype(float)).max() > _LARGEST_INT:
        raise ValueError(
            "LIBLINEAR takes one label a row, a whole number of 32 bits; the model "
            + ("is multi-label" if model.multilabel else f"has the classes {describe(classes)}")
        )
    labels = classes.astype(int).tolist()
    # Under L2R_LR, LIBLINEAR would give a softmax's scores the wrong probabilities.
    nearest = _CRAMMER_SINGER if loss in JOINT_LOSSES and outputs > 2 else _SVC
    number = same[0] if same else nearest
    if outputs > 2:
        return number, labels, np.empty((0, outputs))
    if outputs == 1:
        return number, labels[::-1], np.ones((1, 1))
    lead = np.array([[-0.5], [0.5]])  # of two classes, it reads only the first's score
    if loss == Loss.SOFTMAX:
        return _LOGISTIC, labels[::-1], 2 * lead
    return number, labels[::-1], np.hstack([lead, -lead]) if number == _CRAMMER_SINGER else lead


def _lines(weights: Array, mix: Array) -> bytes:
    weights = weights @ mix if len(mix) else weights
    text = np.frombuffer(numerals(weights.ravel()), np.uint8).copy()
    commas = np.flatnonzero(text == ord(","))
    text[commas] = ord(" ")
    text[commas[mix.shape[1] - 1 :: mix.shape[1]]] = ord("\n")
    return text.tobytes()


def load_liblinear(
    path: str | os.PathLike[str], *, zero_based: bool = False, backend: str = "auto"
) -> Any:
    """Read a model that `liblinear-train` wrote. `zero_based` is as for `save_liblinear`."""
    chosen = get_backend(backend)
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            header = _read_header(file)
            numbers = _read_numbers(file)
        model = _model(header, numbers, zero_based)
    except KeyError as error:
        raise ModelFileError(
            f"{path} is not a whole LIBLINEAR model: it has no {error.args[0]}"
        ) from None
    except (OverflowError, ValueError) as error:
        raise ModelFileError(f"{path} is not a valid LIBLINEAR model: {error}") from None
    model.backend = chosen
    return model


def _read_header(file: Any) -> dict[str, str]:
    header: dict[str, str] = {}
    while line := file.readline(MAX_LINE_BYTES):
        keyword, *values = _words(line) or [""]
        if keyword == "w":
            return header
        if keyword and keyword not in _KEYWORDS:
            raise ValueError(f"its header has the unknown keyword {keyword[:40]!r}")
        if keyword and keyword in header:
            raise ValueError(f"its header has {keyword} twice")
        header[keyword] = " ".join(values)
    raise KeyError("w")


def _read_numbers(file: Any) -> Array:
    """Read a part at a time, since a number takes ten times the room as a Python string."""
    parts, rest = [np.empty(0)], ""
    while text := file.read(_CHUNK_SIZE):
        words = _words(rest + text)
        rest = "" if text[-1].isspace() else words.pop()
        if len(rest) > _CHUNK_SIZE:
            raise ValueError(f"it has a word of over {_CHUNK_SIZE:,} characters")
        parts.append(np.array(words, FLOAT64))
    if rest:
        raise ValueError("it was cut short, or has lost its final line break")
    return np.concatenate(parts)


def _words(text: str) -> list[str]:
    """Split text, refusing what Python would read as a number and C would not."""
    if not text.isascii() or ("_" in text and re.search(r"\d_\d", text)):
        raise ValueError("it has text that is not a plain number")
    return text.split()


@np.errstate(over="ignore", invalid="ignore")
def _model(header: dict[str, str], numbers: Array, zero_based: bool) -> Model:
    if header["solver_type"] not in _NUMBER_OF:
        raise ValueError(f"the solver type {header['solver_type'][:40]!r} is unknown")
    number = _NUMBER_OF[header["solver_type"]]
    features, bias = int(header["nr_feature"]), float(header["bias"])
    labels = _labels(header) if number < _SVR else np.array([1, -1], np.int64)
    columns = len(labels) if len(labels) > 2 or number == _CRAMMER_SINGER else 1
    size = (features + (bias >= 0)) * columns
    if features < 0 or len(numbers) != size:
        raise ValueError(f"its header calls for {size:,} weights, and it has {len(numbers):,}")
    table = numbers.reshape(-1, columns)
    w = table[:features]
    b = bias * table[-1] if bias >= 0 else np.zeros(columns)
    if number == _ONE_CLASS:
        b -= float(header["rho"])
    if not (np.isfinite(w).all() and np.isfinite(b).all() and np.isfinite(bias)):
        raise ValueError("it has a number that is not finite")
    order = labels.argsort()
    if columns > 1:
        ties = np.arange(columns)[:: -1 if columns == 2 else 1]
        w, b = w[:, order], (b - _TIE * ties)[order]
    elif labels[0] < labels[1]:
        w, b = -w, _TIE - b
    z = w if zero_based else np.vstack([np.zeros((1, columns)), w])
    objective = Objective(LOSSES[SOLVER_TYPES[number].loss], 0.0, 0.0, 0.0, bias >= 0)
    state = TrainingState("LIBLINEAR", {"solver": number})
    classes = None if _SVR <= number < _ONE_CLASS else labels[order]
    kind = LinearModel if columns == 1 else GeneralizedLinearModel
    return kind(WeightStore.of(z, b), classes, objective, state)


def _labels(header: dict[str, str]) -> Array:
    labels = np.array(header["label"].split(), np.int64)
    if not 2 <= len(np.unique(labels)) == len(labels) == int(header["nr_class"]):
        raise ValueError("it needs nr_class different labels, and two at least")
    return labels
