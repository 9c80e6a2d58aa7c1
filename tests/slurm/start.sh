# Runs as the first process of new namespaces, until its input closes. All state is in their own /run.
set -eu
hostname node
ip link set lo up
# The resolver returns no IPv4 address on a host that has only 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
# Snakemake's executor drops SLURM_CONF, so the config must be in its usual place.
for folder in /run /etc/slurm; do mount -t tmpfs -o mode=755 none $folder; done
mkdir /run/{munge,mysqld,state,spool}
echo "127.0.0.1 localhost node" >/run/hosts
mount --bind /run/hosts /etc/hosts

cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=node
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=limits,qos
AccountingStoreFlags=job_comment
DefMemPerCPU=20
SlurmdParameters=config_overrides
NodeName=node CPUs=64 RealMemory=20000
PartitionName=main Nodes=node Default=YES MaxTime=60
PartitionName=short Nodes=node MaxTime=3
PartitionName=small Nodes=node MaxTime=60 MaxMemPerNode=600
END
install -m 600 /dev/stdin /etc/slurm/slurmdbd.conf <<END
DbdHost=node
SlurmUser=root
StorageType=accounting_storage/mysql
StorageUser=root
END

await() { for _ in $(seq 600); do "$@" >/dev/null 2>&1 && return; sleep 0.2; done; "$@"; }
is_idle() { [[ $(sinfo -h -p main -o %t) == idle ]]; }

mungekey --create --keyfile /run/munge/key
munged --foreground --force --key-file /run/munge/key --seed-file /run/munge/seed &
mariadb-install-db --no-defaults --user=root --datadir=/run/mysql --skip-test-db --innodb-log-file-size=8M
mariadbd --no-defaults --user root --datadir /run/mysql --socket /run/mysqld/mysqld.sock \
  --innodb-log-file-size 8M --innodb-buffer-pool-size 32M &
await test -S /run/mysqld/mysqld.sock
slurmdbd -D &
await sacctmgr show cluster
sacctmgr -i add cluster test
sacctmgr -i add qos brief MaxWall=5
sacctmgr -i modify cluster test set qos=normal,brief
slurmctld -D &
slurmd -D &
await is_idle
touch ready
read -r || true
