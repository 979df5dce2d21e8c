"""What turns a model's scores into probabilities and answers, beyond its loss."""

from dataclasses import dataclass

import numpy as np

from bolt_backends.datatypes import Array

FEW_CLASSES = 32  # beyond this, NumPy's vectorised search repays its cost for each row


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
    # NumPy's reductions along short rows cost more for each row than the exponentials do.
    by_class = scores.T.copy() if scores.shape[1] <= FEW_CLASSES else scores.T
    with np.errstate(under="ignore"):
        chances: Array = np.exp(scores - by_class.max(axis=0)[:, None])
    chances /= np.einsum("ik->i", chances)[:, None]
    return chances
