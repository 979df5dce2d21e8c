"""Steps that turn raw data into rows, or rows into richer ones. `fit` returns a fitted copy."""

from .augment import Augment
from .columns import Columns
from .hash_features import HashFeatures
from .kernels import AdditiveChi2, RandomFourier, RandomNet, TensorSketch
from .nystroem import Nystroem
from .partitions import Bins, Forest
from .scaling import Rescale, Standardize, Winsorize
from .step import Step
from .text import BagOfWords, HashText
from .tf_idf import TfIdf

__all__ = [
    "AdditiveChi2",
    "Augment",
    "BagOfWords",
    "Bins",
    "Columns",
    "Forest",
    "HashFeatures",
    "HashText",
    "Nystroem",
    "RandomFourier",
    "RandomNet",
    "Rescale",
    "Standardize",
    "Step",
    "TensorSketch",
    "TfIdf",
    "Winsorize",
]
