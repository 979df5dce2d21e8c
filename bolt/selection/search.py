"""Choosing C by cross-validation along a path."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..data import Dataset
from ..data.labels import UNKNOWN, encode
from ..data.source import Progress, as_source
from ..model.scoring import losses_of
from ..options import require_number
from ..trainer.base import recipe_of, with_C
from ..trainer.running import path_of
from .validation import Fold, Folds, Scores, for_each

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

    Examples:
        >>> import bolt
        >>> found = bolt.search_C(bolt.LinearSVM(), [[1.0], [-1.0]] * 10, [1, 0] * 10, Cs=[0.1, 1])
        >>> found.C, found.scores[found.C].mean
        (1, 1.0)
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
    if not (recipe := recipe_of(trainer)).needs.C:
        raise ValueError(f"{type(recipe.algorithm).__name__} has no C or reg to choose")
    trainer, all_folds, metric, rows = Folds.of(
        trainer, as_source(X, y, sample_weight), folds, metric, seed, times
    )
    given = None if Cs is None else sorted(set(Cs))
    if given == []:
        raise ValueError("Cs is empty")
    for C in given or []:
        require_number("each of Cs", C, positive=True)
    paths = for_each(all_folds, lambda fold, _: FoldPath(fold, metric), threads)
    scores: dict[float, Scores] = {}
    losses: dict[float, float] = {}
    stale = 0
    for C in given or _grid(all_folds):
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
    return Search(scores, best, with_C(trainer, best, rows))


class FoldPath:
    """One fold's models, C after C."""

    def __init__(self, fold: Fold, metric: str) -> None:
        self.fold, self.metric = fold, metric
        self.train_at = path_of(fold.recipe, fold.features, threads=1)

    def advance(self, keep_going: Progress, C: float) -> tuple[float, float]:
        """Train at this C. Return the metric and the mean loss on the held-out rows."""
        fold, model = self.fold, self.train_at(C, keep_going)
        weights = fold.weights
        if model.classes is not None and not model.multilabel:  # a class of one row is unknown
            known = encode(np.asarray(fold.y), model.classes) != UNKNOWN
            weights = known * (1.0 if weights is None else weights)
        held = Dataset(None, fold.y, weights)
        truth = model.task.truth_of(held, len(fold.held_out), model.weights.precision)
        loss = truth.mean(losses_of(model, fold.outputs(model, model.decision_function), truth))
        return fold.score(model, self.metric), loss


def _grid(folds: list[Fold]) -> Iterator[float]:
    data = folds[0].features.unexpanded().whole().with_checked_rows()
    assert data.norms is not None
    mass = float(np.dot(data.norms, data.sample_weight)) or 1.0
    last = _LARGEST * max(float(data.sample_weight.sum()) / mass, 1.0)
    for step in range(math.floor(2 * math.log10(_FIRST_REACH / mass)), 200):
        C = float(f"{3 if step % 2 else 1}e{step // 2}")
        yield C
        if C >= last:
            return
