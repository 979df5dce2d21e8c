"""Files to rows, and rows to files."""

from .loading import load, read_batches
from .streams import Stream, stream
from .svmlight_writer import save_svmlight

__all__ = ["Stream", "load", "read_batches", "save_svmlight", "stream"]
