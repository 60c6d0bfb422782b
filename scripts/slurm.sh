#!/usr/bin/env bash
# Trains on a Slurm cluster, and requeues itself until the run is done. Give it pretrain's own flags:
#   sbatch --nodes 4 scripts/slurm.sh --config bert_base.cfg --data /shared/shards --out /shared/runs/base
# sbatch's flags override the lines below. PRETRAIN names the binary, which by default is ./pretrain.
#SBATCH --job-name pretrain
#SBATCH --ntasks-per-node 8
#SBATCH --gpus-per-node 8
#SBATCH --cpus-per-task 4
#SBATCH --time 04:00:00
# Five minutes before the end every rank gets SIGUSR1, and they finish the step and save.
#SBATCH --signal USR1@300
#SBATCH --requeue
#SBATCH --open-mode append
set -euo pipefail

log=$(mktemp)
trap 'rm -f "$log"' EXIT

# A failure ends the script here, so that a broken job is not requeued for ever.
srun --kill-on-bad-exit "${PRETRAIN:-./pretrain}" "$@" 2>&1 | tee "$log"

if grep -qE '^stopped (before|after .*\((SIGUSR1|time_limit)\))' "$log"; then
    scontrol requeue "$SLURM_JOB_ID"
fi
