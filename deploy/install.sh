#!/usr/bin/env bash
# Run on each node by the cluster launcher: install the wheel beside this file, and put it on the PATH of ssh sessions.
set -euo pipefail
cd ~/dynamice
exec 9> install.lock
flock 9  # hosts may share a home

wheel=$(echo package/*.whl)
if ! cmp -s "$wheel" venv/installed; then
    python3 -m venv venv
    venv/bin/python -m pip install -q "${wheel}[cluster]"
    venv/bin/python -m pip install -q --force-reinstall --no-deps "$wheel"  # its version number may be the old one's
    cp "$wheel" venv/installed
fi
# shellcheck disable=SC2016
line='export PATH="$HOME/dynamice/venv/bin:$PATH" RAY_USAGE_STATS_REPORT_URL='
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >> ~/.bashrc
