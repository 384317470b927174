"""A driver script: fit some configs on the Ray that runs it, or on an embedded one. See docs/ray.md.

python deploy/driver.py /absolute/output/folder CONFIG...
"""

import argparse
from pathlib import Path

import dynamice_dist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("configs", type=Path, nargs="+")
    args = parser.parse_args()
    if not args.out.is_absolute():
        parser.error("give an absolute output folder: a Ray job runs in a temporary one")
    for result in dynamice_dist.run(args.configs, args.out):
        result.ensemble.save(result.folder / "ensemble.xtc")


if __name__ == "__main__":
    main()
