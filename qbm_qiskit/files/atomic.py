"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
_SWEEP_HEADER = re.compile(
    rb"(?=[^\r\n]*\bnum_qubits\b)(?=[^\r\n]*\breason\b)[^\r\n]*\bkey\W*?[\r\n]"
)


def require_folder(path: PathLike) -> None:
    """Raise now if `path` is a folder or lies in none, so that no work is lost later."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not Path(path).parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {Path(path).parent}")


def require_writable(path: PathLike) -> None:
    """Do as `require_folder`, and refuse to replace the results of a sweep."""
    require_folder(path)
    if Path(path).is_file() and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            if _SWEEP_HEADER.match(file.read(2**20)):
                raise FileExistsError(
                    f"cannot write {path}: it holds the results of a sweep; choose another file"
                )


@contextmanager
def replacing(path: PathLike, is_own_sweep: bool = False) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only once it is complete."""
    if not is_own_sweep:
        require_writable(path)
    if Path(path).exists() and not Path(path).is_file():
        with open(path, "wb") as device:  # Such as /dev/stdout, which must not be replaced.
            yield device
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def also_write(text: str, path: PathLike | None) -> str:
    """Return the text, after writing it to `path` if there is one."""
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    return text
