"""A driver script: fit some configs on the Ray that runs it, or on an embedded one. See docs/ray.md.

python deploy/driver.py /absolute/output/folder CONFIG_OR_FOLDER...
"""

import argparse
from pathlib import Path

import dynamice_dist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("configs", type=Path, nargs="+")
    args = parser.parse_args()
    try:
        results, failures = dynamice_dist.run(args.configs, args.out), {}
    except dynamice_dist.CampaignError as error:
        results, failures = list(error.results.values()), error.failures
    for result in results:
        result.ensemble.save(result.folder / "ensemble.xtc")
    if failures:
        raise SystemExit(f"failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
