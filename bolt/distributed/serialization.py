"""Serializing what tasks take and return.

Dask hands arrays over as slices of one message, at any offset, and loops need them aligned. It
also goes by a value's size when it places a task or spills to disk, and cannot see into Bolt's.
"""

import pickle
from typing import Any

import cloudpickle
from dask.sizeof import sizeof

from ..data import Dataset
from ..data.dataset import size_of
from ..data.table import Table, is_raw
from ..model import Model
from ..trainer.batch import Batch


class Payload:
    def __init__(self, content: Any) -> None:
        self.content = content

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if protocol < 5:  # it has no buffers of its own, so NumPy makes its arrays afresh
            return Payload, (self.content,)
        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(self.content, protocol=5, buffer_callback=buffers.append)
        return _arrived, (head, *buffers)


def _arrived(head: bytes, *buffers: Any) -> Payload:
    return Payload(pickle.loads(head, buffers=map(bytearray, buffers)))


def opened(value: Any) -> Any:
    return value.content if isinstance(value, Payload) else value


def bytes_in(value: Any) -> int:
    if isinstance(value, list | tuple) and len(value) < 1000:
        return sum(map(bytes_in, value))
    if isinstance(value, Model):
        return bytes_in(list(value.weights.to_parts().values()))
    if isinstance(value, Batch):
        return size_of(Dataset(value.rows))
    if not isinstance(value, Dataset):
        return int(sizeof(value))
    if isinstance(value.raw, Table):
        return sum(map(sizeof, value.raw.columns.values()))
    return int(sizeof(value.raw)) if is_raw(value.raw) else size_of(value)


sizeof.register(Payload, lambda payload: bytes_in(payload.content))
