"""A JSON document with arrays in it, as one versioned and checksummed file.

magic | version | JSON's length | JSON | arrays | SHA-256 of all before it
"""

import hashlib
import json
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..errors import ModelFileError
from ..io.atomic import replacing

MAGIC = b"\x89BOLT\r\n\x1a"
VERSION = 1
_PREFIX = struct.Struct("<8sIQ")
_DIGEST_BYTES = hashlib.sha256().digest_size
_ALIGNMENT = 64
_PLAIN_KINDS = "biufSUMm"  # never objects
_LARGEST_SPARSE = 1 << 36  # elements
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

    text = json.dumps(document, default=describe, allow_nan=False).encode()
    text += b" " * (-(_PREFIX.size + len(text)) % _ALIGNMENT)
    digest = hashlib.sha256()
    with replacing(path) as file:
        for part in (_PREFIX.pack(MAGIC, VERSION, len(text)), text, *body):
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def read_document(path: str | os.PathLike[str]) -> Any:
    with Path(path).open("rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix.startswith(MAGIC):
            hint = "; `bolt convert` reads LIBLINEAR's" * prefix.startswith(b"solver_type")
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
        return json.loads(bytes(content[:length]), object_hook=partial(_revive, content[length:]))


@contextmanager
def describing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Blame the file for whatever goes wrong in following its description."""
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFileError(f"{path} does not describe a valid model: {error!r}") from None


def _revive(body: memoryview, entry: dict[str, Any]) -> dict[str, Any] | Array:
    if "$array" in entry:
        dtype, shape = np.dtype(entry["dtype"]), entry["$array"]
        if dtype.kind not in _PLAIN_KINDS:
            raise TypeError(f"arrays of {dtype} are not allowed")
        return np.frombuffer(body, dtype, math.prod(shape), entry["offset"]).reshape(shape)
    if "$sparse" in entry:
        if math.prod(entry["$sparse"]) > _LARGEST_SPARSE:
            raise ValueError(f"an array of shape {entry['$sparse']} is past the limit")
        array = np.zeros(entry["$sparse"], entry["values"].dtype)
        array.ravel()[entry["places"]] = entry["values"]
        return array
    return entry
