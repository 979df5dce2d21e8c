"""Features and a trainer as one."""

from typing import Any

from .features.step import Step
from .trainer.algorithm import Algorithm
from .trainer.base import Trainer, as_trainer, recipe_of
from .trainer.running import Recipe


class Pipeline(Trainer):
    """Steps of `bolt.features`, then a trainer. Its model takes raw data, and saves as one file.

    On a stream, each step that needs fitting takes a pass.

    Args:
        parts: The steps, and last any trainer, which may be another pipeline.

    Attributes:
        steps: The steps. Those that are not fitted yet are fitted by `train`.
        trainer: The trainer.

    Examples:
        >>> import bolt
        >>> from bolt.features import HashText, TfIdf
        >>> text = bolt.Pipeline(HashText(), TfIdf(), bolt.LinearSVM())
        >>> model = text.train(["a lovely film", "an awful film"], ["good", "bad"])
        >>> model.predict(["lovely"]).tolist()
        ['good']
    """

    def __init__(self, *parts: Any) -> None:
        if not (
            len(parts) > 1
            and all(isinstance(step, Step) for step in parts[:-1])
            and hasattr(parts[-1], "train")
        ):
            raise TypeError(
                "a Pipeline takes steps and then a trainer, as in Pipeline(HashText(), SGD())"
            )
        self.steps: tuple[Step, ...] = parts[:-1]
        self.trainer = parts[-1]
        as_trainer(self.trainer)

    def __repr__(self) -> str:
        return f"Pipeline({', '.join(map(repr, [*self.steps, self.trainer]))})"

    @property
    def _recipe(self) -> Recipe:
        inner = recipe_of(self.trainer)
        return inner._replace(steps=(*self.steps, *inner.steps))

    def _around(self, algorithm: Algorithm) -> Trainer:
        return Pipeline(*self.steps, self.trainer._around(algorithm))
