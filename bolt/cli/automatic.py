"""The flags for raw data, and for what `bolt train` would otherwise choose."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from ..names import FEATURE_MAPS, FEATURE_TYPES
from .common import described, flag_for
from .inputs import FlagGroup
from .trainer_flags import trainer_flags

_COLUMNS = {"multiple": True, "metavar": "COLUMN,..."}
_SETTINGS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(FEATURE_TYPES, _COLUMNS),
    **dict.fromkeys(("group", "time"), {"metavar": "COLUMN"}),  # noqa: RUF024 (it is never changed)
    "cross": {"multiple": True, "metavar": "A,B"},
    "features": {"metavar": "MAP[:KEY=VALUE,...]"},
    "abstain": {"metavar": "ACCURACY"},
}
FEATURE_CHOICES = ("task", *FEATURE_TYPES, "cross", "group", "features")
ALL_CHOICES = (*FEATURE_CHOICES, "time", "standardize", "calibrate", "threshold_for", "abstain")


def flags_with(choices: tuple[str, ...]) -> Callable[[], list[click.Parameter]]:
    """Return what makes the flags of some of `bolt.train`'s choices, and then the trainers'."""

    def flags() -> list[click.Parameter]:
        from ..auto.choices import Choices
        from ..options import options_of

        options = {each.name: each for each in options_of(Choices)}
        options["cross"] = options["crosses"]._replace(name="cross")
        helps = {name: described(each) for name, each in options.items()}
        helps["features"] = f"linear, or a map: {', '.join(FEATURE_MAPS)}. As in poly:degree=3."
        own = [flag_for(options[name], helps[name], **_SETTINGS.get(name, {})) for name in choices]
        return [*own, *trainer_flags()]

    return flags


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

        known = ()
        if data and data.layout and any("," in "".join(getattr(self, k)) for k in FEATURE_TYPES):
            data.make_restartable()
            known = next((chunk.raw.columns for chunk in data), ())
        settings: Any = vars(self) | {
            kind: column_list(getattr(self, kind), known) for kind in FEATURE_TYPES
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
