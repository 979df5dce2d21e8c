"""Writing files. Every output obeys two rules.

It never replaces one of the run's inputs, or a file of another kind. And a reader, or a crash,
finds the old file or the new one, never a part.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

FilePath = str | os.PathLike[str]
_ARCHIVES = (".gz", ".bz2", ".xz", ".zst")


class FileKind(NamedTuple):
    """What an output is called in messages, and how to tell whether a file is one."""

    name: str
    includes: Callable[[Path], bool]

    @classmethod
    def starting_with(cls, magic: bytes, name: str) -> "FileKind":
        def starts_with_magic(path: Path) -> bool:
            with path.open("rb") as file:
                return file.read(len(magic)) == magic

        return cls(name, starts_with_magic)


def check_output(path: FilePath, kind: FileKind, inputs: Iterable[FilePath] = ()) -> None:
    """Find out before any work that a file could not be written, or must not be replaced."""
    target = Path(path)
    folder = target.resolve().parent
    is_writable = folder.is_dir() and os.access(folder, os.W_OK)
    is_device = target.is_char_device() or target.is_fifo()
    if not is_device and (str(path) == "-" or target.is_dir() or not is_writable):
        raise OSError(f"cannot write {kind.name} to {path}; name a file in a writable folder")
    inputs = [*inputs, "/dev/stdin"]  # a shell may have redirected a file there
    if any(target.is_file() and Path(each).is_file() and target.samefile(each) for each in inputs):
        raise FileExistsError(f"{path} is one of the inputs; name another file")
    _require_kind(target, kind)


def _require_kind(path: Path, kind: FileKind) -> None:
    if path.is_file() and path.stat().st_size and not kind.includes(path):
        raise FileExistsError(f"{path} exists and is not {kind.name}, so Bolt will not replace it")


@contextmanager
def replacing(path: FilePath, kind: FileKind) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` if the block finishes."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must stay one
        with Path(path).open("wb") as file:
            yield file
        return
    _require_kind(Path(path), kind)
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
def replacing_compressed(path: FilePath, kind: FileKind) -> Iterator[BinaryIO]:
    """Like `replacing`, but a name that ends in .gz, .bz2, .xz or .zst gives a compressed file."""
    from xopen import xopen  # saving a model does without it

    suffix = Path(path).suffix
    with replacing(path, kind) as file:
        if suffix not in _ARCHIVES:
            yield file
            return
        with xopen(file, "wb", threads=0, format=suffix[1:]) as archive:
            yield archive
