"""A real Slurm with two nodes of two placeholder GPUs, in namespaces of its own that lead nowhere."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from project import require, wait_until

NODES = ("n1", "n2")
GPU_TYPES = ("v100", "a100-80gb")
TOOLS = ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "nsenter", "ip")


@contextmanager
def running_slurm():
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket
        cluster = Slurm(Path(folder))
        try:
            cluster.wait_until_up()
            yield cluster
        finally:
            cluster.stop()


class Slurm:
    def __init__(self, folder):
        require(
            os.geteuid() == 0 and all(map(shutil.which, TOOLS)),
            "root, and Debian's slurm-wlm, munge and iproute2",
        )
        self._folder = folder
        self._write_files()
        daemons = [
            f"munged -F -f --key-file=key --socket={folder}/munge --pid-file=munge.pid --seed-file=seed &",
            "until test -S munge; do sleep 0.05; done",
            "slurmctld -D &",
            *(f"unshare --uts sh -c 'hostname {node}; exec slurmd -D -N {node}' &" for node in NODES),
        ]
        script = [
            "ip link set lo up",
            # A link to nowhere: Open MPI and the resolver want an address that is not loopback.
            "ip link add near type veth peer name far",
            "ip address add 192.0.2.1/24 dev near",
            "ip link set near up; ip link set far up",
            "mount --bind hosts /etc/hosts",
            f"export SLURM_CONF={folder}/etc/slurm.conf",
            *daemons,
            "touch ready; wait",
        ]
        with (folder / "daemons.log").open("w") as log:
            command = ["unshare", "--net", "--mount", "sh", "-ec", "\n".join(script)]
            self._holder = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount", "--wd=."]
        # Only this variable leads to the cluster, so every test notices where it gets lost.
        self.prefix += ["env", f"SLURM_CONF={folder}/etc/slurm.conf"]

    @property
    def pid(self):
        """Of the process above all daemons and jobs."""
        return self._holder.pid

    def wait_until_up(self):
        wait_until((self._folder / "ready").exists, seconds=30)
        wait_until(
            lambda: self.ask("sinfo", "-h", "-t", "idle", "-p", "main", "-o", "%D") == ["2"], seconds=60
        )

    def ask(self, *command):
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True).stdout.split()

    @contextmanager
    def drained(self, node, reason):
        self.ask("scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}")
        try:
            yield
        finally:
            self.ask("scontrol", "update", f"NodeName={node}", "State=RESUME")

    @contextmanager
    def opened(self, partition):
        self.ask("scontrol", "update", f"PartitionName={partition}", "State=UP")
        try:
            yield
        finally:
            self.ask("scontrol", "update", f"PartitionName={partition}", "State=DOWN")

    def clear(self):
        """End all jobs, so that the next test finds the nodes free."""
        if jobs := self.ask("squeue", "-h", "-o", "%i"):
            self.ask("scancel", *jobs)
            wait_until(lambda: not self.ask("squeue", "-h"), seconds=60)

    def stop(self):
        self.clear()
        daemons = psutil.Process(self._holder.pid).children(recursive=True)
        for daemon in daemons:
            daemon.kill()
        self._holder.wait()

    def _write_files(self):
        folder = self._folder
        for name in ("etc", "state", *NODES):
            (folder / name).mkdir()
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        for number in range(2):
            os.mknod(folder / f"gpu{number}", 0o020666, os.makedev(1, 3))
        (folder / "hosts").write_text(f"{Path('/etc/hosts').read_text()}\n127.0.0.1 {' '.join(NODES)}\n")
        settings = {
            "ClusterName": "trainmark",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmUser": "root",
            "AuthInfo": f"socket={folder}/munge",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "%n",
            "SlurmctldPidFile": folder / "controller.pid",
            "SlurmdPidFile": folder / "%n.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
            "ReturnToService": 2,
            "KillWait": 10,
            "MailProg": "/bin/true",
            "GresTypes": "gpu",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
        }
        lines = [f"{name}={value}" for name, value in settings.items()]
        devices = []
        for port, (node, kind) in enumerate(zip(NODES, GPU_TYPES, strict=True), start=17001):
            size = f"CPUs=8 RealMemory=4000 Gres=gpu:{kind}:2"
            lines.append(f"NodeName={node} NodeAddr=127.0.0.1 Port={port} {size}")
            devices.append(f"NodeName={node} Name=gpu Type={kind} File={folder}/gpu[0-1]\n")
        # No daemon runs for this one, and only the partition `broken` has it.
        lines.append('NodeName=n3 NodeAddr=127.0.0.1 Port=17003 CPUs=8 State=DRAIN Reason="bad fan"')
        partitions = {"urgent": "PriorityTier=9", "closed": "State=DOWN", "main": "Default=YES"}
        partitions |= {"held": "State=DOWN"}
        lines += [f"PartitionName={name} Nodes={','.join(NODES)} {how}" for name, how in partitions.items()]
        lines.append("PartitionName=broken Nodes=n2,n3 MaxTime=30")
        (folder / "etc/slurm.conf").write_text("\n".join(lines) + "\n")
        (folder / "etc/gres.conf").write_text("".join(devices))
