"""Runs a module as `python -m` would, and ends its process group if the supervisor dies, even by SIGKILL."""

import os
import runpy
import signal
import sys
import threading


def _end_with_supervisor(pipe: int) -> None:
    os.read(pipe, 1)  # returns when the other end closes
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_supervisor, args=[os.dup(0)], daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
