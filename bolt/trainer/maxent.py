"""Multinomial logistic regression. Its loss is in `bolt_backends.loops.class_losses`."""

from dataclasses import dataclass, field

from .sgd import SGD


@dataclass(frozen=True)
class MaxentSGD(SGD):
    """Minimises the mean of -ln softmax(w·x + b)[y], plus `reg`·R(w), by `SGD`.

    It has all of `SGD`'s options but `loss` and `epsilon`.
    """

    loss: str = field(default="softmax", init=False, repr=False)
    epsilon: float = field(default=0.0, init=False, repr=False)

    def check_loss(self) -> None:
        """There is no choice to check."""
