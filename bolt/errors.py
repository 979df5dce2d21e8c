"""What Bolt raises, and warns of."""


class DataError(ValueError):
    """Rows, labels or weights that cannot be used. The message names the row or the line."""


class ModelFileError(ValueError):
    """A file that is not a whole Bolt model."""


class DataWarning(UserWarning):
    """Data that was read, but not all of it, or not the latest."""


class FitWarning(UserWarning):
    """A model that trained, but should not be trusted."""
