"""Keeps reservations open until they are settled."""

import asyncio
import logging
import math
import os
import threading
import time
from typing import Any

from ._batcher import MOST_BYTES, MOST_CALLS, Batcher
from ._steps import run
from ._transport import Call, Result, Transport, call_of
from ._types import RatewellError, RatewellUnavailableError

DEFAULT_TTL_MS = 60_000
RETRY_SECONDS = 1
IDLE_SECONDS = 30


def new_id() -> str:
    return os.urandom(16).hex()


class Lease:
    def __init__(self, request: dict[str, Any], taken: Result) -> None:
        ttl_ms: int = taken.get("ttl_ms", DEFAULT_TTL_MS)
        self.is_empty = taken.get("limits") == [] and not taken["degraded"]
        """Nothing was taken, as under an exemption, so nothing can be lost."""
        self.request = {name: value for name, value in request.items() if name != "after"}
        self.request |= {"cost": None, "ttl": f"{ttl_ms}ms"}
        self.ttl = ttl_ms / 1000
        self.next_call = call_of({**self.request, "call": "renew"})
        # Two renewals in a row may fail.
        self.interval = self.ttl / 3
        self.due_at = time.monotonic() + self.interval
        self.given_up_at = math.inf
        self.expires_at = time.monotonic() + self.ttl

    @property
    def is_ended(self) -> bool:
        return self.given_up_at < math.inf


def _is_worth_repeating(outcome: Result | BaseException) -> bool:
    if isinstance(outcome, RatewellError):
        return outcome.status == 503
    return isinstance(outcome, BaseException) or "applied" not in outcome


def _has_missed(outcome: Result | BaseException) -> bool:
    if isinstance(outcome, dict):
        return outcome.get("applied") is False and bool(outcome["limits"])
    return isinstance(outcome, RatewellError) and outcome.status == 400


class Leases:
    """Thread-safe. A thread of its own renews, so a busy event loop loses no reservation.

    That thread also repeats, for a `ttl`, a settlement that has failed or was interrupted.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._start_afresh()

    def keep(self, request: dict[str, Any], result: Result) -> Lease:
        """The request has the reservation's id."""
        # A child leaves the parent's reservations to the parent.
        if self._process != os.getpid():
            self._start_afresh()
        lease = Lease(request, result)
        with self._changed:
            self._open.add(lease)
            self._wake_for(lease)
        return lease

    def settle(self, lease: Lease, real: dict[str, Any] | None = None) -> None:
        """Raises only for a real cost that is malformed."""
        if call := self._end(lease, real):
            [outcome] = run(self._transport.send([call]), self._transport.timeout)
            self._on_answer(lease, call, outcome)
            self._raise_if_refused(outcome)

    async def settle_async(
        self, batcher: Batcher, lease: Lease, real: dict[str, Any] | None = None
    ) -> None:
        """It goes on even if the caller is cancelled."""
        if call := self._end(lease, real):
            answer = batcher.call(call)
            answer.add_done_callback(
                lambda _: self._on_answer(lease, call, answer.exception() or answer.result())
            )
            await asyncio.wait([answer])
            self._raise_if_refused(answer.exception())

    def settle_soon(self, lease: Lease, real: dict[str, Any] | None = None) -> None:
        """Waits for nothing."""
        self._end(lease, real, pause=0)

    def take(self, request: dict[str, Any]) -> Result:
        """If the reply is lost for good, whatever the call has taken is given back."""
        try:
            return self._transport.call(call_of(request))
        except RatewellUnavailableError as error:
            self._cancel_if_need_be(request, error)
            raise

    async def take_async(self, batcher: Batcher, request: dict[str, Any]) -> Result:
        """Likewise, and also if the caller is cancelled."""
        answer = batcher.call(call_of(request))
        try:
            return await asyncio.shield(answer)
        except (asyncio.CancelledError, RatewellUnavailableError):
            answer.add_done_callback(
                lambda _: self._cancel_if_need_be(request, answer.exception() or answer.result())
            )
            raise

    def _cancel_if_need_be(self, request: dict[str, Any], outcome: Result | BaseException) -> None:
        if isinstance(outcome, dict) and "reservation" in outcome:
            self.settle_soon(self.keep(request, outcome), {"cost": 0})
        elif isinstance(outcome, RatewellUnavailableError) and outcome.may_have_run:
            self.settle_soon(self.keep(request, {}), {"cost": 0})

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        # Its lock is reentrant, as it must be for a finalizer.
        self._changed = threading.Condition()
        self._open: set[Lease] = set()
        self._wakes_at = math.inf
        self._has_thread = False

    def _end(self, lease: Lease, real: dict[str, Any] | None, pause: float = 1) -> Call | None:
        if lease.is_ended or self._process != os.getpid():
            return None
        plain = {**lease.request, "call": "settle"}
        with self._changed:
            lease.next_call = call_of(plain)
            lease.interval = min(RETRY_SECONDS, lease.interval)
            lease.due_at = time.monotonic() + pause * lease.interval
            lease.given_up_at = time.monotonic() + lease.ttl
            self._wake_for(lease)
            # Last, so that the slots come back even if this is no JSON.
            if real:
                lease.next_call = call_of(plain | real)
        return lease.next_call

    @staticmethod
    def _raise_if_refused(outcome: Result | BaseException | None) -> None:
        if isinstance(outcome, RatewellError) and outcome.status == 400:
            raise outcome

    def _on_answer(self, lease: Lease, call: Call, outcome: Result | BaseException) -> None:
        if call[1] == "renew":
            if isinstance(outcome, dict) and "applied" in outcome:
                is_renewed = outcome["applied"] or not outcome["limits"]
                lease.expires_at = lease.due_at - lease.interval + lease.ttl if is_renewed else 0
            return
        with self._changed:
            plain = call_of({**lease.request, "call": "settle"})
            if call != plain and not lease.is_empty and _has_missed(outcome):
                logging.getLogger("ratewell").warning(
                    "a reservation's real cost may not have counted: it had already ended, the "
                    "cost was malformed, or its attributes were changed to another subject"
                )
                lease.next_call, lease.due_at = plain, 0
                return self._wake_for(lease)
            if not _is_worth_repeating(outcome):
                self._open.discard(lease)

    def _wake_for(self, lease: Lease) -> None:
        if not self._has_thread:
            self._has_thread = True
            threading.Thread(target=self._work, name="ratewell", daemon=True).start()
        elif lease.due_at < self._wakes_at:
            self._wakes_at = lease.due_at
            self._changed.notify()

    def _work(self) -> None:
        while due := self._wait_for_due():
            longest = max(len(call[0]) for _, call in due) + 1
            size = max(min(MOST_CALLS, MOST_BYTES // longest), 1)
            for start in range(0, len(due), size):
                some = due[start:start + size]
                steps = self._transport.send([call for _, call in some])
                for (lease, call), outcome in zip(some, run(steps, self._transport.timeout)):
                    self._on_answer(lease, call, outcome)

    def _wait_for_due(self) -> list[tuple[Lease, Call]]:
        """Nothing once the thread has been idle for long enough to end."""
        with self._changed:
            while not (due := self._take_due(time.monotonic())):
                self._wakes_at = min((each.due_at for each in [*self._open]), default=math.inf)
                was_idle = not self._open
                self._changed.wait(min(self._wakes_at - time.monotonic(), IDLE_SECONDS))
                if was_idle and not self._open and self._wakes_at == math.inf:
                    self._has_thread = False
                    break
            return due

    def _take_due(self, now: float) -> list[tuple[Lease, Call]]:
        due = []
        for lease in [*self._open]:
            if now > lease.given_up_at:
                self._open.discard(lease)
                logging.getLogger("ratewell").warning("a reservation was left to expire")
            # Renewals that are nearly due go along, so that the thread wakes seldom.
            elif now >= lease.due_at - (0 if lease.is_ended else lease.interval / 4):
                lease.due_at = now + lease.interval
                due.append((lease, lease.next_call))
        return due
