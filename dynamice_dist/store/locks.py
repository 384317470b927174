"""Telling which runs are live. A lock ends with its process, however that ends."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

_QUEUE = ".queue-"


def is_held(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with filelock.FileLock(path, timeout=0):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # a folder that is not ours to write
        return False


def queue_path(out: Path, token: str) -> Path:
    return out / f"{_QUEUE}{Path(token).name}"


@contextmanager
def queue_lock(out: Path) -> Iterator[str]:
    """The token of a lock in `out` that all of a command's waiting runs name. A lock each would use up its files."""
    out.mkdir(parents=True, exist_ok=True)
    for path in out.glob(f"{_QUEUE}*"):
        if not is_held(path):  # left by a command that was killed
            path.unlink(missing_ok=True)
    path = queue_path(out, token := secrets.token_hex(8))
    try:
        with filelock.FileLock(path):
            yield token
    finally:
        path.unlink(missing_ok=True)
