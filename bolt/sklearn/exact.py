"""`LinearSVC`, `LinearSVR` and `LogisticRegression`, on the exact trainers."""

# mypy: allow-subclassing-any

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from bolt_backends.datatypes import Array

from .. import trainer as trainers
from ..data import Dataset
from ..data.labels import as_labels
from ..data.multilabel import as_lists
from ..model import Model
from ..trainer.exact import ExactTrainer
from ..trainer.exact_fit import ExactFit
from ..trainer.job import Hooks, Job
from .inputs import checked_weights, checked_X, checked_y, classes_in, weights_by_class
from .linear import Classifier, Regressor, dense_weights, with_weights
from .parameters import check_parameters, refuse, seed_of

_METHODS = {"auto": "auto", True: "dual", False: "newton"}
_TIGHTEST, _LOOSEST = 1e-14, 0.5  # relative gaps that can be asked for
UNPENALISED_C = 1e10


def _options(estimator: Any, scaled_bias: bool = True) -> dict[str, Any]:
    bias, state = bool(estimator.fit_intercept), estimator.random_state
    return {
        "tol": min(max(estimator.tol, _TIGHTEST), _LOOSEST),
        "bias": bias,
        "max_iter": estimator.max_iter,
        "seed": 0 if state is None else seed_of(state),
    } | ({"bias_scale": estimator.intercept_scaling} if bias and scaled_bias else {})


def _solved(
    estimator: Any, trainer: ExactTrainer, data: Dataset, classes: Any = None, warm: Any = None
) -> tuple[Model, int]:
    """Return the model, without its dual variables, and the count of iterations."""
    fit = ExactFit(trainer, data, trainer._request(Job.of(None, classes, None, Hooks())))
    model = fit.solve(trainer, warm)
    solution = model.solution
    assert solution is not None
    fit.warn(model, ConvergenceWarning)
    if estimator.verbose:
        print(
            f"{solution.solver}: {solution.iterations} iterations, objective "
            f"{solution.objective:.6g}, relative gap {solution.relative_gap:.2g}"
        )
    model.multilabel, model.training.solution = False, None
    return model, max(solution.iterations, 1)


def _labelled(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, Array, Any]:
    """Return the checked data, its classes and their weights."""
    y, X = checked_y(estimator, y), checked_X(estimator, X, reset=True)
    classes, codes = classes_in(as_labels(y, X.shape[0]))
    weights = checked_weights(sample_weight, X)
    class_weight = weights_by_class(estimator.class_weight, classes, codes, weights)
    return Dataset(X, y, weights), classes, class_weight


class LinearSVC(Classifier, svm.LinearSVC):
    """scikit-learn's `LinearSVC`, solved until the relative duality gap is within `tol`.

    Examples:
        >>> from bolt.sklearn import LinearSVC
        >>> LinearSVC().fit([[-2.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1]).predict([[3.0]]).tolist()
        [1]
    """

    _honoured = """penalty loss dual tol C multi_class fit_intercept intercept_scaling class_weight
        verbose random_state max_iter"""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem on these rows."""
        check_parameters(self)
        data, classes, class_weight = _labelled(self, X, y, sample_weight)
        joint = self.multi_class == "crammer_singer"
        loss, penalty = ("crammer_singer", "l2") if joint else (self.loss, self.penalty)
        options: dict[str, Any] = _options(self) | {
            "solver": _METHODS[self.dual],
            "class_weight": class_weight,
        }
        trainer = trainers.LinearSVM(self.C, loss, penalty, **options)
        if class_weight and len(classes) > 2 and not joint:  # a class counts more only for itself
            data.y = as_lists(data.y)
        model, self.n_iter_ = _solved(self, trainer, data, classes)
        if joint and len(classes) == 2:
            model = with_weights(
                model, np.diff(dense_weights(model)), np.diff(model.weights.biases())
            )
        self.classes_ = classes
        self._keep(model)
        return self


class LinearSVR(Regressor, svm.LinearSVR):
    """scikit-learn's `LinearSVR`, solved until the relative duality gap is within `tol`.

    Examples:
        >>> from bolt.sklearn import LinearSVR
        >>> model = LinearSVR().fit([[-2.0], [-1.0], [1.0], [2.0]], [-4, -2, 2, 4])
        >>> model.predict([[3.0]]).round().tolist()
        [6.0]
    """

    _honoured = (
        "epsilon tol C loss fit_intercept intercept_scaling dual verbose random_state max_iter"
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem on these rows."""
        check_parameters(self)
        y, X = checked_y(self, y), checked_X(self, X, reset=True)
        options: dict[str, Any] = _options(self) | {
            "solver": _METHODS[self.dual],
            "epsilon": self.epsilon,
        }
        trainer = trainers.LinearSVR(self.C, self.loss, **options)
        model, self.n_iter_ = _solved(
            self, trainer, Dataset(X, y, checked_weights(sample_weight, X))
        )
        self._keep(model)
        return self


class LogisticRegression(Classifier, linear_model.LogisticRegression):
    """scikit-learn's `LogisticRegression`. `solver` sets the problem, but not the method.

    Examples:
        >>> from bolt.sklearn import LogisticRegression
        >>> model = LogisticRegression().fit([[-2.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1])
        >>> model.predict_proba([[0.0]]).round(2).tolist()
        [[0.5, 0.5]]
    """

    _honoured = """penalty C l1_ratio dual tol fit_intercept intercept_scaling class_weight
        random_state solver max_iter verbose warm_start n_jobs"""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem on these rows."""
        check_parameters(self)
        start = (
            (self.coef_, self.intercept_) if self.warm_start and hasattr(self, "coef_") else None
        )
        data, classes, class_weight = _labelled(self, X, y, sample_weight)
        (C, penalty), liblinear = self._penalty(), self.solver == "liblinear"
        if len(classes) > 2 and liblinear:
            raise ValueError(
                "the 'liblinear' solver does not support multiclass classification; "
                "choose another, or use OneVsRestClassifier"
            )
        if penalty == "elasticnet" or (len(classes) > 2 and penalty == "l1"):
            return self._fit_as_original(X, y, sample_weight, start)
        trainer = trainers.LogisticRegression(
            C,
            penalty,
            solver="dual" if self.dual else "auto",
            class_weight=class_weight,
            threads=self.n_jobs and effective_n_jobs(self.n_jobs),
            **_options(self, scaled_bias=liblinear),
        )
        warm = start and self._warm_model(start, data.X, classes)
        model, iterations = _solved(self, trainer, data, classes, warm)
        model.weights = model.weights.in_precision(data.X.dtype)
        self.classes_, self.n_iter_ = classes, np.array([iterations], np.int32)
        self._keep(model)
        return self

    def _penalty(self) -> tuple[float, str]:
        penalty = getattr(self, "penalty", "deprecated")
        if penalty is None or math.isinf(self.C):
            return UNPENALISED_C, "l2"
        if penalty in ("l1", "l2"):
            return self.C, penalty
        if penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be given when the penalty is elasticnet")
        return self.C, {None: "l2", 0: "l2", 1: "l1"}.get(self.l1_ratio, "elasticnet")

    def _fit_as_original(self, X: Any, y: Any, sample_weight: Any, start: Any) -> Self:
        """Leave a problem that Bolt has no exact solver for to scikit-learn's."""
        self._forget()
        if start:
            self.coef_, self.intercept_ = start
        return super().fit(X, y, sample_weight)  # type: ignore[no-any-return]

    def _warm_model(self, start: tuple[Any, Any], X: Any, classes: Array) -> Model:
        model: Model = trainers.SGD("log").start(classes)
        model.weights = self._weights_of(*start, X, model.weights.view.outputs)
        return model

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class."""
        return self._probabilities(X, super().predict_proba)

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Refuse callbacks, which Bolt's solvers cannot call."""
        if callbacks:
            refuse(self, "callbacks")
        return self

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), array_api_support=False)
