"""Files to rows, and rows to files. Each format has a folder."""

from .opening import load, read_batches, stream
from .streams import Stream
from .svmlight.writer import save_svmlight

__all__ = ["Stream", "load", "read_batches", "save_svmlight", "stream"]
