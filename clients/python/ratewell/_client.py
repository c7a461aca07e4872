import asyncio
import dataclasses
import time

from typing_extensions import Self, Unpack

from ._batcher import Batcher
from ._transport import Transport, call_of, decision_of
from ._types import Decision, Options, Request


def _next_try_in(denial: Decision, deadline: float) -> float | None:
    """None if no retry can pass by the deadline."""
    if denial.retry_after_ms is None:
        return None
    wait = denial.retry_after_ms / 1000
    return wait if time.monotonic() + wait <= deadline else None


class Ratewell:
    """Calls a Ratewell server. One can be shared by threads, and survives a fork."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._transport = Transport(options)

    def check(self, **request: Unpack[Request]) -> Decision:
        """Decides, and charges every limit that applies or none."""
        return self._call("check", request)

    def peek(self, **request: Unpack[Request]) -> Decision:
        """What `check` would say. Charges nothing."""
        return self._call("peek", request)

    def charge(self, **request: Unpack[Request]) -> Decision:
        """Records a cost that is already spent, even if that leaves a debt."""
        return self._call("charge", request)

    def refund(self, **request: Unpack[Request]) -> Decision:
        """Gives a cost back."""
        return self._call("refund", request)

    def reset(self, **request: Unpack[Request]) -> Decision:
        """Forgets the request's subject."""
        return self._call("reset", request)

    def acquire(self, *, timeout: float, **request: Unpack[Request]) -> Decision:
        """Checks until admitted, then sleeps any delay.

        Returns the denial as soon as it is clear that admission would take over `timeout` seconds.
        """
        deadline = time.monotonic() + timeout
        while not (decision := self.check(**request)):
            if (wait := _next_try_in(decision, deadline)) is None:
                return decision
            time.sleep(wait)
        time.sleep(decision.delay_ms / 1000)
        return dataclasses.replace(decision, delay_ms=0)

    def close(self) -> None:
        self._transport.route.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, operation: str, request: Request) -> Decision:
        return decision_of(self._transport.call(call_of({**request, "call": operation})))


class AsyncRatewell:
    """The calls of `Ratewell`, for asyncio. Those that are made together travel together."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._transport = Transport(options)
        self._batcher = Batcher(self._transport)

    async def check(self, **request: Unpack[Request]) -> Decision:
        return await self._call("check", request)

    async def peek(self, **request: Unpack[Request]) -> Decision:
        return await self._call("peek", request)

    async def charge(self, **request: Unpack[Request]) -> Decision:
        return await self._call("charge", request)

    async def refund(self, **request: Unpack[Request]) -> Decision:
        return await self._call("refund", request)

    async def reset(self, **request: Unpack[Request]) -> Decision:
        return await self._call("reset", request)

    async def acquire(self, *, timeout: float, **request: Unpack[Request]) -> Decision:
        deadline = time.monotonic() + timeout
        while not (decision := await self.check(**request)):
            if (wait := _next_try_in(decision, deadline)) is None:
                return decision
            await asyncio.sleep(wait)
        await asyncio.sleep(decision.delay_ms / 1000)
        return dataclasses.replace(decision, delay_ms=0)

    async def aclose(self) -> None:
        self._transport.route.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _call(self, operation: str, request: Request) -> Decision:
        return decision_of(await self._batcher.call(call_of({**request, "call": operation})))
