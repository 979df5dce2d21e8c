"""Public data for the non-linear routes, as dense and unscaled columns."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import workloads

FASHION = Path("/usr/share/datasets/fashion-mnist")


def fashion():
    """Zalando Research's Fashion-MNIST, from Debian's `dataset-fashion-mnist`."""
    if not FASHION.exists():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")

    def read(name, header):
        content = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    parts = []
    for part in ("train", "t10k"):
        images = read(f"{part}-images-idx3", 16).reshape(-1, 784).astype(np.float32) / 255
        parts += [images, read(f"{part}-labels-idx1", 8)]
    return workloads.Split(*parts)


def table(name):
    """`california_housing` has its numeric columns, and holds out every fifth complete row."""
    if name != "california_housing":
        X, y, X_test, y_test = workloads.public(name)
        return workloads.Split(X.toarray(), y, X_test.toarray(), y_test)
    frame = pd.read_csv(workloads.public_file(f"{name}.csv.xz")).dropna()
    y, held = frame.pop("median_house_value").to_numpy(float), np.arange(len(frame)) % 5 == 0
    X = frame.select_dtypes("number").to_numpy(np.float32)
    return workloads.Split(X[~held], y[~held], X[held], y[held])
