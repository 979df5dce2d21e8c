"""What `bolt train` was asked for, and its report, wherever the training takes place."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import click

from ..outputs import check_output
from .automatic import Automatic
from .inputs import Inputs
from .streaming import Streaming
from .trainer_flags import leaves_trainer, trainer_factory


@dataclass
class Outcome:
    model: Any
    trainer: Any
    read_seconds: float
    train_seconds: float
    rows: int | None = None  # a stream's are in the model's history
    skipped_lines: int = 0
    has_checkpoint: bool = False
    saved: Any = None  # the model, pruned if that was asked for
    flags: list[str] = field(default_factory=list)  # that say where and how it ran
    test: dict[str, Any] | None = None


@dataclass
class TrainingRun:
    """The flags, checked before any row is read."""

    files: tuple[str, ...]
    model_path: str | None
    test: str | None
    validation: str | None
    start: str | None
    prune: int | None
    inputs: Inputs
    streaming: Streaming
    automatic: Automatic
    options: dict[str, Any]  # the trainer's

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> Self:
        names = ("files", "model_path", "test", "validation", "start", "prune")
        return cls(
            **{name: flags.pop(name) for name in names},
            inputs=Inputs.taken_from(flags),
            streaming=Streaming.taken_from(flags),
            automatic=Automatic.taken_from(flags),
            options=flags,
        )

    def __post_init__(self) -> None:
        from ..store import load_model
        from ..trainer.base import recipe_of

        self._check_outputs()
        if self.start is not None and (given := self.automatic.given()):
            raise click.UsageError(f"{given[0]} does not apply to a model that is continued")
        self.model = model = None if self.start is None else load_model(self.start)
        self.make_trainer = trainer_factory(self.options, model, self.validation is not None)
        self.is_exact = recipe_of(self.make_trainer(1)).needs.all_rows
        if self.prune and hasattr(self.make_trainer(1), "hidden"):
            raise click.UsageError("--prune does not apply to MLP")
        self.checkpoint = self.streaming.checkpoint_for(self.model_path, self.is_exact)
        self.resumes_plainly = False
        if (saved := self._given_checkpoint()) is not None:
            self.make_trainer, self.resumes_plainly = (
                trainer_factory(self.options, saved, False),
                True,
            )
        self._inherited = dict(model.training.options) if model else {}
        self._epochs_before = model.training.epochs if model else 0
        if model is not None and (not self.is_exact or model.features):
            self.inputs.suit(model, str(self.start))

    def _check_outputs(self) -> None:
        from ..io.files import paths_of
        from ..model.container import MODEL_FILE

        cache, saved = self.streaming.cache, (self.model_path, self.streaming.checkpoint)
        for path in filter(None, saved):
            check_output(path, MODEL_FILE)
        if cache is not None:
            others = [*saved, *paths_of(list(filter(None, (self.test, self.validation))))]
            if any(
                Path(cache).resolve() == Path(other).resolve() for other in filter(None, others)
            ):
                raise click.UsageError(f"{cache} is named twice, so it cannot be the cache")

    def _given_checkpoint(self) -> Any:
        """Return the run to resume, if no flag names its trainer and Bolt did not choose that.

        An unfinished run that is not to be resumed is an error now, and not after a search.
        """
        from ..trainer.streaming import Position

        if not (self.chooses and self.checkpoint and self.streaming.is_asked_for):
            return None
        saved = self.checkpoint.load(self.options["backend"])
        return None if saved is None or Position.of(saved).recipe.get("chosen") else saved

    @property
    def chooses(self) -> bool:
        """Whether the trainer is left to Bolt."""
        return self.start is self.validation is None and leaves_trainer(self.options)

    def choices(self, data: Any, trainer: Any) -> Any:
        automatic = self.automatic
        if self.prune and automatic.features is None and self.chooses:
            automatic = replace(automatic, features="linear")
        return automatic.choices_with(data, None if self.chooses else trainer, self.options)

    def save(self, outcome: Outcome) -> None:
        outcome.saved = outcome.model.pruned(self.prune) if self.prune else outcome.model
        if self.model_path is not None:
            outcome.saved.save(self.model_path)
            if outcome.has_checkpoint and self.streaming.checkpoint is None:
                self.checkpoint.path.unlink(missing_ok=True)

    def facts(self, outcome: Outcome, as_json: bool) -> dict[str, Any]:
        from bolt_backends.registry import get_backend

        model, summary, solution = outcome.saved, outcome.model.summary, outcome.model.solution
        epochs = max(model.training.epochs - self._epochs_before, 0)
        streamed = model.history[-1].rows if epochs else 0
        briefly = self.chooses and not as_json
        facts = {
            "rows": summary.rows if summary else streamed if outcome.rows is None else outcome.rows,
            "skipped_lines": outcome.skipped_lines if self.inputs.skip_bad_lines else None,
            **(_of_summary(summary, as_json) if summary else {}),
            "columns": model.n_features,
            "classes": None if model.classes is None else len(model.classes),
            "flags": shlex.join(self._flags(outcome, epochs)),
            "backend": get_backend(self.options["backend"]).name,
            **(_of_solution(solution, briefly) if solution else _of_epochs(model, epochs)),
            "held_out": summary and summary.held_out,
            "read_seconds": outcome.read_seconds,
            "train_seconds": outcome.train_seconds,
            "model": self.model_path or (None if as_json else "not saved; name a file with -m"),
            "test": outcome.test,
        }
        if as_json and not solution:
            facts["history"] = [each._asdict() for each in model.history[-epochs:] if epochs]
        return facts

    def _flags(self, outcome: Outcome, epochs: int) -> list[str]:
        """Return the flags that repeat the run."""
        from ..trainer.flags import flags_of

        model, summary = outcome.saved, outcome.model.summary
        own = (
            summary.flags if summary else flags_of(outcome.trainer, model, epochs, self._inherited)
        )
        given = {"from": self.start, "validation": self.validation, "prune": self.prune}
        given["cache"] = self.streaming.cache
        extras = [f"--{name}={value}" for name, value in given.items() if value is not None]
        return [*own, *extras, *self.inputs.flags(), *outcome.flags]


def _of_summary(summary: Any, as_json: bool) -> dict[str, Any]:
    columns = {
        kind: names if as_json else ", ".join(names) for kind, names in summary.columns.items()
    }
    return {"task": summary.task, **columns, "non_linear": summary.non_linear}


def _of_epochs(model: Any, epochs: int) -> dict[str, Any]:
    history = model.history
    first = history[-epochs].loss if 0 < epochs <= len(history) else None
    return {
        "epochs": epochs,
        "progressive_loss": first,
        "training_loss": history[-1].loss if epochs else None,
    }


def _of_solution(solution: Any, briefly: bool) -> dict[str, Any]:
    names = ("solver", "iterations", "objective", "gap", "relative_gap", "converged")
    return {} if briefly else {name: getattr(solution, name) for name in names}
