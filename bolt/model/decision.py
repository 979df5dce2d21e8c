"""What turns a model's scores into probabilities and answers, beyond its loss."""

from dataclasses import dataclass

import numpy as np

from bolt_backends.datatypes import Array


@dataclass(frozen=True)
class Decision:
    """Set by `bolt.calibrate`, `bolt.choose_threshold` and `bolt.choose_abstention`.

    Attributes:
        scale: If not None, probabilities are the sigmoid or the softmax of scale·score + offset.
        offset: See `scale`.
        threshold: The score above which the second of two classes, or any of several labels, is
            predicted.
        confidence: The probability below which the model abstains.
    """

    scale: float | None = None
    offset: float = 0.0
    threshold: float = 0.0
    confidence: float = 0.0


def sigmoid(scores: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return 1.0 / (1.0 + np.exp(-scores))


def softmax(scores: Array) -> Array:
    with np.errstate(under="ignore"):
        chances: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances
