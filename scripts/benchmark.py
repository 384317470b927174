"""Measure the figures of docs/benchmarks.md, with default settings, on an otherwise idle machine.

python scripts/benchmark.py ../shared/data [fit] [speed] [length] [commands]
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import yaml

from dynamice_dist import Ensemble, LocalWorkers, run, sample, score
from dynamice_dist.formats.fasta import read_sequence

ROOT = Path(__file__).resolve().parents[1]
DYNAMICE = [sys.executable, "-m", "dynamice_dist"]
HOLD = "import sys, time, dynamice_dist as d; x = d.sample(sys.argv[1], int(sys.argv[2])).coordinates; time.sleep(1)"


def measure(*command: object, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """A command's wall time in s, and the peak in MB of the summed resident memory of all its processes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(min(0.5, 0.02 + (time.perf_counter() - start) / 20))
    if process.returncode:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, peak / 1e6


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def drk_config(data: Path, scratch: Path, **changes: object) -> Path:
    text = (ROOT / "configs/drksh3.yaml").read_text().replace("../../shared/data", str(data))
    (scratch / "drk.yaml").write_text(yaml.safe_dump(yaml.safe_load(text) | changes))
    return scratch / "drk.yaml"


def papers_protocol(config: Path, source: Path | str) -> str:
    """Each RMSD and Rg: the mean and standard deviation over 50 fresh ensembles of 100."""
    fresh = sample(source, 5000, seed=0, quiet=True)
    scores = [score(config, Ensemble(fresh.topology, part), quiet=True) for part in np.split(fresh.tokens, 50)]
    figures = np.array([[*(item.rmsd for item in found.data), found.rg] for found in scores])
    return " | ".join(
        f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(figures.mean(0), figures.std(0), strict=True)
    )


def fit(data: Path, scratch: Path) -> None:
    print("| drkN SH3 | J | NOE | PRE | FRET | Rg | iterations | wall s | MB |")
    config = drk_config(data, scratch)
    print(f"| unfitted | {papers_protocol(config, data / 'proteins/drksh3/sequence.fasta')} |")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "cache")}
    cases = [("seed 1", 1, [], None), ("seed 2", 2, [], None), ("seed 3", 3, [], None)]
    cases += [("seed 1, compiling the kernels", 1, [], cold), ("seed 1, one core", 1, ["taskset", "-c", "0"], None)]
    for k, (label, seed, prefix, environment) in enumerate(cases):
        config, out = drk_config(data, scratch, seed=seed), scratch / f"fit{k}"
        wall, memory = measure(*prefix, *DYNAMICE, "run", config, "--out", out, environment=environment)
        (result,) = run(config, out, quiet=True)
        print(
            f"| {label} | {papers_protocol(config, result.folder)} | {result.iterations} | {wall:.0f} | {memory:.0f} |"
        )


def speed(data: Path, scratch: Path) -> None:
    def rate(source: Path) -> float:
        sample(source, 1)
        return 5000 / float(np.median([cpu_seconds(lambda: sample(source, 5000, workers=1)) for _ in range(3)]))

    for protein in ("drksh3", "asyn", "abeta40", "paaa2", "p15paf"):
        print(f"{protein}: {rate(data / 'proteins' / protein / 'sequence.fasta'):.0f} conformers per CPU second")
    results, config = [], drk_config(data, scratch)
    seconds = cpu_seconds(lambda: results.extend(run(config, scratch / "steps", workers=LocalWorkers(), quiet=True)))
    print(f"drksh3, whole training steps of a whole fit: {1000 * results[0].iterations / seconds:.0f} per CPU second")
    print(f"drksh3, fitted policy: {rate(results[0].folder):.0f} per CPU second")


def length(data: Path, scratch: Path) -> None:
    asyn = read_sequence(str(data / "proteins/asyn/sequence.fasta"))
    print("| residues | ms per conformer | kB per conformer held | peak MB writing 1,000 as XTC |")
    for sequence in (asyn, asyn * 10, (asyn * 36)[:5000]):
        count = 700_000 // len(sequence)
        sample(sequence, 1)
        seconds = cpu_seconds(lambda: sample(sequence, count, workers=1))  # noqa: B023
        few, many = (measure(sys.executable, "-c", HOLD, sequence, n)[1] for n in (count, 3 * count))
        peak = measure(*DYNAMICE, "sample", sequence, "-n", 1000, "--out", scratch / f"{count}.xtc")[1]
        print(
            f"| {len(sequence)} | {1000 * seconds / count:.2f} | {1000 * (many - few) / (2 * count):.0f} | {peak:.0f} |"
        )


def commands(data: Path, scratch: Path) -> None:
    def median(*arguments: object) -> float:
        return float(np.median([measure(*DYNAMICE, *arguments)[0] for _ in range(3)]))

    config, fasta = drk_config(data, scratch), data / "proteins/drksh3/sequence.fasta"
    print(f"--help: {median('--help'):.2f} s")
    print("| 1,000 drkN SH3 conformers | sample s | Ensemble.save s | score s | MB |")
    ensemble = sample(fasta, 1000)
    for ending in ("pdb", "cif", "dcd", "xtc", "parquet"):
        path = scratch / f"{ending}.{ending}"
        sampling, start = median("sample", fasta, "-n", 1000, "--out", path), time.perf_counter()
        ensemble.save(path)
        saving = time.perf_counter() - start
        scoring, size = median("score", config, path), path.stat().st_size / 1e6
        print(f"| .{ending} | {sampling:.1f} | {saving:.2f} | {scoring:.1f} | {size:.0f} |")


def main() -> None:
    parts = {part.__name__: part for part in (fit, speed, length, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds proteins/")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    args = parser.parse_args()
    for name in args.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](args.data.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
