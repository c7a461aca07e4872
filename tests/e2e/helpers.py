"""Finds and watches the helpers that `ratewell embed` has started."""

import contextlib
import os
import select
import signal
import socket
import struct
import subprocess
from pathlib import Path

from harness import PATIENCE, eventually


def process_of(socket_path):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(str(socket_path))
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def running_under(temporary_folder):
    """Those with this TMPDIR. One that has ended has no command line, even if nobody reaps it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_bytes().split(b"\0")[1:2] == [b"embed"] and (
                    f"TMPDIR={temporary_folder}\0".encode() in (process / "environ").read_bytes()):
                found.append(int(process.name))
    return found


def kill(process):
    """Waits until its sockets are closed, which is some time after its command line has gone."""
    with open(os.pidfd_open(process)) as end:
        os.kill(process, signal.SIGKILL)
        assert select.select([end], [], [], PATIENCE)[0]


def freeze(process):
    os.kill(process, signal.SIGSTOP)
    eventually(lambda: all("(stopped)" in thread.read_text()
                           for thread in Path(f"/proc/{process}/task").glob("*/status")))


def unread_bytes(socket_path):
    """What clients have sent to it, and it has not read."""
    listing = subprocess.check_output(["ss", "--unix", "--no-header"], text=True)
    return sum(int(line.split()[2]) for line in listing.splitlines() if str(socket_path) in line)
