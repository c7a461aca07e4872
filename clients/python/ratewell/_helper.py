import importlib.util
import logging
import os
import shutil
import socket
import subprocess
from pathlib import Path
from select import POLLIN

from ._steps import is_ready
from ._types import Embedded, RatewellError, reject_unknown


def _find_program() -> str:
    package = importlib.util.find_spec("ratewell_server")
    if package and package.origin:
        return str(Path(package.origin).with_name("ratewell"))
    if program := shutil.which("ratewell"):
        return program
    raise RatewellError(
        "embedded needs the ratewell program: "
        "install the package ratewell-server, or put ratewell on the PATH"
    )


class Helper:
    """Keeps the application's helper running. `ratewell embed` decides which one that is."""

    # The helper lives for as long as someone holds a connection. Forked workers share this one.
    _tether: socket.socket | None = None

    def __init__(self, settings: Embedded) -> None:
        reject_unknown(settings, Embedded.__annotations__)
        self._command = [_find_program(), "embed"]
        self._command += [f"--{name}={value}" for name in ("rules", "name")
                          if (value := settings.get(name))]
        self._folder = os.getcwd()
        self._environment = dict(os.environ)
        # A URL may hold a password, and anyone can read a command line.
        if store := settings.get("store"):
            self._environment["RATEWELL_STORE"] = store
        self.attach("--replace")

    def is_attached(self) -> bool:
        tether = self._tether
        return tether is not None and not is_ready(tether, POLLIN)

    def attach(self, *flags: str) -> None:
        """Starts it if it has gone."""
        try:
            launch = subprocess.run([*self._command, *flags], cwd=self._folder,
                                    env=self._environment, capture_output=True)
        except OSError as error:
            raise RatewellError(f"Ratewell's helper did not start: {error}") from error
        said = launch.stderr.decode(errors="replace").strip()
        # Where the application reaps its children, the exit status is lost.
        if not launch.stdout:
            raise RatewellError(f"Ratewell's helper did not start: {said}")
        if said:
            logging.getLogger("ratewell").warning("Ratewell's helper: %s", said)
        self.socket_path = os.fsdecode(launch.stdout[:-1])
        tether = _Tether(socket.AF_UNIX)
        tether.connect_ex(self.socket_path)
        self._tether = tether

    def release(self) -> None:
        self._tether = None


class _Tether(socket.socket):
    """Closes with its last reference, since another thread may still be looking at it."""

    def __del__(self) -> None:
        self.close()
