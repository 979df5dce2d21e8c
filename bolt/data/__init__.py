"""What models learn from, and the checks that it passes on the way in."""

from .dataset import Dataset, as_dataset
from .multilabel import LabelLists

__all__ = ["Dataset", "LabelLists", "as_dataset"]
