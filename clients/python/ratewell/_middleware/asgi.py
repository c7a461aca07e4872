import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, MutableMapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from typing_extensions import Unpack

from ._client import AsyncRatewell
from ._types import Decision, Options, RatewellError, Request

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


def _attributes_of(scope: Scope) -> dict[str, str | int | None]:
    address = scope["client"][0] if scope.get("client") else None
    path = scope["path"]
    # The application's routes, and so the rules, leave out the prefix that a proxy serves it under.
    if path.startswith((root := scope.get("app_root_path", scope.get("root_path", ""))) + "/"):
        path = path.removeprefix(root)
    return {
        # Starlette's TestClient calls itself this.
        "ip": "127.0.0.1" if address == "testclient" else address,
        "method": scope.get("method", "GET"),
        # Ratewell decodes the path, and so does the ASGI server.
        "path": quote(path, safe="/;:@,=", errors="replace"),
    }


def _headers_of(decision: Decision) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in decision.headers.items()]


async def _refuse(scope: Scope, send: Send, status: int, denial: Decision | None = None) -> None:
    if scope["type"] == "websocket":
        return await send({"type": "websocket.close"})
    problem: dict[str, object] = {"title": HTTPStatus(status).phrase, "status": status}
    headers = [(b"content-type", b"application/problem+json")]
    if denial is not None:
        headers += _headers_of(denial)
        problem["type"] = "https://iana.org/assignments/http-problem-types#quota-exceeded"
        problem["violated-policies"] = [
            limit.name for limit in denial.limits if not limit.allowed and not limit.shadow
        ]
    body = json.dumps(problem).encode()
    headers.append((b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


class RateLimitMiddleware:
    """Asks Ratewell about each request's address, method and path.

    `request` adds to what is asked: more attributes, a cost, or a key with a rate.
    """

    def __init__(
        self,
        app: Callable[[Scope, Receive, Send], Awaitable[None]],
        request: Callable[[Scope], Request | Awaitable[Request]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._app = app
        self._request = request
        self._ratewell = AsyncRatewell(**options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        try:
            decision = await self._ratewell.check(**await self._question(scope))
        except RatewellError as error:
            await _refuse(scope, send, error.status)
            raise
        if not decision:
            return await _refuse(scope, send, 429, decision)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = [*message.get("headers", ()), *_headers_of(decision)]
                message = {**message, "headers": headers}
            await send(message)

        await asyncio.sleep(decision.delay_ms / 1000)
        await self._app(scope, receive, send_with_headers)

    async def _question(self, scope: Scope) -> Request:
        given = self._request(scope) if self._request else Request()
        question = (await given if inspect.isawaitable(given) else given).copy()
        question["attributes"] = {**_attributes_of(scope), **question.get("attributes", {})}
        # With no address, a limit per ip would be skipped.
        if not question["attributes"]["ip"]:
            raise RatewellError(
                "the request has no client address; behind a Unix socket, have the ASGI server "
                "trust the proxy's X-Forwarded-For"
            )
        return question
