"""The flags for raw data, and for what `bolt train` would otherwise choose."""

from dataclasses import dataclass
from typing import Any

import click

from ..names import ROUTES
from .common import options
from .inputs import FlagGroup


def _role(name: str, help_text: str) -> Any:
    return click.option(f"--{name}", multiple=True, metavar="COLUMN,...", help=help_text)


feature_options = options(
    click.option("--task", type=click.Choice(["classes", "regression"]), help="What labels are."),
    _role("number", "Take these columns as numbers."),
    _role("category", "Take these as categories."),
    _role("text", "Take these as text."),
    _role("ignore", "Do not learn from these."),
    click.option(
        "--cross", multiple=True, metavar="A,B", help="Multiply two categories or namespaces."
    ),
    click.option("--group", metavar="COLUMN", help="Keep its equal cells on one side of a split."),
    click.option(
        "--features",
        metavar="ROUTE[:KEY=VALUE,...]",
        help=f"linear, or a non-linear map: {', '.join(ROUTES)}. As in poly:degree=3.",
    ),
)
time_option = click.option("--time", metavar="COLUMN", help="Score only on rows later by this.")
automatic_options = options(
    feature_options,
    time_option,
    click.option("--standardize/--no-standardize", default=None, help="Scale svmlight's columns."),
    click.option(
        "--calibrate/--no-calibrate", default=None, help="Fit probabilities on held-out rows."
    ),
    click.option("--threshold-for", metavar="METRIC", help="f1, accuracy or balanced_accuracy."),
    click.option(
        "--abstain", type=float, metavar="ACCURACY", help="Answer only where this accurate."
    ),
)


@dataclass
class Automatic(FlagGroup):
    task: str | None = None
    number: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    cross: tuple[str, ...] = ()
    group: str | None = None
    features: str | None = None
    time: str | None = None
    standardize: bool | None = None
    calibrate: bool | None = None
    threshold_for: str | None = None
    abstain: float | None = None

    def given(self) -> list[str]:
        return [
            f"--{name.replace('_', '-')}"
            for name, value in vars(self).items()
            if value not in (None, ())
        ]

    def choices(self, data: Any, **more: Any) -> Any:
        from ..auto.choices import Choices
        from ..auto.roles import ROLES

        known = getattr(getattr(data, "raw", None), "columns", ())
        settings: Any = vars(self) | {
            role: column_list(getattr(self, role), known) for role in ROLES
        }
        crosses: Any = [tuple(pair.split(",")) for pair in settings.pop("cross")]
        return Choices(**settings, crosses=crosses, **more)

    def choices_with(self, data: Any, trainer: Any, flags: dict[str, Any]) -> Any:
        """Add a trainer, or None to have one chosen, and the trainer's flags that apply to any."""
        class_weight = flags["class_weight"] if trainer is None else None
        shared = {"seed": flags["seed"] or 0, "backend": flags["backend"]}
        return self.choices(data, trainer=trainer, class_weight=class_weight, **shared)


def column_list(texts: tuple[str, ...], known: Any) -> list[str]:
    """Split lists of names at their commas, unless a column has the whole name."""
    names = known if isinstance(known, dict) else {}
    return [
        name.strip() for text in texts for name in ([text] if text in names else text.split(","))
    ]
