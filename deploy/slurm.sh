#!/usr/bin/env bash
# With dynamice_dist's environment active:  sbatch deploy/slurm.sh INPUTS RESULTS
# RESULTS must be on a file system that outlasts the job. After the time limit, the same command resumes.
#
#SBATCH --job-name=dynamice --nodes=2 --ntasks-per-node=1 --time=04:00:00
# Whole nodes, since `ray symmetric-run` ends with `ray stop`, which would end your other jobs' Ray.
#SBATCH --exclusive --mem=0
set -euo pipefail
[[ $# == 2 ]] || { echo "usage: sbatch $0 INPUTS RESULTS" >&2; exit 2; }

RAY_AUTH_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
export RAY_SYMMETRIC_RUN_CLUSTER_WAIT_TIMEOUT=300
export NUMBA_CACHE_DIR=/tmp/dynamice-kernels-$SLURM_JOB_ID  # on each node's own disk

# Ray's exit status says nothing: it is 0 if the head fails to start, and the workers are killed at the end.
finished=$(mktemp -d)
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
head=$(getent ahostsv4 "$head" | awk 'NR == 1 {print $1}')  # Ray's own resolver can stall on a name
# shellcheck disable=SC2016
srun --cpu-bind=none ray symmetric-run --address "$head:6379" --min-nodes "$SLURM_JOB_NUM_NODES" -- \
    sh -c 'dynamice run "$1" --out "$2" --address auto && touch "$3/yes"' sh "$1" "$2" "$finished" || true
rm "$finished/yes" 2> /dev/null || { echo "the campaign did not finish; see above" >&2; exit 1; }
