#!/usr/bin/env bash
# Start a cluster if need be, fit a folder of configs on it, and copy the results back. The same command resumes.
#
#     deploy/submit.sh CLUSTER.yaml INPUTS RESULTS
#
# INPUTS holds the configs and every file that they name. The cluster is left running: `ray down CLUSTER.yaml`.
set -euo pipefail
[[ $# == 3 && -f $1 && -d $2 ]] || { echo "usage: $0 CLUSTER.yaml INPUTS RESULTS" >&2; exit 2; }
mkdir -p "$3"
cluster=$(realpath "$1") inputs=$(realpath "$2") results=$(realpath "$3")
name=$(basename "$results" | tr -c 'A-Za-z0-9_\n' -)  # `ray submit` quotes nothing
cd "$(dirname "$0")/.."

rm -rf build/package
python3 -m pip wheel -q --no-deps -w build/package .
cp deploy/install.sh build/package
ray up -y --no-restart --no-config-cache "$cluster"

# A new folder each time, so that a config which you have removed is not fitted.
remote=dynamice/inputs/$name-$(date +%s)
ray exec "$cluster" "mkdir -p $remote dynamice/runs/$name"
ray rsync-up "$cluster" "$inputs/" "$remote/"
trap 'ray rsync-down "$cluster" "dynamice/runs/$name/" "$results/"' EXIT  # also after a failure or Ctrl-C
ray submit "$cluster" deploy/driver.py -- "\$HOME/dynamice/runs/$name" "$remote"
