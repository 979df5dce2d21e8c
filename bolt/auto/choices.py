"""What a user may decide, and `bolt.train` otherwise does."""

from collections.abc import Sequence
from typing import Any

from ..data.task import CLASSIFICATION, REGRESSION
from ..names import FEATURE_TYPES, THRESHOLD_METRICS, TRAINERS
from ..options import (
    SWITCH,
    Choice,
    Count,
    Number,
    check_options,
    configurable,
    option,
    require_choice,
)
from ..trainer.base import as_trainer


@configurable(kw_only=True)
class Choices:
    """What `bolt.train` takes beside the data. Whatever is left out, it chooses.

    Examples:
        >>> import bolt
        >>> rows = {"zip": [10115, 80331] * 15, "sold": ["yes", "no"] * 15}
        >>> bolt.train(rows, "sold", category="zip", verbose=False).summary.columns
        {'category': ['zip']}
    """

    task: str | None = option(
        None,
        'The task; "classes" is classification too.',
        Choice(CLASSIFICATION, "classes", REGRESSION),
    )
    number: Sequence[str] = option((), "Columns to take as numbers.")
    category: Sequence[str] = option((), "Columns to take as categories, one-hot encoded.")
    text: Sequence[str] = option((), "Columns to take as text.")
    ignore: Sequence[str] = option((), "Columns not to learn from.")
    crosses: Sequence[tuple[str, str]] = option(
        (), "Pairs of categories, or of Vowpal Wabbit's namespaces, to multiply."
    )
    group: str | None = option(
        None, "A column whose equal values stay on one side of a split. It is not learned from."
    )
    time: str | None = option(
        None,
        "A column of numbers or ISO dates. The latest rows are held out, and it is not a feature.",
    )
    features: Any = option(
        None,
        '"linear"; a non-linear feature map by name, such as "rbf" or "poly:degree=3"; or a map of '
        '`bolt.features`. By default a table, or a narrow matrix, takes "rbf", "bins" or an `MLP` '
        "if that is clearly better.",
    )
    trainer: Any = option(
        None, 'A trainer to use as it is, or the name that `-c` takes, such as "sgd".'
    )
    standardize: bool | None = option(
        None,
        "Whether to scale the columns of a matrix. The model still takes them unscaled.",
        SWITCH,
    )
    calibrate: bool | None = option(
        None,
        "Whether to calibrate probabilities on held-out rows. By default a chosen trainer's are, "
        "unless its loss is log.",
        SWITCH,
    )
    threshold_for: str | None = option(
        None,
        'The metric to choose the decision threshold for. Several labels have "f1" by default.',
        Choice(*THRESHOLD_METRICS),
    )
    abstain: float | None = option(
        None, "Answer only where predictions have this accuracy.", Number(True, 1)
    )
    seed: int = option(0, "Decides the split, the folds and the trainer's order.", Count(0))
    class_weight: Any = option(None, "For a trainer that is chosen or named.")
    backend: str = option("auto", "For a trainer that is chosen or named.")

    def __post_init__(self) -> None:
        check_options(self)
        if self.features is not None:
            from .feature_maps import map_of  # a plain trainer starts sooner without

            map_of(self.features, self.seed)
        if isinstance(self.trainer, str):
            require_choice("trainer", self.trainer, TRAINERS)
        elif self.trainer is not None:
            as_trainer(self.trainer)
            if self.class_weight is not None:
                raise ValueError("give class_weight to the trainer that you pass")
        for name in FEATURE_TYPES:
            columns = getattr(self, name)
            object.__setattr__(self, name, [columns] if isinstance(columns, str) else list(columns))

    @property
    def trainer_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("seed", "backend", "class_weight")}

    @property
    def decides(self) -> bool:
        """Whether something is to be set by held-out rows."""
        return bool(self.calibrate or self.threshold_for or self.abstain)

    def about_features(self) -> list[str]:
        """Return the names of the choices that were made about the features."""
        names = (*FEATURE_TYPES, "crosses", "standardize", "features")
        return [name for name in names if getattr(self, name)]
