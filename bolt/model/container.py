"""A JSON document with arrays in it, as one versioned and checksummed file.

magic | version | JSON's length | JSON | arrays | SHA-256 of all before it
"""

import hashlib
import json
import math
import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..errors import ModelFileError
from ..memory import memory_limit
from ..outputs import FileKind, replacing

MAGIC = b"\x89BOLT\r\n\x1a"
VERSION = 1
MODEL_FILE = FileKind.starting_with(MAGIC, "a model")
_PREFIX = struct.Struct("<8sIQ")
_DIGEST_BYTES = hashlib.sha256().digest_size
_ALIGNMENT = 64
_PLAIN_TYPE = re.compile(r"[<|][biufSUMm]\d{1,9}(\[\w+\])?", re.ASCII)  # never objects
MAX_ELEMENTS = 1 << 36  # in one array
_SPARSE_BELOW = 0.45  # the share of non-zeros; each takes about twice its size


def write_document(path: str | os.PathLike[str], document: dict[str, Any]) -> None:
    body: list[Any] = []
    offset = 0

    def describe(value: Any) -> Any:
        nonlocal offset
        if isinstance(value, np.generic):
            return value.item()
        if value.dtype.kind == "f" and value.size > _ALIGNMENT:
            nonzero = value.ravel() != 0
            if np.count_nonzero(nonzero) < _SPARSE_BELOW * value.size:
                places = np.flatnonzero(nonzero).astype(np.min_scalar_type(value.size))
                return {"$sparse": value.shape, "places": places, "values": value.ravel()[places]}
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        padding = bytes(-array.nbytes % _ALIGNMENT)
        body.extend([array.ravel().view(np.uint8).data, padding])
        start, offset = offset, offset + array.nbytes + len(padding)
        return {"$array": array.shape, "dtype": array.dtype.str, "offset": start}

    try:
        text = json.dumps(document, default=describe, allow_nan=False).encode()
    except ValueError as error:
        raise ValueError(f"{path} was not saved, as the model is not sound: {error}") from None
    text += b" " * (-(_PREFIX.size + len(text)) % _ALIGNMENT)
    digest = hashlib.sha256()
    with replacing(path, MODEL_FILE) as file:
        for part in (_PREFIX.pack(MAGIC, VERSION, len(text)), text, *body):
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def read_document(path: str | os.PathLike[str]) -> Any:
    with Path(path).open("rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix.startswith(MAGIC):
            is_liblinear = prefix.startswith(b"solver_type")
            hint = "; `bolt convert` reads LIBLINEAR's" if is_liblinear else ""
            raise ModelFileError(f"{path} is not a Bolt model{hint}")
        rest = memoryview(file.read())
    content, digest = rest[:-_DIGEST_BYTES], hashlib.sha256(prefix)
    digest.update(content)
    if digest.digest() != rest[-_DIGEST_BYTES:]:
        raise ModelFileError(f"{path} is truncated or altered: its checksum does not match")
    _, version, length = _PREFIX.unpack(prefix)
    if version != VERSION:
        raise ModelFileError(
            f"{path} is in format {version}, and this Bolt reads format {VERSION}; upgrade Bolt"
        )
    with describing(path):
        if length > len(content):
            raise ValueError("its document is longer than the file")
        revive = _Arrays(path, content[length:]).revive
        return json.loads(
            bytes(content[:length]), object_hook=revive, parse_float=_finite, parse_constant=_finite
        )


@contextmanager
def describing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Blame the file for whatever goes wrong in following its description."""
    try:
        yield
    except ModelFileError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFileError(f"{path} does not describe a valid model: {error!r}") from None


def _finite(numeral: str) -> float:
    if not math.isfinite(number := float(numeral)):
        raise ValueError(f"{numeral[:40]} is not a finite number")
    return number


class _Arrays:
    """Makes a document's arrays. A small file can declare large ones, so their sizes are summed."""

    def __init__(self, path: str | os.PathLike[str], body: memoryview) -> None:
        self._path, self._body, self._stored, self._declared = path, body, 0, 0

    def revive(self, entry: dict[str, Any]) -> dict[str, Any] | Array:
        if "$array" in entry:
            return self._plain(entry["$array"], entry["dtype"], entry["offset"])
        if "$sparse" in entry:
            return self._sparse(entry["$sparse"], entry["places"], entry["values"])
        return entry

    def _plain(self, shape: list[int], code: str, offset: int) -> Array:
        if not _PLAIN_TYPE.fullmatch(code):
            raise TypeError(f"arrays of {code[:40]!r} are not allowed")
        array = np.frombuffer(self._body, code, _size_of(shape), offset).reshape(shape)
        self._stored += array.nbytes
        if self._stored > len(self._body) or offset % _ALIGNMENT:
            raise ValueError("its arrays overlap")
        if array.dtype.kind == "U" and (array.ravel().view("<u4") > sys.maxunicode).any():
            raise ValueError("an array has text that is not Unicode")
        return array

    def _sparse(self, shape: list[int], places: Array, values: Array) -> Array:
        alike = places.shape == values.shape == (len(places),)
        if not (alike and places.dtype.kind == "u" and values.dtype.kind == "f"):
            raise TypeError("a sparse array needs as many places as real values")
        self._declared += _size_of(shape) * values.itemsize
        if self._declared > memory_limit() / 2:
            raise ModelFileError(
                f"{self._path} declares {self._declared / 1e9:,.1f} GB of arrays, and loading "
                f"takes twice that; the limit on memory is {memory_limit() / 1e9:,.1f} GB"
            )
        array = np.zeros(shape, values.dtype)
        array.ravel()[places] = values
        return array


def _size_of(shape: list[int]) -> int:
    if not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError("an array's shape is not a list of counts")
    if len(shape) > 32 or math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise ValueError(f"an array is past the limit of {MAX_ELEMENTS:,} elements")
    return math.prod(shape)
