"""`dynamice status`."""

from os import PathLike
from pathlib import Path

from dynamice_dist.errors import InputError
from dynamice_dist.store.run_folder import RunFolder, Status


def status(directory: str | PathLike[str]) -> list[Status]:
    """How far each run in `directory` has come. It may be one run folder, and its runs may be live."""
    path = Path(directory)
    if not path.is_dir():
        raise InputError(f"{path}: no such folder")
    candidates = [path] if RunFolder(path).is_run() else sorted(path.iterdir())
    runs = [folder.status() for folder in map(RunFolder, candidates) if folder.is_run()]
    if not runs:
        raise InputError(f"{path}: holds no run")
    return runs
