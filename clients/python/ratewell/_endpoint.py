import errno
import os
import re
import ssl
import sys
from collections import deque
from typing import Literal, NamedTuple
from urllib.parse import quote, urlsplit

from ._answer import detail_of, parsed
from ._connection import Address, Connection
from ._steps import Steps
from ._types import RatewellError

MOST_IDLE_CONNECTIONS = 32

Fate = Literal["closed", "refused", "silent", "lost"]
"""`closed` is an old connection that ended first. Only a `lost` message may have run."""


class Fault(Exception):
    def __init__(self, message: str, fate: Fate) -> None:
        super().__init__(message)
        self.fate = fate


class Message(NamedTuple):
    method: bytes
    target: bytes
    """Under the server's URL, and escaped."""
    headers: bytes
    """Whole lines."""
    body: bytes


def batch_of(body: bytes, headers: bytes) -> Message:
    return Message(b"POST", b"v1/batch", b"Content-Type: application/jsonl\r\n" + headers, body)


GREETING = batch_of(b"", b"")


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
        self._root = quote(parts.path.rstrip("/"), safe="/%").encode()
        self._host = host.encode()
        self._idle: deque[Connection] = deque(maxlen=MOST_IDLE_CONNECTIONS)
        self._process = os.getpid()

    def send(self, message: Message) -> Steps[tuple[int, bytes]]:
        """Returns the status and the body, or raises a Fault or RatewellError."""
        connection = self._take_idle()
        if connection is None:
            # A new connection first carries an empty batch. A server that is stopping or stuck
            # then fails that, and the real message is known not to have run.
            connection = yield from self._open()
            greeted = yield from self._exchange(connection, GREETING)
            if greeted[0] != 200:
                return greeted
            if not connection.stays_open:
                connection = yield from self._open()
        reply = yield from self._exchange(connection, message)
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

    def _exchange(self, connection: Connection, message: Message) -> Steps[tuple[int, bytes]]:
        method, target, headers, body = message
        # The server runs nothing of a message until it has all of it.
        fate: Fate = "refused" if message is GREETING else "closed"
        try:
            yield from connection.send(
                b"%b %b/%b HTTP/1.1\r\nHost: %b\r\n%bContent-Length: %d\r\n\r\n%b"
                % (method, self._root, target, self._host, headers, len(body), body)
            )
            fate = "refused" if message is GREETING else "lost"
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
        # A batch has its problems inside it, but other routes say with a 503 that Redis has failed.
        if status == 503 and target != GREETING.target and detail_of(parsed(content)):
            return status, content
        if 502 <= status <= 504:
            raise Fault(f"a proxy answered {status}", fate)
        return status, content

    def _was_unread(self, error: Exception) -> bool:
        """Linux resets a Unix socket only if its peer closed with bytes unread.

        Over TCP a reset says no such thing, and our own error for a plain end has no errno.
        """
        is_reset = isinstance(error, OSError) and error.errno == errno.ECONNRESET
        return is_reset and isinstance(self._address, str) and sys.platform == "linux"
