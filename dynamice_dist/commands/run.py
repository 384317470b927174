"""`dynamice run`."""

from collections.abc import Iterable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from dynamice_dist.cross_validation import fit_with_folds
from dynamice_dist.display import Display
from dynamice_dist.errors import DynamiceError, InputError
from dynamice_dist.fitting import pretrain_in
from dynamice_dist.protein import Protein
from dynamice_dist.sampling.sampler import Sampler
from dynamice_dist.scoring.scorer import Scorer
from dynamice_dist.store.run_folder import Result, RunFolder
from dynamice_dist.workers import Workers


def _rehearse(protein: Protein) -> None:
    """Draw and measure one conformer: a hopeless setting fails before Ray starts, and no actor has to compile."""
    if isinstance(protein.config.pool, Path):
        _ = protein.pool
    try:
        Scorer().measure(protein.target, Sampler().draw(protein.chain, None, 0, range(1)))
    except InputError:
        raise
    except DynamiceError as error:
        raise InputError(f"{protein.file.where('clash_threshold')}: {error}") from error


def _start_ray(stack: ExitStack, address: str | None) -> Workers:
    from dynamice_dist.cluster.actors import ray_workers
    from dynamice_dist.cluster.connection import connected

    stack.enter_context(connected(address))
    return stack.enter_context(ray_workers())


def run(
    configs: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    address: str | None = None,
    *,
    workers: Workers | None = None,
    quiet: bool = False,
) -> list[Result]:
    """Fit each config in the run folder `out`/<name>, going on from wherever an earlier call stopped.

    Args:
        configs: One config file or several. All are checked before any work starts.
        address: The Ray to join. By default the one that the caller has started or was submitted to, and
            otherwise an embedded one.
        workers: ``LocalWorkers()`` fits in this process, without Ray.
        quiet: Print no notes, progress bars or tables.

    Returns:
        One result per config, in their order.
    """
    display = Display(quiet)
    proteins: dict[str, Protein] = {}
    for path in [configs] if isinstance(configs, str | PathLike) else configs:
        protein = Protein(Path(path))
        twin = proteins.setdefault(protein.config.name.casefold(), protein)
        if twin is not protein:
            raise InputError(f"{protein.file.where('name')}: {twin.file.path} has the name {twin.config.name!r} too")
    folders = {RunFolder(Path(out) / protein.config.name): protein for protein in proteins.values()}
    for folder, protein in folders.items():
        folder.check(protein)
    with display.waiting("Preparing the kernels"):
        for folder, protein in folders.items():
            if not folder.result():
                _rehearse(protein)

    results = []
    with ExitStack() as stack:
        for folder, protein in folders.items():
            if not folder.result():
                with display.waiting("Preparing the run folder"):
                    stack.enter_context(folder.claim(protein))
        for folder, protein in folders.items():
            display.notes(protein.notes + protein.left_out)
            if not (result := folder.result()):
                with display.waiting("Starting Ray"):
                    workers = workers or _start_ray(stack, address)
                if protein.config.pool and not folder.pretrained_path.exists():
                    with display.waiting("Pre-training"):
                        likeness = pretrain_in(folder, workers)
                    display.likeness(likeness)
                with display.fitting(protein.config, len(folder.history())) as report:
                    result = fit_with_folds(folder, workers, report)
            display.result(result)
            results.append(result)
    return results
