"""Files to rows, and rows to files."""

from .svmlight_reader import load, read_batches
from .svmlight_writer import save_svmlight

__all__ = ["load", "read_batches", "save_svmlight"]
