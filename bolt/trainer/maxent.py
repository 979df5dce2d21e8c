"""Multinomial logistic regression. Its loss is in `bolt_backends.loops.class_losses`."""

from dataclasses import field

from ..options import configurable
from .sgd import SGD


@configurable()
class MaxentSGD(SGD):
    """Minimises the mean of -ln softmax(w·x + b)[y], plus `reg`·R(w), by `SGD`.

    Examples:
        >>> import bolt
        >>> model = bolt.MaxentSGD().train([[1, 0], [0, 1], [-1, -1]], ["a", "b", "c"])
        >>> model.predict([[0, 2]]).tolist()
        ['b']
    """

    loss: str = field(default="softmax", init=False, repr=False)
    epsilon: float = field(default=0.0, init=False, repr=False)
