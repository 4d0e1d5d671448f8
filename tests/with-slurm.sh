#!/usr/bin/env bash
# Runs a command beside a one-node Slurm of its own, on loopback. Needs root, and Debian's slurm-wlm and munge.
#     tests/with-slurm.sh pytest -k slurm
set -euo pipefail

state=$(mktemp -d)
chmod 755 "$state"
daemons=()
stop() {
    scancel --quiet --signal=KILL --full --user=root 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$state"
}
trap stop EXIT

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=nerbench
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
KillWait=2
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=node Default=YES State=UP
END

mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" >"$state/munge.log" 2>&1 &
daemons+=($!)
sleep 1
slurmctld -D >"$state/controller.log" 2>&1 &
daemons+=($!)
slurmd -D -N node >"$state/node.log" 2>&1 &
daemons+=($!)

for _ in $(seq 30); do
    if [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; then
        NERBENCH_TEST_SLURM=1 "$@"
        exit
    fi
    sleep 1
done
tail "$state"/*.log >&2
exit 1
