"""Make the environment .venv if need be, then run the demo fit or the tests. This needs nothing but Python.

python3 scripts/quickstart.py demo
python3 scripts/quickstart.py test [pytest's arguments]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = ROOT / "scripts/constraints.txt"
TASKS = {
    "demo": (".", ["dynamice_dist", "run", "configs/demo/demo.yaml", "--out", "runs"]),
    "test": (".[dev]", ["pytest"]),
}


def python(*arguments: str) -> None:
    if code := subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT):
        sys.exit(code)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (nothing else has checked yet)
        sys.exit("error: this needs Python 3.11 or newer")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    target, command = TASKS[sys.argv[1]]
    stamp = ENVIRONMENT / f"installed-for-{sys.argv[1]}"
    wanted = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Installing into {ENVIRONMENT}; the first time takes a few minutes.", flush=True)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        python("pip", "install", "--quiet", "--constraint", str(CONSTRAINTS), "--editable", target)
        stamp.write_bytes(wanted)
    python(*command, *sys.argv[2:])


if __name__ == "__main__":
    main()
