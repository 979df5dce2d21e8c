"""Steps that turn raw data into rows. Each is immutable: `fit` returns a fitted copy."""

from .bag_of_words import BagOfWords
from .columns import Columns
from .hash_features import HashFeatures
from .hash_text import HashText
from .standardize import Standardize
from .step import Step
from .tf_idf import TfIdf

__all__ = ["BagOfWords", "Columns", "HashFeatures", "HashText", "Standardize", "Step", "TfIdf"]
