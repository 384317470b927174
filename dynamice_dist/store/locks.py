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


@contextmanager
def queue_lock(out: Path) -> Iterator[str]:
    """The name of a lock in `out` that all of a command's waiting runs point to; a lock each would use up its files."""
    out.mkdir(parents=True, exist_ok=True)
    path = out / f"{_QUEUE}{secrets.token_hex(8)}"
    try:
        with filelock.FileLock(path):
            yield path.name
    finally:
        path.unlink(missing_ok=True)
