"""As much HTTP as our calls need. The stock clients take longer than the rest of a call."""

import functools
import os
import re
import socket
import ssl
import time
from select import POLLIN, POLLOUT, poll

from typing_extensions import Self

from ._steps import Steps

# Balancers and firewalls may forget an idle connection without a word.
IDLE_SECONDS = 30
MOST_HEAD_BYTES = 64 * 1024
STATUS = re.compile(rb"http/1\.[01] (\d{3})")
LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d+)")
CHUNKED = re.compile(rb"\ntransfer-encoding:[^\r]*chunked")
CLOSES = re.compile(rb"\nconnection:[^\r]*close")

Address = str | tuple[str, int]
"""A Unix socket's path, or a host and port."""


def _dial(family: int, address: str | tuple[object, ...]) -> Steps[socket.socket]:
    dialed = socket.socket(family)
    try:
        dialed.setblocking(False)
        try:
            dialed.connect(address)
        except BlockingIOError:
            yield dialed, POLLOUT
            if error := dialed.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(error, os.strerror(error)) from None
        if family != socket.AF_UNIX:
            dialed.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except BaseException:
        dialed.close()
        raise
    return dialed


def _dial_any(address: Address) -> Steps[socket.socket]:
    if isinstance(address, str):
        return (yield from _dial(socket.AF_UNIX, address))
    *others, last = yield functools.partial(socket.getaddrinfo, *address, type=socket.SOCK_STREAM)
    for found in others:
        try:
            return (yield from _dial(found[0], found[4]))
        except OSError:
            continue
    return (yield from _dial(last[0], last[4]))


class Connection:
    """Carries one request at a time. A reply that is not HTTP raises ValueError."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._readable = poll()
        self._readable.register(connected, POLLIN)
        self._unread = b""
        self._usable_until = 0.0

    @classmethod
    def open(cls, address: Address, tls: ssl.SSLContext | None) -> Steps[Self]:
        """A TLS handshake happens with the first request."""
        dialed = yield from _dial_any(address)
        if tls is None:
            return cls(dialed)
        return cls(
            tls.wrap_socket(dialed, server_hostname=address[0], do_handshake_on_connect=False)
        )

    @property
    def stays_open(self) -> bool:
        return self._usable_until > time.monotonic()

    def is_usable(self) -> bool:
        """Whatever an idle connection has to read is its end."""
        return self.stays_open and not self._readable.poll(0)

    def send(self, data: bytes) -> Steps[None]:
        self._usable_until = 0.0
        while data:
            try:
                data = data[self._socket.send(data):]
            except (BlockingIOError, ssl.SSLWantWriteError):
                yield self._socket, POLLOUT
            except ssl.SSLWantReadError:
                yield self._socket, POLLIN

    def receive(self) -> Steps[tuple[int, bytes]]:
        """Returns the status and the body."""
        head = (yield from self._take_until(b"\r\n\r\n")).lower()
        if not (status := STATUS.match(head)):
            raise ValueError("its reply is not HTTP")
        stays_open = head.startswith(b"http/1.1") and not CLOSES.search(head)
        if length := LENGTH.search(head):
            body = yield from self._take(int(length[1]))
        elif CHUNKED.search(head):
            body = yield from self._take_chunks()
        else:
            while (yield from self._read()):
                pass
            body, stays_open = self._unread, False
        if stays_open and not self._unread:
            self._usable_until = time.monotonic() + IDLE_SECONDS
        return int(status[1]), body

    def close(self) -> None:
        self._socket.close()

    __del__ = close

    def _take_chunks(self) -> Steps[bytes]:
        body = b""
        while size := int((yield from self._take_until(b"\r\n")).partition(b";")[0], 16):
            body += (yield from self._take(size + 2))[:size]
        while (yield from self._take_until(b"\r\n")):
            pass
        return body

    def _take_until(self, mark: bytes) -> Steps[bytes]:
        while mark not in self._unread:
            if len(self._unread) > MOST_HEAD_BYTES:
                raise ValueError("its reply is not HTTP")
            if not (yield from self._read()):
                raise ConnectionResetError("it closed the connection")
        taken, _, self._unread = self._unread.partition(mark)
        return taken

    def _take(self, size: int) -> Steps[bytes]:
        while len(self._unread) < size:
            if not (yield from self._read()):
                raise ConnectionResetError("it closed the connection")
        taken, self._unread = self._unread[:size], self._unread[size:]
        return taken

    def _read(self) -> Steps[bool]:
        """Returns false at the end. A read takes a whole TLS record, so none hides from a poll."""
        while True:
            yield self._socket, POLLIN
            try:
                data = self._socket.recv(64 * 1024)
            except (BlockingIOError, ssl.SSLWantReadError):
                continue
            self._unread += data
            return bool(data)
