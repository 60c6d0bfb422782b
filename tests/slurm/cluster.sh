#!/usr/bin/env bash
# Runs a command beside a private Slurm cluster of two nodes. Try `tests/slurm/cluster.sh bash`, as root.
# Usage: cluster.sh COMMAND...
#        cluster.sh --missing    prints what this machine lacks for that, or nothing
#
# The cluster has namespaces of its own. Its network is a loopback interface, so nothing else can reach it or hold its
# ports. Its processes end with the command. It uses no cgroup, and nothing of the machine's own Slurm or MUNGE.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
namespaces=(setpriv --pdeathsig KILL unshare --net --uts --ipc --pid --mount-proc --kill-child)

if [ "${1:?give a command}" = --missing ]; then
    for tool in slurmctld slurmd srun munged ip unshare script; do
        command -v "$tool" >/dev/null || { echo "$tool" && exit; }
    done
    [ "$(id -u)" = 0 ] && "${namespaces[@]}" true 2>/dev/null || echo "root, with the right to make namespaces"
    exit
fi

if [ "$1" != --inside ]; then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    "${namespaces[@]}" "$0" --inside "$folder" "$@"
    exit
fi

folder=$2
shift 2
ip link set lo up
# Slurm resolves names with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
printf '127.0.0.1 localhost head node1 node2\n' >"$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
hostname head

unset "${!SLURM_@}" "${!SBATCH_@}" "${!SALLOC_@}" "${!SRUN_@}"
export SLURM_CONF=$folder/slurm.conf PRETRAIN_SLURM_CLUSTER=$folder
# salloc starts $SHELL, which only a login sets.
export SHELL=$BASH
cat >"$SLURM_CONF" <<END
ClusterName=check
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
LaunchParameters=use_interactive_step
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node[1-2] Port=[7001-7002] CPUs=256 RealMemory=1000 Gres=gpu:64
PartitionName=all Nodes=ALL Default=YES
END
# Slurm only counts these GPUs, and wants a file for each.
for gpu in {0..63}; do ln -s /dev/null "$folder/gpu$gpu"; done
echo "Name=gpu File=$folder/gpu[0-63]" >"$folder/gres.conf"

head -c 128 /dev/urandom >"$folder/munge.key"
chmod 600 "$folder/munge.key"
munged --force --socket "$folder/munge.socket" --key-file "$folder/munge.key" --pid-file "$folder/munge.pid" \
    --seed-file "$folder/munge.seed" --log-file "$folder/munge.log" 2>/dev/null
mkdir "$folder"/{state,node1,node2}
slurmctld
slurmd -N node1
slurmd -N node2

for _ in {1..120}; do
    if [ "$(sinfo --noheader --states idle --format %D 2>/dev/null)" = 2 ]; then
        "$@"
        exit
    fi
    sleep 0.5
done
echo "Slurm's nodes did not come up." >&2
tail -n 20 "$folder"/*.log >&2
exit 1
