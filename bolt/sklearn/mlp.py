"""`MLPClassifier` and `MLPRegressor`, on `MLP`."""

# mypy: allow-subclassing-any

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.utils.multiclass import is_multilabel

from bolt_backends.datatypes import FLOAT32, Array

from ..data.labels import describe
from ..model import Epoch, Model
from ..trainer.batch import Batch
from ..trainer.incremental import learner_for
from ..trainer.mlp import MLP
from ..trainer.sanity import warn_if_worse_than_constant
from ..trainer.stopping import Stopping
from ..trainer.streaming import Position
from .inputs import checked_weights, checked_X, checked_y, classes_in, take_classes
from .parameters import check_parameters, parameters_of, refuse, seed_of
from .sgd import report

_AUTO_BATCH = 200


@dataclass(frozen=True, kw_only=True)
class _Trainer(MLP):
    min_gain: float = 0.0

    def _stopping(self) -> Stopping:
        return Stopping(self.tol, self.patience, self.min_gain, per_output=False)

    def _finish(self, model: Model, sample: Batch | None, at: Position) -> None:
        """Check a `fit` that ends early. One that runs out of epochs has its own warning."""
        if sample is not None and model.training.epochs - at.first_epoch < (self.epochs or 0):
            warn_if_worse_than_constant(model, sample, "standardise X and y")


class _Network:
    _honoured = """hidden_layer_sizes activation solver alpha batch_size learning_rate
        learning_rate_init power_t max_iter shuffle random_state tol verbose warm_start momentum
        nesterovs_momentum early_stopping validation_fraction beta_1 n_iter_no_change max_fun"""
    _loss: str
    _model: Any
    loss_curve_: list[float]
    validation_scores_: list[float] | None

    @cached_property
    def coefs_(self) -> list[Array]:
        return [w for w, _ in self._fitted().layers]

    @cached_property
    def intercepts_(self) -> list[Array]:
        return [b for _, b in self._fitted().layers]

    def _fitted(self) -> Any:
        if "_model" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _current(self) -> Any:
        """Return the model, with whatever a program has done to `coefs_` and `intercepts_`."""
        model, own = self._fitted(), vars(self)
        if "coefs_" in own or "intercepts_" in own:
            given = zip(self.coefs_, self.intercepts_, strict=True)
            for layer, (w, b), new in zip(model.weights.layers, model.layers, given, strict=True):
                if (w.shape, b.shape) != (np.shape(new[0]), np.shape(new[1])):
                    raise ValueError("coefs_ and intercepts_ must keep their shapes")
                if not np.array_equal(w, new[0]):
                    if layer is model.weights.layers[0] and model.weights.is_sparse:
                        refuse(
                            self, "new weights for a first layer that was trained on sparse rows"
                        )
                    layer.w[: len(w)] = new[0]
                if not np.array_equal(b, new[1]):
                    layer.b[:] = new[1]
        return model

    def _trainer(self: Any, rows: int, mean_weight: float, **run: Any) -> _Trainer:
        adam = self.solver == "adam"
        if self.solver == "lbfgs":
            refuse(self, "solver='lbfgs'")
        if not adam and self.learning_rate != "constant":
            refuse(self, f"learning_rate={self.learning_rate!r}")
        if not adam and self.momentum and not self.nesterovs_momentum:
            refuse(self, "nesterovs_momentum=False")
        batch = _AUTO_BATCH if self.batch_size == "auto" else self.batch_size
        return _Trainer(
            self.hidden_layer_sizes,
            self.activation,
            self._loss,
            reg=self.alpha
            / (min(batch, rows) * mean_weight),  # `alpha` is on a batch's summed loss
            optimizer="adam" if adam else "momentum",
            step=self.learning_rate_init,
            momentum=self.beta_1 if adam else self.momentum,
            batch_size=batch,
            schedule="open",
            standardize=False,
            shuffle=bool(self.shuffle),
            seed=seed_of(self.random_state),
            **run,
        )

    def _fit_whole(self: Any, X: Any, y: Any, sample_weight: Any) -> None:
        check_parameters(self)
        warm = self.warm_start and "_model" in vars(self)
        y, X = self._checked_y(y), checked_X(self, X, reset=not warm)
        classes = self._classes_of(y)
        if warm and classes is not None and classes.tolist() != self.classes_.tolist():
            raise ValueError(f"warm_start needs the same classes: {describe(self.classes_)}")
        weights, mean_weight, rows = _relative(checked_weights(sample_weight, X), X)
        held, stopping = None, {"tol": 0.0, "min_gain": self.tol}
        if self.early_stopping:
            (X, y, weights), held = self._split(X, y, weights, classes)
            stopping, rows = {"tol": min(self.tol, 1.0)}, min(rows, X.shape[0])
        run = {"epochs": self.max_iter, "patience": self.n_iter_no_change + 1, **stopping}
        trainer = self._trainer(rows, mean_weight, **run)
        model = self._current() if warm else self._start(trainer, classes, X, y)
        self.n_iter_, self.validation_scores_ = 0, [] if held else None
        note = partial(self._note, held=held)
        trainer.train(X, y, weights, model=model, validation=held, callback=note)
        self._keep(model)
        self.best_validation_score_ = max(self.validation_scores_) if held else None
        if self.n_iter_ == self.max_iter:
            message = "the loss was still falling after max_iter epochs; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _split(self: Any, X: Any, y: Array, weights: Array | None, classes: Any) -> Any:
        parts = train_test_split(
            X,
            y,
            np.ones(len(y)) if weights is None else weights,
            test_size=self.validation_fraction,
            random_state=self.random_state,
            stratify=y if classes is not None and len(classes) == 2 and y.ndim == 1 else None,
        )
        return tuple(parts[::2]), tuple(parts[1::2])

    def _start(self: Any, trainer: _Trainer, classes: Array | None, X: Any, y: Array) -> Any:
        model: Any = trainer.start(classes, X.dtype, multilabel=y.ndim == 2)
        self.n_outputs_ = model.weights.view.outputs
        self.n_layers_, self.out_activation_ = len(model.weights.layers) + 1, "identity"
        if classes is not None:
            joint = self.n_outputs_ > 1 and y.ndim == 1
            self.classes_, self.out_activation_ = classes, "softmax" if joint else "logistic"
        self.t_, self.loss_curve_, self.best_loss_, self._incremental = 0, [], np.inf, None
        self.validation_scores_ = self.best_validation_score_ = None
        return model

    def _note(self: Any, model: Any, epoch: Epoch, held: Any = None) -> None:
        self.n_iter_, self.t_, self.loss_ = self.n_iter_ + 1, self.t_ + epoch.rows, epoch.loss
        self.loss_curve_.append(epoch.loss)
        self.best_loss_ = min(self.best_loss_, epoch.loss)
        if held:
            X, y, weights = held
            self.validation_scores_.append(self._metric(y, _predicted(model, X), weights))
        if self.verbose:
            report(model, epoch)

    def _keep(self, model: Any) -> None:
        self._model = model
        for name in ("coefs_", "intercepts_"):
            self.__dict__.pop(name, None)

    def _fit_part(self: Any, X: Any, y: Array, sample_weight: Any) -> None:
        own = vars(self)
        X = checked_X(self, X, reset="_model" not in own)
        weights, mean_weight, rows = _relative(checked_weights(sample_weight, X), X)
        others, incremental = parameters_of(self, "hidden_layer_sizes"), own.get("_incremental")
        given = (repr(self.hidden_layer_sizes), rows, mean_weight, *others)
        if incremental is None or incremental[0] != given:
            check_parameters(self)
            if self.early_stopping:
                raise ValueError("partial_fit does not support early_stopping=True")
            incremental = given, self._trainer(rows, mean_weight)
        trainer, classes = incremental[1], own.get("classes_")
        model = self._current() if "_model" in own else self._start(trainer, classes, X, y)
        quick = y.ndim == 1 and not model.weights.is_sparse  # whose layers no batch can enlarge
        if not (quick and learner_for(trainer, model).learn_batch(X, y, weights)):
            trainer.train(X, y, weights, model=model)
        self._keep(model)
        self._incremental, self.n_iter_ = incremental, 0
        self._note(model, model.history[-1])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until the loss stops falling."""
        self._fit_whole(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's prediction."""
        return _predicted(self._current(), checked_X(self, X, reset=False))


class MLPClassifier(_Network, neural_network.MLPClassifier):
    """scikit-learn's `MLPClassifier`. On sparse rows a step touches only their columns.

    Examples:
        >>> from bolt.sklearn import MLPClassifier
        >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], ["no", "no", "yes", "yes"]
        >>> model = MLPClassifier(learning_rate_init=0.1, random_state=0).fit(X, y)
        >>> model.predict([[-3.0], [3.0]]).tolist()
        ['no', 'yes']
    """

    _loss = "log"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Take one pass over a batch. The first call must name all the classes."""
        take_classes(self, classes)
        self._fit_part(X, self._checked_y(y), sample_weight)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class."""
        model, X = self._current(), checked_X(self, X, reset=False)
        return _in_precision(model.predict_proba(X), model, X)

    def _checked_y(self, y: Any) -> Array:
        if type(y) is not np.ndarray or y.ndim != 1:
            if y is not None and is_multilabel(y):
                return np.asarray(y.toarray() if hasattr(y, "tocsr") else y, int)
        return checked_y(self, y)

    @staticmethod
    def _classes_of(y: Array) -> Array:
        return np.arange(y.shape[1]) if y.ndim == 2 else classes_in(y)[0]

    @staticmethod
    def _metric(y: Array, predicted: Array, weights: Array) -> float:
        return float(np.average((y == predicted).reshape(len(y), -1).all(axis=1), weights=weights))


class MLPRegressor(_Network, neural_network.MLPRegressor):
    """scikit-learn's `MLPRegressor`, for one target.

    Examples:
        >>> from bolt.sklearn import MLPRegressor
        >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], [-4.0, -2.0, 2.0, 4.0]
        >>> model = MLPRegressor(learning_rate_init=0.1, random_state=0).fit(X, y)
        >>> model.score(X, y) > 0.9
        True
    """

    _loss = "squared"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one pass over a batch."""
        self._fit_part(X, self._checked_y(y), sample_weight)
        return self

    def _checked_y(self, y: Any) -> Array:
        if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
            refuse(self, "several targets")
        return checked_y(self, y)

    @staticmethod
    def _classes_of(y: Array) -> None:
        return None

    @staticmethod
    def _metric(y: Array, predicted: Array, weights: Array) -> float:
        return float(r2_score(y, predicted, sample_weight=weights))


def _relative(weights: Array | None, X: Any) -> tuple[Array | None, float, int]:
    """Return weights whose mean is 1 over the rows that count, their old mean, and that count."""
    if weights is None:
        return None, 1.0, X.shape[0]
    rows = int(np.count_nonzero(weights))
    mean = float(weights.sum()) / rows
    return weights / mean, mean, rows


def _predicted(model: Any, X: Any) -> Array:
    if model.multilabel:
        return (model.decision_function(X) > 0).astype(int)  # type: ignore[no-any-return]
    found: Array = model.predict(X)
    return found if model.classes is not None else _in_precision(found, model, X)


def _in_precision(values: Array, model: Any, X: Any) -> Array:
    return values.astype(FLOAT32) if X.dtype == model.weights.precision == FLOAT32 else values
