"""What `bolt.train` would choose, chosen from a sample of all the parts."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

from bolt_backends.datatypes import Array

from ..auto.choices import Choices
from ..auto.plan import MOST_SEARCHED
from ..auto.roles import ROLES
from ..auto.session import Session
from ..errors import FitWarning
from ..features import Step
from .parts import Parts

NEED_HELD_ROWS = ("group", "time", "calibrate", "threshold_for", "abstain")


class Recipe(NamedTuple):
    steps: tuple[Step, ...]
    trainer: Any
    scales: Array | None = None  # of a matrix's columns
    chosen: Choices | None = None


def require_possible(given: Choices) -> None:
    for name in NEED_HELD_ROWS:
        if getattr(given, name):
            raise ValueError(
                f"{name} needs held-out rows, and a cluster holds none out; "
                "train without it, and then decide on rows of your own"
            )


def features_chosen(given: Choices) -> list[str]:
    """Return the choices that were made about the task and the features."""
    return [
        name
        for name in ("task", *ROLES, "crosses", "standardize", "features")
        if getattr(given, name)
    ]


def choose(parts: Parts, given: Choices) -> Recipe:
    """Run the choices on one machine. The best C changes little with the number of rows.

    The model is linear unless a map is asked for, since the search might choose an `MLP`.
    """
    sample = parts.sample(parts.affordable(MOST_SEARCHED), given.seed, every_class=True)
    session = Session(sample, replace(given, features=given.features or "linear"))
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        session.settle()
    chosen = replace(session.plan.chosen, calibrate=None, threshold_for=None)
    return Recipe(tuple(session.plan.steps), chosen.trainer, session.plan.scales, chosen)
