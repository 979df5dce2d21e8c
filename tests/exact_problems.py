"""The exact problems as the textbooks state them: dense, and without Bolt's code."""

import numpy as np
from helpers import dense, problem
from scipy.special import logsumexp, softmax

import bolt
from bolt.model.solver_types import SOLVER_TYPES

FREE_BIAS = ("log", "softmax", "squared", "one_class")


def of_type(number, C=1.0, epsilon=0.1, **options):
    """Return the trainer for one of LIBLINEAR's solver types."""
    if number == 21:
        return bolt.LinearSVM(solver=21, tol=options.get("tol", 1e-4))
    if "epsilon" in SOLVER_TYPES[number].loss:
        return bolt.LinearSVR(C, solver=number, epsilon=epsilon, **options)
    kind = bolt.LogisticRegression if SOLVER_TYPES[number].loss == "log" else bolt.LinearSVM
    return kind(C, solver=number, **options)


def data_for(trainer, classes=2, **options):
    if trainer._goal(False).nu:
        X = problem(**options)[0] + 1
        return X, np.ones(len(X))
    return problem(classes=None if trainer._is_regression else classes, **options)


def signs(model, y):
    """Return ±1 for each row, and for each class if the model has a w for each."""
    if model.classes is None:
        return np.ones(len(y))
    own = np.asarray(y)[:, None] == model.classes
    return np.where(own if np.ndim(model.b) else own[:, 1], 1.0, -1.0)


def losses_and_slopes(model, X, y):
    """Return the losses, and their derivatives by the scores: at a kink, the flat side's."""
    z, loss, sign = dense(X) @ dense(model.w) + model.b, model.loss, signs(model, y)
    if loss == "softmax":
        return logsumexp(z, axis=1) - z[sign > 0], softmax(z, axis=1) - (sign > 0)
    if loss == "crammer_singer":
        return (z + (sign < 0)).max(axis=1) - z[sign > 0], None
    if loss == "log":
        return np.logaddexp(0, -sign * z), -sign * np.exp(-np.logaddexp(0, sign * z))
    if loss == "squared":
        return (z - y) ** 2 / 2, z - y
    if loss == "one_class":
        return np.maximum(-z, 0), None
    if model.classes is None:
        excess, sign = np.maximum(abs(z - y) - model.objective.epsilon, 0), np.sign(y - z)
    else:
        excess = np.maximum(1 - sign * z, 0)
    return (excess**2, -2 * sign * excess) if "squared" in loss else (excess, -sign * (excess > 0))


def objective(model, X, y, trainer):
    goal = trainer._goal(False)
    w = np.ravel(dense(model.w))
    if model.loss not in FREE_BIAS and goal.constant:
        w = np.append(w, model.b / goal.constant)
    penalty = np.abs(w).sum() if goal.penalty == "l1" else w @ w / 2
    shift = goal.nu * len(y) * model.b if goal.nu else 0
    return penalty + trainer.C * losses_and_slopes(model, X, y)[0].sum() + shift
