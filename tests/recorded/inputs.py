"""Seeded rows, rounded so that they and their files are the same on any machine."""

import os
from pathlib import Path

import numpy as np
from helpers import problem

MODIFIED_NS = 1_700_000_000 * 10**9  # a checkpoint knows its files by their size and time


def rows(count=300, classes=2, seed=0):
    X, y = problem(count, seed=seed, classes=classes)
    return X.round(3), y.round(3)


def documents(count=300):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=count)
    words = np.hstack(
        [
            rng.integers(40, size=(count, 5)),
            40 + 10 * y[:, None] + rng.integers(12, size=(count, 3)),
        ]
    )
    return [" ".join(f"w{word}" for word in row) for row in words], y


def svmlight_file(classes=2):
    """Write rows that are sorted by label, and fill several small chunks."""
    X, y = rows(2000, classes)
    order = np.argsort(y, kind="stable")
    lines = (
        " ".join([f"{y[i]:g}", *(f"{j}:{X[i, j]:g}" for j in np.flatnonzero(X[i]))]) for i in order
    )
    return _written("rows.svm", lines)


def text_file():
    lines = (f"{text},{label}" for text, label in zip(*documents(3000), strict=True))
    return _written("texts.csv", ["text,label", *lines])


def _written(name, lines):
    Path(name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    os.utime(name, ns=(MODIFIED_NS, MODIFIED_NS))
    return name
