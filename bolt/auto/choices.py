"""What a user may decide, and `bolt.train` otherwise does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..options import require_choice, require_number
from .roles import ROLES
from .routes import map_of


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What `bolt.train` takes beside the data. Whatever is left out, it chooses.

    Attributes:
        task: "classes" or "regression".
        number: Columns to take as numbers; and likewise `category`, `text` and `ignore`.
        crosses: Pairs of categories, or of Vowpal Wabbit's namespaces, to multiply.
        group: A column whose equal cells stay on one side of a split. It is not learned from.
        time: A column of numbers or ISO dates. The latest rows are held out. Nor is this.
        features: "linear"; a route such as "rbf" or "poly:degree=3"; or a map of `bolt.features`.
            By default a table, or a narrow matrix, takes "rbf", "bins" or an `MLP` if that is
            clearly better.
        trainer: One to use as it is.
        standardize: Whether to scale the columns of a matrix. The model still takes them unscaled.
        calibrate: Whether to calibrate. By default a chosen trainer is, unless its loss is log.
        threshold_for: A metric for `choose_threshold`. Several labels have "f1" by default.
        abstain: An accuracy for `choose_abstention`.
        seed: Decides the split, the folds and the trainer's order.
        class_weight: For a chosen trainer, as is `backend`.
    """

    task: str | None = None
    number: Sequence[str] = ()
    category: Sequence[str] = ()
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    crosses: Sequence[tuple[str, str]] = ()
    group: str | None = None
    time: str | None = None
    features: Any = None
    trainer: Any = None
    standardize: bool | None = None
    calibrate: bool | None = None
    threshold_for: str | None = None
    abstain: float | None = None
    seed: int = 0
    class_weight: Any = None
    backend: str = "auto"

    def __post_init__(self) -> None:
        require_choice("task", self.task, (None, "classes", "regression"))
        if self.features is not None:
            map_of(self.features, self.seed)
        if self.abstain is not None:
            require_number("abstain", self.abstain, positive=True, most=1)
        if self.trainer is not None and self.class_weight is not None:
            raise ValueError("give class_weight to the trainer that you pass")
        for role in ROLES:
            names = getattr(self, role)
            object.__setattr__(self, role, [names] if isinstance(names, str) else list(names))
