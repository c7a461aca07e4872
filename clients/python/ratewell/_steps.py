"""All I/O is written once, as a generator of the waits in it. These run such a generator."""

import asyncio
import select
import socket
from collections.abc import Callable, Generator
from typing import Any, TypeVar

Value = TypeVar("Value")

Wait = tuple[socket.socket, int]
"""Until the socket has this poll event. Silence is thrown in as a TimeoutError."""
Steps = Generator[Wait | Callable[[], Any], Any, Value]
"""A function is work that blocks, and is rare. Its result is sent in."""


def is_ready(connection: socket.socket, event: int, seconds: float = 0) -> bool:
    poller = select.poll()
    poller.register(connection, event)
    return bool(poller.poll(seconds * 1000))


def _silence(timeout: float) -> TimeoutError:
    return TimeoutError(f"no answer within {timeout * 1000:.0f} ms")


def run(steps: Steps[Value], timeout: float) -> Value:
    try:
        step = next(steps)
        while True:
            try:
                if isinstance(step, tuple) and not is_ready(*step, timeout):
                    raise _silence(timeout)
                result = None if isinstance(step, tuple) else step()
            except OSError as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        value: Value = end.value
        return value
    finally:
        steps.close()


async def run_async(steps: Steps[Value], timeout: float) -> Value:
    try:
        step = next(steps)
        while True:
            try:
                result = await (
                    _wait(*step, timeout) if isinstance(step, tuple) else asyncio.to_thread(step)
                )
            except OSError as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        value: Value = end.value
        return value
    finally:
        steps.close()


async def _wait(connection: socket.socket, event: int, timeout: float) -> None:
    """Leaves nothing with the loop, so that a connection can serve any other next."""
    loop = asyncio.get_running_loop()
    woken: asyncio.Future[bool] = loop.create_future()

    def wake(has_event: bool) -> None:
        if not woken.done():
            woken.set_result(has_event)

    reads, descriptor = event == select.POLLIN, connection.fileno()
    (loop.add_reader if reads else loop.add_writer)(descriptor, wake, True)
    timer = loop.call_later(timeout, wake, False)
    try:
        # A busy application must not pass for a silent server.
        if not await woken and not is_ready(connection, event):
            raise _silence(timeout)
    finally:
        timer.cancel()
        (loop.remove_reader if reads else loop.remove_writer)(descriptor)
