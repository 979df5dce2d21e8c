"""The points of a report's curves."""

import numpy as np

from bolt_backends.datatypes import Array

from ..metrics.scores import sweep

_POINTS, _BINS = 200, 10


def precision_recall_curve(scores: Array, truth: Array) -> list[list[float]]:
    """Return pairs of a recall and its precision."""
    _, hits, misses = sweep(scores, truth, np.ones(len(scores)))
    places = np.unique(hits.searchsorted(np.linspace(0, hits[-1], _POINTS)).clip(1))
    return np.array([hits[places] / hits[-1], hits[places] / (hits + misses)[places]]).T.tolist()  # type: ignore[no-any-return]


def calibration_curve(chances: Array, truth: Array) -> list[list[float]]:
    """Return each filled tenth's mean probability, share of truth, and count."""
    bins = np.minimum((chances * _BINS).astype(int), _BINS - 1)
    sums = np.array([np.bincount(bins, each, _BINS) for each in (chances, truth, None)], float).T
    return [[said / count, true / count, count] for said, true, count in sums.tolist() if count]
