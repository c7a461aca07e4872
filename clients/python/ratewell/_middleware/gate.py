"""All that a middleware does, apart from reading its framework's request and responding."""

import asyncio
import json
import logging
import os
import time
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, NamedTuple, cast
from uuid import UUID

from .._batcher import Batcher
from .._leases import Leases, new_id
from .._transport import Result, Transport, call_of
from .._types import Algorithm, Options, RatewellError, Request, reject_unknown
from .own_limit import own_limit_of
from .passage import Passage, problem_of, receipts_of
from .slots import Slots

Addition = Callable[[Any], Any]
"""Takes the framework's request, and gives a `Request` with more attributes, a cost or a rate."""


class MiddlewareOptions(Options, total=False):
    rate: str
    """A limit of this middleware's own, such as "100/minute", in place of the rules."""
    burst: int
    algorithm: Algorithm
    name: str
    """What the limit's state belongs to. A period above an hour needs one."""
    key: str | int | Callable[[Any], Any]
    """Whom to count, from the framework's request. Where that is None, the client's address."""


class Reader(NamedTuple):
    """How to read a framework's request. Each is asked only if it is needed."""

    ip: Callable[[Any], str | None]
    method: Callable[[Any], str]
    path: Callable[[Any], str]
    ids: Callable[[Any], dict[str, str]]
    """The `request_id` and `traceparent` that it has, for the decision log."""
    raw: Callable[[Any], MutableMapping[str, Any]]
    """The ASGI scope or WSGI environment, which remembers the gates before this one."""

    def inside(self, attribute: str) -> "Reader":
        """For a request that has ours as an attribute."""
        def through(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
            return lambda outer: read(getattr(outer, attribute))
        return Reader(*map(through, self))


class Refusal(NamedTuple):
    status: int
    problem: dict[str, object]
    headers: dict[str, str]

    def response(self) -> tuple[dict[str, str], bytes]:
        """All the headers, and the body."""
        body = json.dumps(self.problem).encode()
        framing = {"content-type": "application/problem+json", "content-length": str(len(body))}
        return self.headers | framing, body


Question = dict[str, Any]
Verdict = tuple[Passage, Refusal | None, Slots | None]


def _refusal_for(error: RatewellError) -> Refusal:
    """The visitor learns nothing of the cause."""
    logging.getLogger("ratewell").error("%s", error)
    return Refusal(error.status, problem_of(error.status), {})


class Gate:
    def __init__(self, request: Addition | None, options: MiddlewareOptions, read: Reader) -> None:
        reject_unknown(options, [*MiddlewareOptions.__annotations__, "request"])
        embedded = options.get("embedded")
        has_rules = (isinstance(embedded, dict) and embedded.get("rules")) or any(
            map(os.environ.get, ("RATEWELL_RULES", "RATEWELL_RATE"))
        )
        if embedded and not (has_rules or options.get("rate") or request):
            raise TypeError('an embedded middleware needs a rate, or embedded={"rules": ...}')
        self._transport = Transport(cast(Options, {
            name: value for name, value in options.items() if name in Options.__annotations__
        }))
        self._own_limit: dict[str, Any] = own_limit_of(
            options.get("rate"), options.get("burst"), options.get("algorithm"), options.get("name")
        )
        self._key = options.get("key")
        self._request = request
        self._read = read
        self._batcher = Batcher(self._transport)
        self._leases = Leases(self._transport)
        self._destination = self._transport.route.destination

    def judge(self, incoming: object) -> Verdict:
        try:
            fields = self._question(incoming, *self._ask_application(incoming))
            result = (self._leases.take(fields) if "reservation" in fields
                      else self._transport.call(call_of(fields)))
        except RatewellError as error:
            return Passage(), _refusal_for(error), None
        verdict = self._verdict(incoming, fields, result)
        if result["delay_ms"]:
            time.sleep(result["delay_ms"] / 1000)
        return verdict

    async def judge_async(self, incoming: object) -> Verdict:
        try:
            key, added = self._ask_application(incoming)
            key = await key if hasattr(key, "__await__") else key
            added = await added if hasattr(added, "__await__") else added
            answer, reserving = self._start_call(self._question(incoming, key, added))
            result = await answer
        except RatewellError as error:
            return Passage(), _refusal_for(error), None
        verdict = self._verdict(incoming, reserving, result)
        if result["delay_ms"]:
            await asyncio.sleep(result["delay_ms"] / 1000)
        return verdict

    def _start_call(self, question: Question) -> tuple[Awaitable[Result], Question | None]:
        """Gives the question back only for a lease: all that waits is work for the collector."""
        if "reservation" in question:
            return self._leases.take_async(self._batcher, question), question
        return self._batcher.call(call_of(question)), None

    def _ask_application(self, incoming: object) -> tuple[Any, Any]:
        key = self._key(incoming) if callable(self._key) else self._key
        return key, self._request(incoming) if self._request else None

    def _question(self, incoming: object, key: object, added: Request | None) -> Question:
        if added:
            reject_unknown(added, Request.__annotations__)
        if added and added.get("key") not in (None, ""):
            key = added["key"]
        # Identifiers are often UUIDs, which JSON does not have.
        key = None if key == "" else str(key) if type(key) is UUID else key
        fields = {**self._own_limit, **(added or {}), "key": key}
        for name, value in self._read.ids(incoming).items():
            fields[name] = value[:128]
        if after := receipts_of(self._read.raw(incoming), self._destination):
            fields["after"] = after

        # Even where another key is counted, the address may be blocked.
        own = {"ip": self._read.ip(incoming)}
        if not self._own_limit:
            own["method"], own["path"] = self._read.method(incoming), self._read.path(incoming)
        attributes = fields["attributes"] = {**own, **(fields.get("attributes") or {})}
        # With no address, a limit per ip would be skipped.
        if not attributes["ip"] and not (self._own_limit and key is not None):
            raise RatewellError(
                "the request has no client address; behind a Unix socket, give uvicorn "
                "--forwarded-allow-ips, or under WSGI set REMOTE_ADDR, as Werkzeug's ProxyFix does"
            )
        if key is None and (self._own_limit or self._key):
            fields["key"] = attributes["ip"]
        # Any rule may be a concurrency limit, whose slots are taken under an id.
        if not fields.get("rate"):
            fields["reservation"] = new_id()
        return fields

    def _verdict(self, incoming: object, question: Question | None, result: Result) -> Verdict:
        passage = Passage.of(self._read.raw(incoming))
        passage.record(self._destination, result)
        refusal = Refusal(429, passage.problem, passage.headers) if passage.problem else None
        if question is None or "reservation" not in result:
            return passage, refusal, None
        lease = self._leases.keep(question, result)
        return passage, refusal, Slots(self._leases, self._batcher, lease)
