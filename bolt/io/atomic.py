"""Writing a file so that a reader, or a crash, finds the old one or the new one, never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_ARCHIVES = (".gz", ".bz2", ".xz", ".zst")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` if the block finishes."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must stay one
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    partial = target.with_name(f".bolt-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_packed(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Like `replacing`, but a name that ends in .gz, .bz2, .xz or .zst gives a compressed file."""
    from xopen import xopen  # saving a model does without it

    suffix = Path(path).suffix
    with replacing(path) as file:
        if suffix not in _ARCHIVES:
            yield file
            return
        with xopen(file, "wb", threads=0, format=suffix[1:]) as archive:
            yield archive
