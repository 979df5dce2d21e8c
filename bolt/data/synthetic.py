"""Seeded documents with the size, sparsity and skew of RCV1. They measure speed, not accuracy."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from bolt_backends.datatypes import Array

RCV1_ROWS, RCV1_TRAINING_ROWS, RCV1_COLUMNS = 804_414, 781_265, 47_152
_WORDS_PER_TOPIC, _TOKENS_PER_ROW, _BLOCK_ROWS = 400, 97, 50_000


def zipf(rng: np.random.Generator, size: int, count: int, shift: float) -> Array:
    """Draw ranks in [0, size) with probability proportional to 1 / (rank + shift)."""
    ranks = shift * ((size + shift) / shift) ** rng.random(count) - shift
    return np.minimum(ranks.astype(np.int64), size - 1)


def topic_documents(rows: int, topics: int, seed: int = 0) -> tuple[Any, Array]:
    """Return unit-length tf-idf rows, and each one's main topic.

    A document mixes common words with the words of a main and a second topic.
    """
    rng = np.random.default_rng(seed)
    column_of_rank = rng.permutation(RCV1_COLUMNS).astype(np.int32)
    topic_ranks = zipf(rng, RCV1_COLUMNS, topics * _WORDS_PER_TOPIC, 30.0).reshape(topics, -1)
    main, second = (zipf(rng, topics, rows, topics / 4) for _ in range(2))
    blocks = []
    for start in range(0, rows, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, rows - start)
        lengths = rng.lognormal(np.log(_TOKENS_PER_ROW) - 0.25, 0.7, count)
        row = np.repeat(np.arange(count, dtype=np.int32), np.maximum(3, lengths).astype(np.int64))
        ranks = zipf(rng, RCV1_COLUMNS, row.size, 12.0)
        draw = rng.random(row.size)
        on_main = draw < rng.uniform(0.36, 0.7, count)[row]
        topical = draw < 0.7
        topic = np.where(on_main, main[start + row], second[start + row])[topical]
        ranks[topical] = topic_ranks[topic, zipf(rng, _WORDS_PER_TOPIC, topic.size, 3.0)]
        counts = (np.ones(row.size, np.float32), (row, column_of_rank[ranks]))
        blocks.append(sp.csr_array(counts, shape=(count, RCV1_COLUMNS)))
    X: Any = sp.vstack(blocks, format="csr")
    frequency = np.bincount(X.indices, minlength=RCV1_COLUMNS)
    idf = np.log(rows / (1.0 + frequency)) + 1e-3
    X.data = ((1 + np.log(X.data)) * idf[X.indices]).astype(np.float32)
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    return X, main


def rcv1(rows: int = RCV1_ROWS, seed: int = 0) -> tuple[Any, Array]:
    """Return a two-class problem shaped like RCV1-CCAT, with 1.5% of its labels flipped."""
    X, topic = topic_documents(rows, 103, seed)
    y = np.where(topic % 2 == 0, 1.0, -1.0)
    y[np.random.default_rng(seed + 1).random(rows) < 0.015] *= -1
    return X, y
