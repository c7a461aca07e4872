"""Finds the helpers that `ratewell embed` has started."""

import contextlib
import socket
import struct
from pathlib import Path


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
