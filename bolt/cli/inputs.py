"""The flags that say how to read files, and reading by them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import click

from .common import label_weights_option, options, progress_bar

skip_option = click.option(
    "--skip-bad-lines", is_flag=True, help="Pass over lines that cannot be read, and count them."
)
format_option = click.option(
    "--format",
    metavar="NAME",
    help="svmlight, csv (any delimiter), jsonl, parquet, fasttext or vw.  [default: as it looks]",
)
label_option = click.option("--label", metavar="COLUMN", help="The column to learn.")
weight_option = click.option("--weight", metavar="COLUMN", help="A column of sample weights.")
reading_options = options(
    label_option,
    weight_option,
    format_option,
    click.option(
        "--multilabel", is_flag=True, help="Rows have any number of labels, even if none has two."
    ),
    click.option("--float64", is_flag=True, help="Keep values and weights in double precision."),
    label_weights_option,
    skip_option,
)


class FlagGroup:
    """A dataclass whose fields are flags."""

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        return cls(**{name: flags.pop(name) for name in names if name in flags})


@dataclass
class Inputs(FlagGroup):
    float64: bool = False
    multilabel: bool = False
    label_weights: bool = False
    skip_bad_lines: bool = False
    label: str | None = None
    weight: str | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        switches = [name for name, value in vars(self).items() if value is True]
        self._given = [f"--{name.replace('_', '-')}" for name in switches]
        if self.format:
            self._given.append(f"--format={self.format}")
        self.layout: dict[str, Any] | None = None  # a model's, or the training rows'
        self._columns: Sequence[str] | None = None  # that a model reads

    def flags(self) -> list[str]:
        return self._given

    def suit(self, model: Any, name: str) -> None:
        """Read rows as a model's own were read."""
        from ..io.opening import layout_of
        from ..model.scoring import expected_by

        if self.float64 and model.weights.precision != "float64":
            raise click.UsageError(f"--float64 cannot change {name}, which is in float32")
        if self.multilabel and not model.multilabel:
            raise click.UsageError(
                f"--multilabel cannot change {name}, which takes one label a row"
            )
        self.layout, self._columns = layout_of(model), expected_by(model).columns
        self.float64 = model.weights.precision == "float64"
        self.multilabel = model.multilabel

    def reading(self) -> dict[str, Any]:
        """Return the options for `bolt.stream`."""
        names = ("multilabel", "label_weights", "skip_bad_lines", "label", "weight", "format")
        dtype = "float64" if self.float64 else None
        return {name: getattr(self, name) for name in names} | {"dtype": dtype}

    def stream(self, files: Sequence[str], labelled: bool = True, **more: Any) -> Any:
        from ..data.source import Expected
        from ..io.opening import stream_like

        if "-" in files and sys.stdin is None:
            raise click.UsageError("standard input is closed; name a file")
        source = stream_like(self.layout, files, labelled, **self.reading() | more)
        return source if self._columns is None else source.read_as(Expected(columns=self._columns))

    def loaded(self, files: Sequence[str], budget: float, **more: Any) -> Any:
        """Return the rows in memory if they take at most so many bytes, and otherwise a stream."""
        source = self.stream(files, **more)
        with progress_bar(f"reading {source.name}", "B") as progress:
            found = source.reporting_to(progress).loaded(budget)
        return found if found.holds_all_rows else source
