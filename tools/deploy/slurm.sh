#!/usr/bin/env bash
# One worker node as a Slurm job. It joins a running cluster, and drains three minutes before its time is up.
#
#     sbatch --gpus=1 tools/deploy/slurm.sh FILE        FILE has a `join`, and a [nodes.worker] section
#
# It is also a scaler's provider, which submits and cancels such jobs. sbatch takes its options from SBATCH_*.
#
#     command = ["/path/to/slurm.sh", "/path/to/FILE"]

#SBATCH --job-name=reprise
#SBATCH --nodes=1
#SBATCH --signal=B:TERM@180

set -euo pipefail
file=${1:?name a cluster file}

case ${2:-run} in
  start) exec sbatch --job-name="$3" "$0" "$file" run "$3" ;;
  stop) exec scancel --user="$(id -un)" --name="$3" ;;
  run)
    # Jobs may share a machine.
    port=$((20000 + SLURM_JOB_ID % 10000))
    exec "${REPRISE:-reprise}" node "$file" worker --as "${3:-slurm-$SLURM_JOB_ID}" --listen "$SLURMD_NODENAME:$port"
    ;;
  *) echo "error: the second argument must be start, stop or run" >&2 && exit 2 ;;
esac
