"""One HTTP exchange with the server."""

import asyncio
import dataclasses
import json
import logging
import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import urllib3

from ._types import (
    Decision,
    LimitDecision,
    Options,
    RatewellError,
    RatewellUnavailableError,
    Request,
    SkippedLimit,
)

CONNECTIONS = 32
RELAYED_HEADERS = ("ratelimit", "x-ratelimit", "retry-after")

Record = TypeVar("Record", Decision, LimitDecision, SkippedLimit)


def _record(kind: type[Record], fields: dict[str, Any]) -> Record:
    """A newer server may send more fields."""
    known = {field.name for field in dataclasses.fields(kind)}
    return kind(**{name: value for name, value in fields.items() if name in known})


def _content_of(response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    try:
        return dict(response.json())
    except (ValueError, TypeError):
        return {}


def _is_misconfigured_tls(error: Exception) -> bool:
    return isinstance(error, urllib3.exceptions.SSLError) and not any(
        isinstance(cause, ssl.SSLEOFError) for cause in error.args
    )


class Transport:
    """Thread-safe. It keeps its connections, and never sends a call twice."""

    def __init__(self, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option {min(unknown)!r}; expected one of: {known}")
        self._url = options.get("url") or os.environ.get("RATEWELL_URL") or "http://127.0.0.1:8080"
        self._token = (options.get("token") or os.environ.get("RATEWELL_ADMIN_TOKEN", "")).strip()
        self._timeout = options.get("timeout", 1.0)
        self._on_unavailable = options.get("on_unavailable", "raise")
        self._ssl_context = options.get("ssl_context")

        address = urllib3.util.parse_url(self._url)
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("Ratewell's URL must be like http://127.0.0.1:8080")
        if self._on_unavailable not in ("raise", "allow"):
            raise ValueError('on_unavailable must be "raise" or "allow"')
        if not (self._timeout and self._timeout > 0):
            raise ValueError("timeout must be a number of seconds above 0")
        self._answers = 0
        self._has_warned = False
        self._where = f"Ratewell at {address.scheme}://{address.netloc}"
        self._open()

    def call(self, operation: str, request: Request) -> Decision:
        self._reopen_if_needed()
        headers = {"Content-Type": "application/json"}
        if self._token and operation in ("refund", "reset"):
            headers["Authorization"] = f"Bearer {self._token}"
        body = json.dumps({**request, "attributes": dict(request.get("attributes") or {})})
        try:
            response = self._pool.request(
                "POST", f"{self._url.rstrip('/')}/v1/{operation}", body=body, headers=headers
            )
        except urllib3.exceptions.ReadTimeoutError:
            return self._timed_out()
        except urllib3.exceptions.HTTPError as error:
            if _is_misconfigured_tls(error):
                raise RatewellError(f"{self._where} cannot be used: {error}") from error
            return self._unavailable(str(error.__cause__ or error))
        return self._decision_from(response)

    async def call_async(self, operation: str, request: Request) -> Decision:
        """On a thread, so that a client belongs to no one event loop."""
        self._reopen_if_needed()
        answer = asyncio.wrap_future(self._threads.submit(self.call, operation, request))
        # A queue that is moving is no silence, or under "allow" a flood would end the limits.
        answers = None
        try:
            while not answer.done() and answers != self._answers:
                answers = self._answers
                await asyncio.wait([answer], timeout=self._timeout)
            return answer.result() if answer.done() else self._timed_out()
        finally:
            answer.cancel()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.clear()
        self._process = 0

    def _open(self) -> None:
        self._threads = ThreadPoolExecutor(CONNECTIONS, "ratewell")
        self._pool = urllib3.PoolManager(
            maxsize=CONNECTIONS,
            retries=False,
            timeout=urllib3.Timeout(total=self._timeout),
            ssl_context=self._ssl_context,
        )
        self._process = os.getpid()

    def _reopen_if_needed(self) -> None:
        """After `close`, or a fork: two processes on one connection would mix up their answers."""
        if self._process != os.getpid():
            self._open()

    def _decision_from(self, response: urllib3.BaseHTTPResponse) -> Decision:
        content = _content_of(response)
        if "detail" not in content and response.status in (502, 503, 504):
            return self._unavailable(f"a proxy answered {response.status}")
        self._answers += 1
        self._has_warned = False
        if response.status in (200, 429) and "limits" in content:
            return _record(Decision, content | {
                "limits": [_record(LimitDecision, limit) for limit in content["limits"]],
                "skipped": [_record(SkippedLimit, limit) for limit in content["skipped"]],
                "headers": {name.lower(): value for name, value in response.headers.items()
                            if name.lower().startswith(RELAYED_HEADERS)},
            })
        detail = content.get("detail", "that is no decision; is the URL right?")
        raise RatewellError(f"{self._where} answered {response.status}: {detail}",
                            response.status if response.status in (400, 503) else 500)

    def _timed_out(self) -> Decision:
        return self._unavailable(f"no answer within {self._timeout * 1000:.0f} ms")

    def _unavailable(self, why: str) -> Decision:
        message = f"{self._where} is unreachable: {why}"
        if self._on_unavailable != "allow":
            raise RatewellUnavailableError(message, 503)
        if not self._has_warned:
            logging.getLogger("ratewell").warning("%s; allowing all until it answers", message)
        self._has_warned = True
        return Decision(allowed=True, degraded=True)
