"""`SGDClassifier`, `SGDRegressor` and `Perceptron`, on `ScheduledSGD`."""

# mypy: allow-subclassing-any, allow-untyped-decorators

import warnings
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from bolt_backends.datatypes import Array

from ..model import Epoch, Model
from ..trainer.scheduled import ScheduledSGD
from .inputs import (
    checked_weights,
    checked_X,
    checked_y,
    classes_in,
    take_classes,
    weights_by_class,
)
from .linear import Classifier, Linear, Regressor
from .parameters import check_parameters, parameters_of, refuse, seed_of

_CLASS_LOSSES = {
    "hinge": "hinge",
    "squared_hinge": "squared_hinge",
    "modified_huber": "modified_huber",
    "log_loss": "log",
    "perceptron": "perceptron_criterion",
}
_REGRESSION_LOSSES = {
    "squared_error": "squared",
    "huber": "huber",
    "epsilon_insensitive": "epsilon_insensitive",
    "squared_epsilon_insensitive": "squared_epsilon_insensitive",
}
# Where few columns are in any row, a bias that took whole steps would drown them.
_SPARSE_BELOW, _SPARSE_BIAS_SHARE, _SAMPLED_ROWS = 0.1, 0.01, 256
_NO_CODES = np.zeros(0, np.int32)


class _Online(Linear):
    _honoured = """loss penalty alpha l1_ratio fit_intercept max_iter tol shuffle verbose epsilon
        n_jobs random_state learning_rate eta0 power_t early_stopping validation_fraction
        n_iter_no_change class_weight warm_start average"""
    _losses: dict[str, str]

    def _trainer(self: Any, class_weight: Any, **run: Any) -> ScheduledSGD:
        if self.loss not in self._losses:
            refuse(self, f"loss={self.loss!r}")
        loss, rate, average = self._losses[self.loss], self.learning_rate, int(self.average)
        if rate in ("pa1", "pa2"):  # a step that cannot overshoot is the passive-aggressive one
            if loss not in ("hinge", "epsilon_insensitive"):
                raise ValueError(f"learning_rate={rate!r} does not go with loss={self.loss!r}")
            loss = f"squared_{loss}" if rate == "pa2" else loss
        if rate != "optimal":
            run |= {"step": self.eta0, "power": self.power_t if rate == "invscaling" else 0.0}
            run |= {"bias_share": self._bias_share, "slows": rate == "adaptive"}
        return ScheduledSGD(
            loss=loss,
            penalty=self.penalty or "l2",
            reg=self.alpha if self.penalty else 0.0,
            l1_ratio=self.l1_ratio if self.penalty == "elasticnet" else 0.0,
            epsilon=self.epsilon,
            bias=bool(self.fit_intercept),
            shuffle=bool(self.shuffle),
            seed=seed_of(self.random_state),
            average=average > 0,
            average_after=max(average - 1, 0),
            class_weight=class_weight,
            **run,
        )

    def _stopping(self: Any) -> dict[str, Any]:
        patience = self.max_iter if self.tol is None else self.n_iter_no_change
        if self.early_stopping:
            tol = min(self.tol or 0.0, 1.0)
            return {"holdout": self.validation_fraction, "tol": tol, "patience": patience}
        return {} if self.tol is None else {"tol": 0.0, "min_gain": self.tol, "patience": patience}

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train from the start, or from the given weights."""
        self._fit_whole(X, y, coef_init, intercept_init, sample_weight)
        return self

    def _fit_whole(
        self: Any, X: Any, y: Any, coef: Any, intercept: Any, sample_weight: Any
    ) -> None:
        check_parameters(self)
        if self.warm_start and hasattr(self, "coef_"):
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        y, X = checked_y(self, y), checked_X(self, X, reset=True)
        classes, class_weight = None, None
        if isinstance(self, Classifier):
            classes, codes = classes_in(y)
            class_weight = weights_by_class(self.class_weight, classes, codes, None)  # type: ignore[attr-defined]
        self._bias_share = _bias_share(X) if self.learning_rate != "optimal" else None
        run = {"schedule": "planned", "epochs": self.max_iter, **self._stopping()}
        trainer = self._trainer(class_weight, **run)
        model = self._start(trainer, classes, X)
        if coef is not None or intercept is not None:
            model.weights = self._weights_of(coef, intercept, X, model.weights.view.outputs)
        self._train(trainer, model, X, y, checked_weights(sample_weight, X))
        _fold_scale(model)
        self._incremental, self.n_iter_ = None, model.training.epochs
        self.t_ = 1.0 + self.n_iter_ * X.shape[0]
        if self.tol is not None and self.n_iter_ == self.max_iter:
            message = "the loss was still falling after max_iter epochs; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _start(self: Any, trainer: ScheduledSGD, classes: Array | None, X: Any) -> Any:
        model: Any = trainer.start(classes, X.dtype)
        if classes is not None:
            self.classes_ = model.classes
        return model

    def _train(
        self: Any, trainer: ScheduledSGD, model: Model, X: Any, y: Array, weights: Array | None
    ) -> None:
        # scikit-learn weighs a class only against the rest, as Bolt does if rows have many labels.
        model.multilabel = trainer.class_weight is not None and model.weights.view.outputs > 1
        try:
            if X.shape[0] == len(y) == 1 and trainer.schedule == "open" and not self.verbose:
                trainer.learn_one(X, y.item(), model, 1.0 if weights is None else weights.item())
            else:
                trainer.train(X, y, weights, model=model, callback=report if self.verbose else None)
        finally:
            model.multilabel = False
        self._keep(model)

    def _fit_part(self: Any, X: Any, y: Any, sample_weight: Any) -> None:
        own = vars(self)
        X, y = checked_X(self, X, reset="_model" not in own), checked_y(self, y)
        parameters, incremental = parameters_of(self), own.get("_incremental")
        if incremental is None or incremental[0] != parameters:
            copies = tuple(each.copy() if type(each) is dict else each for each in parameters)
            incremental = self._incremental = copies, self._incremental_trainer(X)
        trainer, model = incremental[1], own.get("_model")
        if model is None or model.objective.loss != trainer._loss_code or self._is_edited():
            model = self._resumed(trainer, X)
        self._train(trainer, model, X, y, checked_weights(sample_weight, X))
        self.n_iter_, self.t_ = 1, own.get("t_", 1.0) + X.shape[0]

    def _incremental_trainer(self: Any, X: Any) -> ScheduledSGD:
        check_parameters(self)
        class_weight = getattr(self, "class_weight", None)
        if self.early_stopping or class_weight == "balanced":
            raise ValueError("partial_fit takes neither early_stopping nor class_weight='balanced'")
        if class_weight is not None:
            class_weight = weights_by_class(class_weight, self.classes_, _NO_CODES, None)
        self._bias_share = getattr(self, "_bias_share", None) or _bias_share(X)
        return self._trainer(class_weight, schedule="open")  # type: ignore[no-any-return]

    def _resumed(self: Any, trainer: ScheduledSGD, X: Any) -> Any:
        """Return a new model, with any weights that there are and as far on in its schedule."""
        model = self._start(trainer, getattr(self, "classes_", None), X)
        if hasattr(self, "coef_"):
            intercept, outputs = getattr(self, "intercept_", None), model.weights.view.outputs
            model.weights = self._weights_of(self.coef_, intercept, X, outputs)
        if "_model" in vars(self):
            model.training.clock = self._model.training.clock
            model.training.epochs = self._model.training.epochs
        return model


class _OnlineClassifier(_Online, Classifier):
    _losses = _CLASS_LOSSES

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one pass over a batch. The first call must name all the classes."""
        take_classes(self, classes)
        self._fit_part(X, y, sample_weight)
        return self


class SGDClassifier(_OnlineClassifier, linear_model.SGDClassifier):
    """scikit-learn's `SGDClassifier`. All the classes train in one pass.

    Examples:
        >>> from bolt.sklearn import SGDClassifier
        >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], ["no", "no", "yes", "yes"]
        >>> model = SGDClassifier(random_state=0).fit(X, y)
        >>> model.predict([[-3.0], [3.0]]).tolist()
        ['no', 'yes']
    """

    @available_if(lambda self: self.loss in ("log_loss", "modified_huber"))
    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class."""
        return self._probabilities(X, lambda X: linear_model.SGDClassifier.predict_proba(self, X))


class Perceptron(_OnlineClassifier, linear_model.Perceptron):
    """scikit-learn's `Perceptron`. All the classes train in one pass.

    Examples:
        >>> from bolt.sklearn import Perceptron
        >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], ["no", "no", "yes", "yes"]
        >>> model = Perceptron(random_state=0).fit(X, y)
        >>> model.predict([[-3.0], [3.0]]).tolist()
        ['no', 'yes']
    """


class SGDRegressor(_Online, Regressor, linear_model.SGDRegressor):
    """scikit-learn's `SGDRegressor`. Its steps cannot overshoot, so it never diverges.

    Examples:
        >>> from bolt.sklearn import SGDRegressor
        >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], [-4.0, -2.0, 2.0, 4.0]
        >>> model = SGDRegressor(eta0=0.1, random_state=0).fit(X, y)
        >>> model.score(X, y) > 0.9
        True
    """

    _losses = _REGRESSION_LOSSES

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one pass over a batch."""
        self._fit_part(X, y, sample_weight)
        return self


def _fold_scale(model: Model) -> None:
    """Make the stored weights the very numbers of `coef_`, so that both predict alike."""
    view = model.weights.view
    np.multiply(view.z, view.pending.scale, out=view.z)
    view.pending.scale = 1.0


def _bias_share(X: Any) -> float:
    height = min(X.shape[0], _SAMPLED_ROWS)
    values = X[:height] if isinstance(X, np.ndarray) else X.data[: X.indptr[height]]
    is_sparse = np.count_nonzero(values) < _SPARSE_BELOW * height * X.shape[1]
    return _SPARSE_BIAS_SHARE if is_sparse else 1.0


def report(model: Model, epoch: Epoch) -> None:
    held = "" if epoch.validation_loss is None else f", validation {epoch.validation_loss:.6f}"
    print(f"Epoch {epoch.number}: mean loss {epoch.loss:.6f}{held}")
