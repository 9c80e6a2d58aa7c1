"""A real Slurm of one node, in namespaces of its own: it has no network but loopback, and leaves no trace."""

import os
import shutil
import subprocess
from pathlib import Path

from examples.running import search_path
from tests.running_hub import wait_for

_PROGRAMS = ("unshare", "nsenter", "ip", "munged", "mariadbd", "slurmdbd", "slurmctld", "slurmd", "sbatch")
_NAMESPACES = ("--net", "--mount", "--uts", "--ipc", "--pid")
_ENVIRONMENT = {"PATH": f"{search_path()}:/usr/sbin:/sbin", "LANG": "C.UTF-8"}


def why_it_cannot_start():
    if missing := [name for name in _PROGRAMS if not shutil.which(name, path=_ENVIRONMENT["PATH"])]:
        return f"Slurm needs what is not installed: {', '.join(missing)}"
    if os.geteuid() != 0:
        return "Slurm's daemons need root"
    trial = ["unshare", *_NAMESPACES, "--fork", "--mount-proc", "ip", "link", "set", "lo", "up"]
    refusal = subprocess.run(trial, env=_ENVIRONMENT, capture_output=True, text=True).stderr
    return refusal and f"Slurm needs namespaces of its own: {refusal.strip()}"


class Cluster:
    """Use it in a `with` block. start.sh has the node's and the partitions' limits."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __enter__(self):
        script = Path(__file__).with_name("start.sh")
        log = self.folder / "log"
        with log.open("w") as output:
            # Closing its input ends the namespaces' first process, and with it all the others.
            self._process = subprocess.Popen(
                ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc", "bash", script],
                cwd=self.folder,
                env=_ENVIRONMENT,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        try:
            wait_for(lambda: (self.folder / "ready").exists() or self._process.poll() is not None)
            assert self._process.poll() is None, log.read_text()
        except BaseException:
            self._process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=60)

    def jobs(self, selection, *, cwd, first=""):
        """Each job's state, cores, memory and minutes, oldest first."""
        columns = f"{first},State,ReqCPUS,ReqMem,TimelimitRaw".lstrip(",")

        def account(*options):
            assert self.start("sacct", "-nPX", *options, cwd=cwd).wait(60) == 0
            return (cwd / "printed").read_text().replace(" by 0", "").replace("|", " ").splitlines()

        # A short job is first recorded under this name, with none of its requests.
        wait_for(lambda: not account("--name=allocation"), pause=1)
        return account("-o", columns, selection)

    def start(self, *command, cwd):
        """Starts a command as on a login node. What it prints goes to the file `printed`."""
        spaces = Path(f"/proc/{self._process.pid}/ns")
        files = ("net", "mnt", "uts", "ipc", "pid_for_children")
        entering = [f"{option}={spaces / file}" for option, file in zip(_NAMESPACES, files, strict=True)]
        with (cwd / "printed").open("w") as output:
            return subprocess.Popen(
                ["nsenter", *entering, "env", f"--chdir={cwd}", *map(str, command)],
                env=_ENVIRONMENT | {"HOME": str(cwd), "USER": "root"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
