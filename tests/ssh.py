"""Private hosts with a real sshd each, in namespaces whose network leads nowhere else.

They share this machine's files and cores. Nothing here needs pytest, so that benchmarks can use it too.
"""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

SSHD = "/usr/sbin/sshd"
NEEDS = "root, and Debian's openssh-server and iproute2"
NETWORK = "192.0.2"


def is_available():
    tools = (SSHD, "ssh", "ssh-keygen", "unshare", "nsenter", "ip", "tc")
    return os.geteuid() == 0 and all(map(shutil.which, tools))


class Hosts:
    """The hosts h1, h2 and so on, and a head from which `ssh h1` works.

    As with rented machines, their names are only aliases in the head's ssh config, and resolve nowhere.
    With `hostname`, all of them call themselves that. `sshd_config` is added to that of each.
    """

    def __init__(self, folder, count, hostname="", sshd_config=""):
        self.folder, self.names = Path(folder), [f"h{number}" for number in range(1, count + 1)]
        self.addresses = {name: f"{NETWORK}.{number}" for number, name in enumerate(self.names, start=1)}
        # For each host, and for the head, a process that keeps its namespaces alive.
        self._holders = {}
        try:
            self._write_files(sshd_config)
            self._start_head()
            for name in self.names:
                self._start_host(name, hostname or name)
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    @property
    def prefix(self):
        """The words before a command that run it on the head."""
        return self.on("head")

    def on(self, name):
        return ["nsenter", f"--target={self._holders[name].pid}", "--net", "--mount", "--uts", "--wd=."]

    def holder(self, name):
        """The process above all others on a host, which is its sshd."""
        return self._holders[name]

    def limit(self, name, rate):
        """Hold what a host sends to a rate such as `400mbit`."""
        self._shell(name, f"tc qdisc replace dev eth0 root tbf rate {rate} burst 256kb latency 50ms")

    def cut(self, name):
        """Pull a host's cable, which closes none of its connections."""
        self._shell("head", f"ip link set {name} down")

    def mend(self, name):
        self._shell("head", f"ip link set {name} up; ip neighbour flush all")
        self._shell(name, "ip neighbour flush all")

    def configure(self, text):
        """Add to the head's ssh config. For each option, ssh takes the first value that it finds."""
        config = self.folder / "ssh_config"
        config.write_text(f"{text}\n{config.read_text()}")

    def processes(self, name):
        """The live processes on a host, besides those of sshd."""
        return [each for each in self._inside(name) if not _is_sshd_or_gone(each)]

    def stop(self):
        """End every process in the networks that were made here."""
        for name, holder in reversed(self._holders.items()):
            for process in self._inside(name):
                with suppress(psutil.Error):
                    process.kill()
            holder.kill()
            holder.wait()
        self._holders = {}

    def _inside(self, name):
        network = _network_of(self._holders[name].pid)
        outer = [os.getpid(), *([] if name == "head" else [self._holders["head"].pid])]
        if network is None or network in map(_network_of, outer):  # it has ended, or never got its own
            return []
        return [each for each in psutil.process_iter() if _network_of(each.pid) == network]

    def _write_files(self, sshd_config):
        folder = self.folder
        folder.mkdir(parents=True, exist_ok=True)
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"{NETWORK}.* {(folder / 'host_key.pub').read_text()}")
        aliases = [f"Host {name}\nHostName {address}" for name, address in self.addresses.items()]
        client = {
            "Host": "*",
            "IdentityFile": f'"{folder}/user_key"',
            "UserKnownHostsFile": f'"{folder}/known_hosts"',
            "GlobalKnownHostsFile": "/dev/null",
            "KexAlgorithms": "curve25519-sha256",  # the default takes most of a login's time
        }
        server = {
            "HostKey": f'"{folder}/host_key"',
            "AuthorizedKeysFile": f'"{folder}/user_key.pub"',
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PidFile": "none",
            # This machine's own login scripts may be slow, and may leave a lock behind when they are killed.
            "SetEnv": f'"HOME={folder}"',
            "PermitUserRC": "no",
        }
        (folder / "ssh_config").write_text("\n".join([*aliases, *map(" ".join, client.items()), ""]))
        (folder / "sshd_config").write_text("\n".join([sshd_config, *map(" ".join, server.items()), ""]))
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
        Path("/run/sshd").mkdir(exist_ok=True)

    def _start_head(self):
        steps = [
            "ip link add eth0 type bridge",
            f"ip address add {NETWORK}.254/24 dev eth0",
            "ip link set eth0 up",
            "mount --bind ssh_config /etc/ssh/ssh_config",
            "mount --bind nsswitch.conf /etc/nsswitch.conf",
            "echo started >&2",
            "exec sleep infinity",
        ]
        self._hold("head", [], "head", steps, "started")

    def _start_host(self, name, hostname):
        head = self._holders["head"].pid
        steps = [
            f"ip link add eth0 type veth peer name {name} netns {head}",
            f"nsenter --target={head} --net ip link set {name} master eth0 up",
            f"ip address add {self.addresses[name]}/24 dev eth0",
            "ip link set eth0 up",
            f"exec {SSHD} -D -e -f {shlex.quote(str(self.folder / 'sshd_config'))}",
        ]
        self._hold(name, self.prefix, hostname, steps, "Server listening")

    def _hold(self, name, prefix, hostname, steps, sign_of_life):
        steps = [f"cd {shlex.quote(str(self.folder))}", f"hostname {hostname}", "ip link set lo up", *steps]
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            command = [*prefix, "unshare", "--net", "--mount", "--uts", "sh", "-ec", "\n".join(steps)]
            self._holders[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        deadline = time.monotonic() + 60
        while sign_of_life not in log.read_text():
            if self._holders[name].poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start: {log.read_text()}")
            time.sleep(0.01)

    def _shell(self, name, script):
        subprocess.run([*self.on(name), "sh", "-ec", script], check=True)


def _network_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()


def _is_sshd_or_gone(process):
    try:
        return process.name().startswith("sshd") or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True
