"""Sends the calls of one turn of an event loop as one batch."""

import asyncio
from collections import deque
from collections.abc import Callable

from ._steps import run_async
from ._transport import Call, Result, Transport
from ._types import RatewellError

# The server's own limits.
MOST_CALLS = 128
MOST_BYTES = 64 * 1024
MOST_UNDER_WAY = 8

Waiting = tuple[Call, "asyncio.Future[Result]"]


def _settle(answer: "asyncio.Future[Result]", outcome: Result | Exception) -> None:
    if answer.done():
        return
    if isinstance(outcome, Exception):
        answer.set_exception(outcome)
    else:
        answer.set_result(outcome)


class _Queue:
    """The calls of one event loop."""

    def __init__(self, transport: Transport, on_empty: Callable[[], object]) -> None:
        self._transport = transport
        self._on_empty = on_empty
        self._waiting: deque[Waiting] = deque()
        self._senders: set[asyncio.Task[None]] = set()
        self._is_sender_due = False

    def add(self, waiting: Waiting) -> None:
        self._waiting.append(waiting)
        self._start_sender()

    def _start_sender(self) -> None:
        if self._waiting and not self._is_sender_due and len(self._senders) < MOST_UNDER_WAY:
            self._is_sender_due = True
            # Not a task at once, which an eager task factory would start before the turn is over.
            asyncio.get_running_loop().call_soon(self._take_batch)

    def _take_batch(self) -> None:
        """A call that is too large goes alone, so that only it is refused."""
        self._is_sender_due = False
        batch: list[Waiting] = []
        size = 0
        while self._waiting and len(batch) < MOST_CALLS:
            size += len(self._waiting[0][0][0]) + 1
            if batch and size > MOST_BYTES:
                break
            if not (waiting := self._waiting.popleft())[1].cancelled():
                batch.append(waiting)
        sender = asyncio.ensure_future(self._send(batch))
        self._senders.add(sender)
        sender.add_done_callback(lambda _: self._on_sent(sender, batch))
        self._start_sender()

    async def _send(self, batch: list[Waiting]) -> None:
        answers = self._transport.answers

        def fail_the_rest(error: RatewellError) -> None:
            # A queue that is moving is no silence, or under "allow" a flood would end the limits.
            while self._waiting and answers == self._transport.answers:
                _settle(self._waiting.popleft()[1], self._transport.outcome_of(error))

        if batch:
            steps = self._transport.send([call for call, _ in batch], fail_the_rest)
            for (_, answer), outcome in zip(batch, await run_async(steps, self._transport.timeout)):
                _settle(answer, outcome)

    def _on_sent(self, sender: "asyncio.Task[None]", batch: list[Waiting]) -> None:
        self._senders.remove(sender)
        if sender.cancelled() or sender.exception():
            for _, answer in batch:
                error = RatewellError("the call was interrupted, and may have run")
                error.__cause__ = None if sender.cancelled() else sender.exception()
                _settle(answer, error)
        self._start_sender()
        if not self._senders and not self._is_sender_due:
            self._on_empty()


class Batcher:
    """Belongs to no one event loop."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._queues: dict[asyncio.AbstractEventLoop, _Queue] = {}

    def call(self, call: Call) -> "asyncio.Future[Result]":
        loop = asyncio.get_running_loop()
        if (queue := self._queues.get(loop)) is None:
            queue = self._queues[loop] = _Queue(self._transport, lambda: self._queues.pop(loop))
        answer: asyncio.Future[Result] = loop.create_future()
        queue.add((call, answer))
        return answer
