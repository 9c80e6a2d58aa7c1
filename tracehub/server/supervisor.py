"""Keeps a set of processes running."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import time

logger = logging.getLogger(__name__)

_RESTART_PAUSE_S = 1
_STOP_GRACE_S = 5


class Supervisor:
    def __init__(self, commands: dict[str, list[str]]) -> None:
        self._commands = commands
        self._running: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> "Supervisor":
        for name in self._commands:
            self._start(name)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._running.values():
            process.terminate()
        deadline = time.monotonic() + _STOP_GRACE_S
        for process in self._running.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            _kill_group(process)

    def watch(self, seconds: float) -> list[str]:
        """Starts again whatever has ended. Returns those that failed by themselves, rather than by a signal."""
        time.sleep(seconds)
        failed = []
        for name, process in self._running.items():
            if process.poll() is not None:
                logger.warning(
                    "The %s process ended with status %s; starting it again", name, process.returncode
                )
                _kill_group(process)
                if process.returncode > 0:
                    failed.append(name)
                    time.sleep(_RESTART_PAUSE_S)
                self._start(name)
        return failed

    def _start(self, name: str) -> None:
        # In a group of its own, a process can be ended together with its children.
        self._running[name] = subprocess.Popen(
            [sys.executable, "-P", "-m", "tracehub.server.parent_watch", *self._commands[name]],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # logs go to standard error; this is only Celery's farewell
            process_group=0,
        )


def _kill_group(process: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
