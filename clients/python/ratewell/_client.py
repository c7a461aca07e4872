import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from typing_extensions import Self, Unpack

from ._batcher import Batcher
from ._leases import Leases, new_id
from ._override import Override, OverrideRequest, RateOverrideRequest
from ._override_calls import lift_override, list_overrides, set_override
from ._scope import Reservation, real_cost_of
from ._steps import Steps, Value, run, run_async
from ._transport import Result, Transport, call_of, decision_of
from ._types import Decision, Options, RatewellDeniedError, Request


def _next_try_in(denial: Decision, deadline: float) -> float | None:
    """None if no retry can pass by the deadline."""
    if denial.retry_after_ms is None:
        return None
    wait = denial.retry_after_ms / 1000
    return wait if time.monotonic() + wait <= deadline else None


def _reserve_call(request: Request) -> dict[str, Any]:
    """With the id made here, the call is safe to repeat."""
    fields: dict[str, Any] = {**request, "call": "reserve"}
    if fields.get("reservation") is None:
        fields["reservation"] = new_id()
    return fields


def _reserved(call: dict[str, Any], result: Result) -> Decision:
    """It has the id even if Ratewell was unavailable, and that is allowed."""
    return decision_of(result | {"reservation": call["reservation"] if result["allowed"] else None})


def _wait_or_raise(denial: Decision, deadline: float) -> float:
    if (wait := _next_try_in(denial, deadline)) is None:
        raise RatewellDeniedError(denial)
    return wait


class Ratewell:
    """Calls a Ratewell server. One can be shared by threads, and survives a fork."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._transport = Transport(options)
        self._leases = Leases(self._transport)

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

    def reserve(self, **request: Unpack[Request]) -> Decision:
        """A check that remembers what it took, under the request's `reservation` or a new id."""
        call = _reserve_call(request)
        return _reserved(call, self._transport.call(call_of(call)))

    def renew(self, **request: Unpack[Request]) -> Decision:
        """Starts the reservation's `ttl` again."""
        return self._call("renew", request)

    def settle(self, **request: Unpack[Request]) -> Decision:
        """Ends the reservation: frees its slots, and corrects each charge to the request's cost."""
        return self._call("settle", request)

    @contextmanager
    def reservation(
        self, *, timeout: float = 0, **request: Unpack[Request]
    ) -> Iterator[Reservation]:
        """Reserves, renews while the block runs, and settles however that ends.

        A denial raises `RatewellDeniedError`. With a `timeout`, it first waits as `acquire` does.
        """
        deadline = time.monotonic() + timeout
        while True:
            call = _reserve_call(request)
            if (result := self._leases.take(call))["allowed"]:
                break
            time.sleep(_wait_or_raise(decision_of(result), deadline))
        lease, held = self._leases.keep(call, result), None
        try:
            time.sleep(result["delay_ms"] / 1000)
            yield (held := Reservation(_reserved(call, result | {"delay_ms": 0}), lease))
        finally:
            self._leases.settle(lease, real_cost_of(held, lease))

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

    def block(self, **request: Unpack[OverrideRequest]) -> Override:
        """Denies the requests that match, on every server. Doing so again keeps the later end."""
        return self._run(set_override(self._transport, "block", request))

    def exempt(self, **request: Unpack[OverrideRequest]) -> Override:
        """Lets the requests that match pass uncharged, unless they are blocked."""
        return self._run(set_override(self._transport, "exempt", request))

    def override(self, **request: Unpack[RateOverrideRequest]) -> Override:
        """Gives the requests that match another rate under one limit. What they have used stays."""
        return self._run(set_override(self._transport, "rate", request))

    def overrides(self) -> list[Override]:
        """All that are in force, newest first."""
        return self._run(list_overrides(self._transport))

    def lift(self, id: str) -> Override | None:
        """Ends an override and returns it, or None if there is none with this id."""
        return self._run(lift_override(self._transport, id))

    def close(self) -> None:
        self._transport.route.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, operation: str, request: Request) -> Decision:
        return decision_of(self._transport.call(call_of({**request, "call": operation})))

    def _run(self, steps: Steps[Value]) -> Value:
        return run(steps, self._transport.timeout)


class AsyncRatewell:
    """The calls of `Ratewell`, for asyncio. Those that are made together travel together."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._transport = Transport(options)
        self._batcher = Batcher(self._transport)
        self._leases = Leases(self._transport)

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

    async def reserve(self, **request: Unpack[Request]) -> Decision:
        call = _reserve_call(request)
        return _reserved(call, await self._batcher.call(call_of(call)))

    async def renew(self, **request: Unpack[Request]) -> Decision:
        return await self._call("renew", request)

    async def settle(self, **request: Unpack[Request]) -> Decision:
        return await self._call("settle", request)

    @asynccontextmanager
    async def reservation(
        self, *, timeout: float = 0, **request: Unpack[Request]
    ) -> AsyncIterator[Reservation]:
        deadline = time.monotonic() + timeout
        while True:
            call = _reserve_call(request)
            if (result := await self._leases.take_async(self._batcher, call))["allowed"]:
                break
            await asyncio.sleep(_wait_or_raise(decision_of(result), deadline))
        lease, held = self._leases.keep(call, result), None
        try:
            if result["delay_ms"]:
                await asyncio.sleep(result["delay_ms"] / 1000)
            yield (held := Reservation(_reserved(call, result | {"delay_ms": 0}), lease))
        finally:
            await self._leases.settle_async(self._batcher, lease, real_cost_of(held, lease))

    async def acquire(self, *, timeout: float, **request: Unpack[Request]) -> Decision:
        deadline = time.monotonic() + timeout
        while not (decision := await self.check(**request)):
            if (wait := _next_try_in(decision, deadline)) is None:
                return decision
            await asyncio.sleep(wait)
        await asyncio.sleep(decision.delay_ms / 1000)
        return dataclasses.replace(decision, delay_ms=0)

    async def block(self, **request: Unpack[OverrideRequest]) -> Override:
        return await self._run(set_override(self._transport, "block", request))

    async def exempt(self, **request: Unpack[OverrideRequest]) -> Override:
        return await self._run(set_override(self._transport, "exempt", request))

    async def override(self, **request: Unpack[RateOverrideRequest]) -> Override:
        return await self._run(set_override(self._transport, "rate", request))

    async def overrides(self) -> list[Override]:
        return await self._run(list_overrides(self._transport))

    async def lift(self, id: str) -> Override | None:
        return await self._run(lift_override(self._transport, id))

    async def aclose(self) -> None:
        self._transport.route.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _call(self, operation: str, request: Request) -> Decision:
        return decision_of(await self._batcher.call(call_of({**request, "call": operation})))

    async def _run(self, steps: Steps[Value]) -> Value:
        return await run_async(steps, self._transport.timeout)
