"""Reading more files in the way that a model's own were read."""

from collections.abc import Sequence
from typing import Any

from ..errors import DataError
from .formats import OWN_LABELS, format_of
from .streams import stream

Layout = dict[str, Any]


def layout_of(model: Any) -> Layout | None:
    """Return how a model's raw rows are read, or None if it takes a matrix."""
    if not model.takes_raw:
        return None
    return model.layout or {"format": "fasttext", "label": None, "weight": None, "text": None}


def stream_like(layout: Layout | None, files: Sequence[str], labelled: bool, **options: Any) -> Any:
    """Return `stream(files, **options)`, with what the options leave open taken from a layout."""
    if layout is not None:
        format = options.get("format") or format_of(files[0], layout["format"])
        if format == "svmlight":
            raise DataError(f"the model takes raw rows, and {files[0]} is svmlight")
        label = None if format in OWN_LABELS else options.get("label") or layout["label"]
        options |= {"format": format, "label": label}
    source: Any = stream(files[0] if len(files) == 1 else files, **options)
    if source.layout is not None:
        source.needs_labels = labelled
        source.layout["text"] = layout and layout["text"]
    return source
