"""Damaging bytes and documents, and choosing what a case runs on."""

import copy
import os
from codecs import BOM_UTF8
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import bolt
from bolt.io import text
from bolt.io.svmlight import parser, ranges
from bolt.io.tables import delimited
from bolt.model.losses import LOSSES
from bolt_backends import registry

ODD_BYTES = [
    *(bytes([byte]) for byte in b"\0\t\n\r\x0b \"#',-+.09:;e|_\\{}[]\x80\xff"),
    *(b"\r\n", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"9" * 20, b"nan", b"inf", b"1e999", b"null"),
]
ODD_VALUES = [
    *(None, True, "", "text", [], {}, [0], [[]], [2, 1]),
    *(-1, 0, 1, 2, 3, 64, 2**31 - 1, 2**31, 2**40, 2**63, 10**30, 0.5, -0.5, 1e300, float("nan")),
]
TYPES = [
    "<f2",
    "<f4",
    "<f8",
    ">f8",
    "<i4",
    "<i8",
    "|u1",
    "|b1",
    "<U1",
    "<U0",
    "|S2",
    "<M8[s]",
    "|O",
]
WORDS = [*LOSSES, "linear", "generalized", "SGD", "FTRL", "TfIdf", "vw", "char", "int8", "float64"]


class Refused(Exception):
    """Bolt turned the input down, in the way that it should."""


@contextmanager
def refusals(kind=bolt.DataError):
    try:
        yield
    except kind as error:
        raise Refused(error) from error


@contextmanager
def running_on(name, block_bytes):
    """Use one backend for all loops, parsers too, and blocks so small that inputs span several."""
    with ExitStack() as stack:
        stack.enter_context(patch.object(registry, "_bound", registry.get_backend(name).bind))
        stack.enter_context(patch.dict(os.environ, BOLT_BACKEND=name))
        for module in (text, parser, ranges):
            stack.enter_context(patch.object(module, "BLOCK_BYTES", block_bytes))
        stack.enter_context(patch.object(delimited, "_BYTES_PER_COLUMN", block_bytes // 4))
        yield


def written(name, content):
    Path(name).write_bytes(content)
    return name


def damaged(rng, content, resizes=True):
    """Change a few bytes; if it `resizes`, also insert, delete, repeat and cut."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        i = rng.choice([0, len(content), *rng.choices(range(len(content) + 1), k=18)])
        match rng.randrange(7 if resizes else 2):
            case 0 if i < len(content):
                content[i] ^= 1 << rng.randrange(8)
            case 1:
                odd = rng.choice([*ODD_BYTES, b"\xff" * 4, b"\0" * 8])[: len(content) - i]
                content[i : i + len(odd)] = odd
            case 2 | 3:
                content[i:i] = rng.choice(ODD_BYTES)
            case 4:
                del content[i : i + rng.choice([1, 1, 8])]
            case 5:
                content[i:i] = content[rng.randrange(i + 1) :][: rng.randrange(40)]
            case 6:
                del content[i:]
    return bytes(content)


def as_saved(rng, text):
    """Now and then, add a byte-order mark or change the line breaks."""
    breaks = rng.choice([b"\n", b"\n", b"\r\n", b"\r"])
    return BOM_UTF8 * (rng.random() < 0.2) + text.replace(b"\n", breaks)


def damaged_document(rng, document):
    """Replace, nudge, drop or repeat a few values of a JSON document."""
    document = copy.deepcopy(document)
    for _ in range(rng.choice([1, 1, 1, 2])):
        places = list(_places(document))
        (owner, key), (other, other_key) = rng.choice(places), rng.choice(places)
        match rng.randrange(8):
            case 0:
                del owner[key]
            case 1:
                owner[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(owner, list):
                owner.append(copy.deepcopy(owner[key]))
            case 3 | 4 if type(owner[key]) in (int, float):
                owner[key] = rng.choice([-1, 1, 1, 2]) * owner[key] + rng.choice([-1, 0, 1, 64])
            case 3 | 4 | 5 if isinstance(owner[key], str):
                owner[key] = rng.choice(TYPES if key == "dtype" else WORDS)
            case _:
                owner[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return document


def _places(node):
    """Yield each value's owner and key. Long lists would crowd out the rest, so they give two."""
    keys = list(node) if isinstance(node, dict) else range(len(node) if len(node) < 6 else 2)
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])
