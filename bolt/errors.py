"""What Bolt raises, and warns of."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class DataError(ValueError):
    """Rows, labels or weights that cannot be used. The message names the row or the line.

    Examples:
        >>> import bolt
        >>> bolt.SGD().train([[1.0], [2.0]], [0, 1], [0, 0])
        Traceback (most recent call last):
        bolt.errors.DataError: every row has weight 0
    """


class ModelFileError(ValueError):
    """A file that is not a whole Bolt model.

    Examples:
        >>> import bolt, pathlib
        >>> _ = pathlib.Path("notes.txt").write_text("no model")
        >>> bolt.load_model("notes.txt")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        bolt.errors.ModelFileError: ...
    """


class DataWarning(UserWarning):
    """Data that was read, but not all of it, or not the latest.

    Examples:
        >>> import bolt, pathlib, warnings
        >>> _ = pathlib.Path("rows.svm").write_text("1 1:2\\n1 1:two")
        >>> with warnings.catch_warnings(action="ignore", category=bolt.DataWarning):
        ...     bolt.load("rows.svm", skip_bad_lines=True).skipped_lines
        1
    """


class FitWarning(UserWarning):
    """A model that trained, but should not be trusted.

    Examples:
        >>> import bolt, warnings
        >>> hasty = bolt.LogisticRegression(tol=1e-12, max_iter=1)
        >>> with warnings.catch_warnings(action="ignore", category=bolt.FitWarning):
        ...     hasty.train([[1.0], [2.0], [4.0]], [0, 1, 0]).solution.converged
        False
    """


@contextmanager
def rows_counted_from(first: int) -> Iterator[None]:
    """Make an error that names a row of one batch name it among all the rows."""
    try:
        yield
    except DataError as error:
        error.args = (re.sub(r"(?<=^row )\d+", lambda row: str(first + int(row[0])), str(error)),)
        raise


def warn(message: str, kind: type[Warning]) -> None:
    """Give a warning that points at the user's own call, however deep within Bolt it arises."""
    frame, depth = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("bolt."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, kind, stacklevel=depth)
