"""LIBLINEAR's solvers, and an objective for each that does not depend on who found the weights."""

import numpy as np
import scipy.sparse as sp
from liblinear import liblinearutil

import bolt
from bolt.model.solver_types import SOLVER_TYPES

NAME = "LIBLINEAR"
EPSILON, NU = 0.1, 0.5  # its defaults


def problem(X, y):
    """Convert to LIBLINEAR's own form, which is not timed."""
    return liblinearutil.problem(np.asarray(y, float), sp.csr_matrix(X, dtype=float))


def train(prepared, solver, C):
    return liblinearutil.train(prepared, liblinearutil.parameter(f"-s {solver} -c {C!r} -q"))


def weights(model, solver):
    """Return w and b as Bolt has them."""
    labels = np.array(model.get_labels() if solver < 11 else [1, 0])
    outputs = len(labels) if len(labels) > 2 or solver == 4 else 1
    w = np.ctypeslib.as_array(model.w, (model.nr_feature, outputs)).copy()
    if outputs > 1:
        return w[:, labels.argsort()], 0.0
    return w[:, 0] * np.sign(labels[0] - labels[1]), -model.rho if solver == 21 else 0.0


def trainer(solver, C, **options):
    """Return Bolt's trainer for the same problem."""
    if solver == 21:
        return bolt.LinearSVM(solver=solver, nu=NU, **options)
    options |= {"solver": solver, "bias": False}
    if solver > 10:
        return bolt.LinearSVR(C, epsilon=EPSILON, **options)
    return (bolt.LogisticRegression if solver in (0, 6, 7) else bolt.LinearSVM)(C, **options)


def objective(w, b, X, y, solver, C):
    kind, scores = SOLVER_TYPES[solver], X @ w + b
    penalty = np.abs(w).sum() if kind.penalty == "l1" else np.square(w).sum() / 2
    if solver == 21:
        return penalty + np.maximum(0, -scores).sum() + NU * len(y) * b
    if solver > 10:
        losses = np.maximum(0, np.abs(scores - y) - EPSILON)
    else:
        own = np.unique(y) == y[:, None]
        if solver == 4:
            losses = (scores + ~own).max(axis=1) - scores[own]
        else:
            margins = scores * np.where(own if w.ndim > 1 else own[:, 1], 1, -1)
            losses = np.logaddexp(0, -margins) if kind.loss == "log" else np.maximum(0, 1 - margins)
    return penalty + C * (losses**2 if "squared" in kind.loss else losses).sum()
