"""What users can ask of an exact trainer, beside `train`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..data.source import Expected, Progress, Source, as_source
from ..data.table import ColumnOrder
from ..model import Model
from ..model.state import become
from .base import Trainer
from .exact_fit import ExactFit, warn_unless_converged
from .goal import ExactAlgorithm
from .job import Job


class ExactTrainer(ExactAlgorithm, Trainer):
    """Minimises R(w) + C·Σ loss, until the duality gap is within `tol`.

    The model's `solution` tells how it went. Sample weight k is the same as k copies of a row.

    Examples:
        >>> import bolt
        >>> path = bolt.Ridge().path([[0.0], [2.0]], [0.0, 2.0], Cs=[0.5, 50])
        >>> [round(float(model.w[0]), 2) for model in path]
        [0.5, 0.99]
    """

    def path(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, Cs: Iterable[float]
    ) -> Iterator[Model]:
        """Yield a model for each C, each solved from the last. Ascending order is the fastest."""
        job = Job(column_order=ColumnOrder())
        source = as_source(X, y, sample_weight).read_as(Expected(column_order=job.column_order))
        fit, model = ExactFit(self, source.whole(), self._request(job)), None
        for C in Cs:
            model = job.equip(fit.solve(replace(self, C=C), model), source)
            fit.warn(model)
            yield model

    def _path(self, source: Source, job: Job) -> Callable[[float, Progress], Model]:
        """A search passes through values of C that leave a constant the better, so none warns."""
        fit, latest = ExactFit(self, source.whole(), self._request(job), job.threads), None

        def train_at(C: float, progress: Progress) -> Model:
            nonlocal latest
            latest = fit.solve(replace(self, C=C), latest, progress)
            warn_unless_converged(latest, self.max_iter)
            return latest

        return train_at

    def _fit(self, source: Source, job: Job) -> Model:
        if job.remote is not None:
            solved = job.remote.solve(self, source, job)
        else:
            fit = ExactFit(self, source.whole(), self._request(job), job.threads)
            solved = fit.solve(self, job.model, job.hooks.progress)
            fit.warn(solved)
        job.equip(solved, source)
        if job.model is None:
            return solved
        solved.layout = job.model.layout
        become(job.model, solved)
        return job.model
