"""What Bolt raises, and warns of."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class DataError(ValueError):
    """Rows, labels or weights that cannot be used. The message names the row or the line."""


class ModelFileError(ValueError):
    """A file that is not a whole Bolt model."""


class DataWarning(UserWarning):
    """Data that was read, but not all of it, or not the latest."""


class FitWarning(UserWarning):
    """A model that trained, but should not be trusted."""


@contextmanager
def rows_counted_from(first: int) -> Iterator[None]:
    """Make an error that names a row of one batch name it among all the rows."""
    try:
        yield
    except DataError as error:
        error.args = (re.sub(r"(?<=^row )\d+", lambda row: str(first + int(row[0])), str(error)),)
        raise
