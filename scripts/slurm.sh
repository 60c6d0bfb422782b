#!/usr/bin/env bash
# Trains on a Slurm cluster, and requeues itself until the run is done. Give it pretrain's own flags:
#   sbatch --nodes 4 scripts/slurm.sh --config bert_base.cfg --data /shared/shards --out /shared/runs/base
# sbatch's flags override the lines below. PRETRAIN names the binary: by default ./pretrain, or else the one on PATH.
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

[ -n "${PRETRAIN:-}" ] || PRETRAIN=$(command -v ./pretrain || echo pretrain)
# From Slurm 22.05 to 23.02, srun does not inherit --cpus-per-task.
[ -z "${SLURM_CPUS_PER_TASK:-}" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

log=$(mktemp)
trap 'rm -f "$log"' EXIT
# At the limit, on preemption and on scancel, every process gets SIGTERM. The script and tee stay until the ranks have
# saved, and the script does not requeue.
trap 'exit 143' TERM

# A failure ends the script here, so that a broken job is not requeued for ever.
srun --kill-on-bad-exit "$PRETRAIN" "$@" 2>&1 | (trap '' TERM && exec tee "$log")

if grep -qE '^stopped (before|after .*\((SIGUSR1|time_limit)\))' "$log"; then
    scontrol requeue "$SLURM_JOB_ID"
fi
