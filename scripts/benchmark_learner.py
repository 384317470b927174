"""Time pre-training and the learner's step for both presets, on one CPU thread and on a GPU if there is one.

python scripts/benchmark_learner.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import yaml

from dynamice_dist.config import DrawnPool
from dynamice_dist.learning.learner import Learner
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.weights import PRESETS
from dynamice_dist.pools import draw_pool
from dynamice_dist.protein import Protein
from dynamice_dist.sampling.sampler import Sampler
from dynamice_dist.scoring.scorer import Scorer

DRKSH3 = "MEAIAKHDFSATADDELSFRKTQILKILNMEDDSNWYRAELDGKEGLIPSNYIEMKNHD"
POOL = 1000


def seconds(work: Callable[[], object]) -> float:
    """The second call's time. Both kinds of work end by copying to the CPU, which waits for the GPU."""
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(learner: Learner, preset: str, scratch: Path) -> str:
    (scratch / "j.csv").write_text("\n".join(f"{k} 7" for k, letter in enumerate(DRKSH3, 1) if k > 1 and letter != "P"))
    document = {"sequence": DRKSH3, "method": preset, "data": [{"type": "jc", "file": "j.csv"}]}
    (config := scratch / "config.yaml").write_text(yaml.safe_dump(document))
    pool = draw_pool(DrawnPool(classes="LE", size=POOL), Protein(config).topology, 0)
    train = partial(learner.pretrain, PRESETS[preset], pool, 1, 0)
    (scratch / "model").write_bytes(train().to_bytes())

    count = 100 if preset == "paper" else 1000
    config.write_text(yaml.safe_dump(document | {"model": "model", "ensemble_size": count}))
    protein = Protein(config)
    batch = Scorer().assess(
        protein.target, Scorer().measure(protein.target, Sampler().draw(protein.chain, None, 0, range(count)))
    )
    step = partial(learner.step, protein.problem, LearnerState.start(protein.problem), batch, 0.1, 0)
    return f"{seconds(train):.2f} | {seconds(step):.3f}"


def main() -> None:
    print(f"| device | preset | s per epoch on {POOL} conformers | s per step |")
    for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        for preset in "default", "paper":
            with tempfile.TemporaryDirectory() as scratch:
                print(f"| {device} | {preset} | {measure(Learner(device), preset, Path(scratch))} |", flush=True)


if __name__ == "__main__":
    main()
