import errno
import os
import re
import ssl
import sys
from collections import deque
from typing import Literal
from urllib.parse import quote, urlsplit

from ._connection import Address, Connection
from ._steps import Steps
from ._types import RatewellError

MOST_IDLE_CONNECTIONS = 32

Fate = Literal["closed", "refused", "silent", "lost"]
"""`closed` is an old connection that ended first. Only a `lost` batch may have run."""


class Fault(Exception):
    def __init__(self, message: str, fate: Fate) -> None:
        super().__init__(message)
        self.fate = fate


class Endpoint:
    """One server, and the connections to it. Thread-safe."""

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        if not re.match(r"https?://[^/:]|unix:.", url, re.I):
            raise ValueError(
                "Ratewell's URL must be like http://127.0.0.1:8080 or unix:/run/ratewell.sock"
            )
        is_unix = url.lower().startswith("unix:")
        parts = urlsplit("http://localhost" if is_unix else url)
        host, uses_tls = parts.netloc.rpartition("@")[2], parts.scheme == "https"
        self.name = url if is_unix else f"{parts.scheme}://{host}"
        self._address: Address = (
            url[5:] if is_unix else (parts.hostname or "", parts.port or (443 if uses_tls else 80))
        )
        self._tls = (tls or ssl.create_default_context()) if uses_tls else None
        self._head = (
            f"POST {quote(parts.path.rstrip('/'), safe='/%')}/v1/batch HTTP/1.1\r\n"
            f"Host: {host}\r\nContent-Type: application/jsonl\r\n"
        ).encode()
        self._idle: deque[Connection] = deque(maxlen=MOST_IDLE_CONNECTIONS)
        self._process = os.getpid()

    def post(self, body: bytes, headers: bytes) -> Steps[tuple[int, bytes]]:
        """Returns the status and the body, or raises a Fault or RatewellError."""
        connection = self._take_idle()
        if connection is None:
            # A new connection first carries an empty batch. A server that is stopping or stuck
            # then fails that, and the real one is known not to have run.
            connection = yield from self._open()
            greeted = yield from self._exchange(connection, b"", b"")
            if greeted[0] != 200:
                return greeted
            if not connection.stays_open:
                connection = yield from self._open()
        reply = yield from self._exchange(connection, body, headers)
        self._idle.append(connection)
        return reply

    def close(self) -> None:
        self._idle.clear()

    def _take_idle(self) -> Connection | None:
        # After a fork, two processes on one connection would mix up their answers.
        if self._process != os.getpid():
            self._idle, self._process = deque(maxlen=MOST_IDLE_CONNECTIONS), os.getpid()
        try:
            while not (connection := self._idle.pop()).is_usable():
                connection.close()
        except IndexError:
            return None
        return connection

    def _open(self) -> Steps[Connection]:
        try:
            return (yield from Connection.open(self._address, self._tls))
        except OSError as error:
            raise Fault(str(error), "refused") from error

    def _exchange(
        self, connection: Connection, body: bytes, headers: bytes
    ) -> Steps[tuple[int, bytes]]:
        # The server runs nothing of a batch until it has all of it.
        fate: Fate = "closed" if body else "refused"
        try:
            yield from connection.send(
                b"%b%bContent-Length: %d\r\n\r\n%b" % (self._head, headers, len(body), body)
            )
            fate = "lost" if body else "refused"
            status, content = yield from connection.receive()
        except (OSError, ValueError) as error:
            connection.close()
            # No waiting will mend a bad certificate, or a server of another kind.
            if isinstance(error, ssl.SSLError | ValueError) and not isinstance(
                error, ssl.SSLEOFError | ssl.SSLZeroReturnError
            ):
                raise RatewellError(f"Ratewell at {self.name} cannot be used: {error}") from error
            if fate == "lost" and self._was_unread(error):
                fate = "closed"
            is_silent = isinstance(error, TimeoutError) and fate != "lost"
            raise Fault(str(error), "silent" if is_silent else fate) from error
        if status == 408:
            raise Fault("it closed the connection", "closed")
        if 502 <= status <= 504:
            raise Fault(f"a proxy answered {status}", fate)
        return status, content

    def _was_unread(self, error: Exception) -> bool:
        """Linux resets a Unix socket only if its peer closed with bytes unread.

        Over TCP a reset says no such thing, and our own error for a plain end has no errno.
        """
        is_reset = isinstance(error, OSError) and error.errno == errno.ECONNRESET
        return is_reset and isinstance(self._address, str) and sys.platform == "linux"
