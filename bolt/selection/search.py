"""Choosing C by cross-validation along a path."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data import Dataset, as_dataset
from ..data.labels import UNKNOWN, encode
from ..model import Model
from ..options import require_number
from ..pipeline import Pipeline
from ..trainer import OVA
from ..trainer.epochs import Progress
from ..trainer.exact import ExactTrainer
from ..trainer.exact_fit import ExactFit, warn_unless_converged
from .folds import Fold
from .validation import (
    Scores,
    bare,
    for_each,
    outputs,
    prepare_folds,
    score,
    suited,
    train_without,
    with_task,
)

PATIENCE = 2  # values of C in a row that gain nothing
_GAIN = 1e-3  # of the held-out loss
_LARGEST = 1e4  # C for rows of unit length, or less
_FIRST_REACH = 30  # C·Σ‖x‖² at the first C; much less leaves the weights near zero


@dataclass(frozen=True)
class Search:
    """What `search_C` found.

    Attributes:
        scores: The scores at each C that was tried.
        C: The best of them; of equals, that with the least held-out loss.
        trainer: The trainer with that C, to train on all the rows.
    """

    scores: dict[float, Scores]
    C: float
    trainer: Any


def search_C(
    trainer: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    Cs: Iterable[float] | None = None,
    folds: int = 5,
    metric: str | None = None,
    seed: int = 0,
    times: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Search:
    """Cross-validate a trainer at one C after another. The other arguments are `cross_validate`'s.

    An exact trainer starts each C from the last one's solution. An online one takes C as
    reg = 1 / (C·rows).

    Args:
        trainer: One of Bolt's that has a `C` or a `reg`.
        X: A `Dataset` or a matrix.
        y: Labels or targets.
        sample_weight: A weight for each row.
        Cs: The values to try. By default they go ..., 0.1, 0.3, 1, 3, ..., from where the weights
            are near zero until two in a row improve neither the metric nor the held-out loss.
        folds: How many folds.
        metric: What to choose by.
        seed: Decides the folds.
        times: A number or a date for each row, so that folds train only on earlier rows.
        threads: How many folds train at once.
        progress: Called as `progress(values_done, 0)`.
    """
    if not has_C(trainer):
        raise ValueError(f"{type(bare(trainer)).__name__} has no C or reg to choose")
    data = as_dataset(X, y, sample_weight)
    trainer = with_task(trainer, data)
    dealt, metric = prepare_folds(trainer, data, folds, metric, seed, times)
    given = None if Cs is None else sorted(set(Cs))
    if given == []:
        raise ValueError("Cs is empty")
    for C in given or []:
        require_number("each of Cs", C, positive=True)
    paths = for_each(dealt, lambda fold, _: FoldPath(trainer, fold, metric), threads)
    scores: dict[float, Scores] = {}
    losses: dict[float, float] = {}
    stale = 0
    for C in given or _grid(dealt):
        found, own = zip(*for_each(paths, partial(FoldPath.advance, C=C), threads), strict=True)
        latest, loss = Scores(metric, found), float(np.mean(own))
        least = min(losses.values(), default=math.inf)
        better = all(latest.merit > each.merit for each in scores.values())
        # Below 1, a flat stretch may only mean that columns of a smaller scale are yet to count.
        waiting = C < 1 and loss < least * (1 + _GAIN)
        stale = 0 if better or waiting or loss < least * (1 - _GAIN) else stale + 1
        scores[C], losses[C] = latest, loss
        if progress is not None:
            progress(len(scores), 0)
        if given is None and stale >= PATIENCE:
            break
    best = max(scores, key=lambda C: (scores[C].merit, -losses[C]))
    rows = len(data) if data.sample_weight is None else np.count_nonzero(data.sample_weight)
    return Search(scores, best, with_C(trainer, best, int(rows)))


class FoldPath:
    """One fold's models, C after C."""

    def __init__(self, trainer: Any, fold: Fold, metric: str) -> None:
        trainer = suited(bare(trainer), fold)
        self.trainer, self.fold, self.metric = trainer, fold, metric
        self.model: Model | None = None
        self.inner = trainer.trainer if isinstance(trainer, OVA) else trainer
        self.fit = None
        if isinstance(self.inner, ExactTrainer):
            self.fit = ExactFit(self.inner, fold.training, None, self.inner is not trainer, 1)

    def advance(self, keep_going: Progress, C: float) -> tuple[float, float]:
        """Train at this C. Return the metric and the mean loss on the held-out rows."""
        fold = self.fold
        if self.fit is not None:
            model = self.model = self.fit.solve(replace(self.inner, C=C), self.model, keep_going)
            warn_unless_converged(model, self.inner.max_iter)
        else:
            rows = int(np.count_nonzero(fold.training.sample_weight))
            model = train_without(with_C(self.trainer, C, rows), fold, keep_going)
        weights = fold.sample_weight
        if model.classes is not None and not model.multilabel:  # a class of one row is unknown
            known = encode(np.asarray(fold.y), model.classes) != UNKNOWN
            weights = known * (1.0 if weights is None else weights)
        held = Dataset(None, fold.y, weights)
        truth = model.task.truth_of(held, len(fold.rows), model.weights.precision)
        loss = truth.mean(model.losses(outputs(model, fold, model.decision_function), truth))
        return score(model, fold, self.metric), loss


def has_C(trainer: Any) -> bool:
    if isinstance(trainer, Pipeline | OVA):
        return has_C(trainer.trainer)
    return isinstance(trainer, ExactTrainer) or hasattr(trainer, "reg")


def with_C(trainer: Any, C: float, rows: int) -> Any:
    """Return a trainer with this C, for this many rows."""
    if isinstance(trainer, Pipeline):
        return Pipeline(*trainer.steps, with_C(trainer.trainer, C, rows))
    if isinstance(trainer, OVA):
        return replace(trainer, trainer=with_C(trainer.trainer, C, rows))
    if isinstance(trainer, ExactTrainer):
        return replace(trainer, C=C)
    return replace(trainer, reg=1 / (C * rows))


def _grid(folds: list[Fold]) -> Iterator[float]:
    data = folds[0].training
    assert data.norms is not None
    mass = float(np.dot(data.norms, data.sample_weight)) or 1.0
    last = _LARGEST * max(float(data.sample_weight.sum()) / mass, 1.0)
    for step in range(math.floor(2 * math.log10(_FIRST_REACH / mass)), 200):
        C = float(f"{3 if step % 2 else 1}e{step // 2}")
        yield C
        if C >= last:
            return
