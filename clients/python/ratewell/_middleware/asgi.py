import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

from typing_extensions import Unpack

from .._types import RatewellError, Request
from .gate import Gate, MiddlewareOptions, Reader, Refusal
from .passage import Passage
from .slots import Slots

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


def _address_of(scope: Scope) -> str | None:
    address = scope["client"][0] if scope.get("client") else None
    # Starlette's TestClient calls itself this.
    return "127.0.0.1" if address == "testclient" else address


def _path_of(scope: Scope) -> str:
    path = scope["path"]
    # The application's routes, and so the rules, leave out the prefix that a proxy serves it under.
    if path.startswith((root := scope.get("app_root_path", scope.get("root_path", ""))) + "/"):
        path = path.removeprefix(root)
    # Ratewell decodes the path, and so does the ASGI server.
    return quote(path, safe="/;:@,=", errors="replace")


ID_FIELDS = {b"x-request-id": "request_id", b"traceparent": "traceparent"}


def _ids_of(scope: Scope) -> dict[str, str]:
    return {ID_FIELDS[name]: value.decode("latin-1")
            for name, value in scope.get("headers", ()) if name in ID_FIELDS}


READER = Reader(
    _address_of, lambda scope: scope.get("method", "GET"), _path_of, _ids_of, lambda raw: raw
)


def _is_in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _encoded(headers: dict[str, str]) -> dict[bytes, bytes]:
    return {name.encode(): value.encode() for name, value in headers.items()}


def _adding_headers(send: Send, passage: Passage) -> Send:
    def send_with_headers(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            # Gates further in have set some of these already.
            ours = _encoded(passage.headers)
            others = [each for each in message.get("headers", ()) if each[0] not in ours]
            message = {**message, "headers": [*others, *ours.items()]}
        return send(message)

    return send_with_headers


async def _refuse(scope: Scope, send: Send, refusal: Refusal) -> None:
    if scope["type"] == "websocket":
        return await send({"type": "websocket.close"})
    headers, body = refusal.response()
    await send({"type": "http.response.start", "status": refusal.status,
                "headers": [*_encoded(headers).items()]})
    await send({"type": "http.response.body", "body": body})


@asynccontextmanager
async def _holding(
    slots: Slots, receive: Receive, send: Send
) -> AsyncIterator[tuple[Receive, Send]]:
    """Frees the slots when the response ends, the visitor hangs up, or the application fails."""
    inbox: asyncio.Queue[Message | Exception] = asyncio.Queue(1)

    # A server tells of a hang-up only when it is asked, and most applications never ask.
    async def listen() -> None:
        last: Message | Exception
        try:
            while not (last := await receive())["type"].endswith(".disconnect"):
                await inbox.put(last)
            await slots.free_async()
        except Exception as error:
            last = error
        while True:
            await inbox.put(last)

    async def receive_from_inbox() -> Message:
        if isinstance(message := await inbox.get(), Exception):
            raise message
        return message

    async def free_and_send(message: Message) -> None:
        # First, so that the visitor's next request finds them free.
        if message["type"] == "http.response.body" and not message.get("more_body"):
            await slots.free_async()
        await send(message)

    listener = asyncio.ensure_future(listen())
    try:
        yield receive_from_inbox, free_and_send
    finally:
        listener.cancel()
        await slots.free_async()


class RateLimitMiddleware:
    """Limits an ASGI application. `request` and `key` are given the scope, and may be async."""

    def __init__(
        self,
        app: Callable[[Scope, Receive, Send], Awaitable[None]],
        request: Callable[[Scope], Request | Awaitable[Request]] | None = None,
        **options: Unpack[MiddlewareOptions],
    ) -> None:
        self._app = app
        self._failure: Exception | None = None
        try:
            self._gate = Gate(request, options, READER)
        except (RatewellError, TypeError, ValueError) as error:
            if not _is_in_event_loop():
                raise
            # Starlette makes its middleware as the server starts, and a server takes an error there
            # for an application that has no lifespan.
            self._failure = error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._failure:
            if scope["type"] == "lifespan":
                await receive()
                await send({"type": "lifespan.startup.failed", "message": str(self._failure)})
            raise self._failure.with_traceback(None)
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        passage, refusal, slots = await self._gate.judge_async(scope)
        if refusal:
            return await _refuse(scope, send, refusal)
        send_with_headers = _adding_headers(send, passage)
        if not slots:
            return await self._app(scope, receive, send_with_headers)
        async with _holding(slots, receive, send_with_headers) as channels:
            await self._app(scope, *channels)
