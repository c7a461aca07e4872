from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from typing_extensions import Unpack

from .._types import Request
from .gate import Gate, MiddlewareOptions, Reader
from .slots import Slots

Environment = dict[str, Any]
Headers = list[tuple[str, str]]

ID_FIELDS = {"HTTP_X_REQUEST_ID": "request_id", "HTTP_TRACEPARENT": "traceparent"}

READER = Reader(
    ip=lambda environment: environment.get("REMOTE_ADDR"),
    method=lambda environment: environment["REQUEST_METHOD"],
    # WSGI has decoded the path, into one character for each byte.
    path=lambda environment: quote(
        environment.get("PATH_INFO") or "/", "/;:@,=", "latin-1", "replace"
    ),
    ids=lambda environment: {
        field: environment[name] for name, field in ID_FIELDS.items() if name in environment
    },
    raw=lambda environment: environment,
)


class _HoldingBody:
    """The server closes it when the response ends, or a write finds that the visitor has gone."""

    def __init__(self, body: Iterable[bytes], slots: Slots) -> None:
        self._body, self._slots = body, slots

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._body)

    def close(self) -> None:
        try:
            getattr(self._body, "close", lambda: None)()
        finally:
            self._slots.free()


class WSGIRateLimitMiddleware:
    """Limits a WSGI application. `request` and `key` are given the environment."""

    def __init__(
        self,
        app: Callable[[Environment, Any], Iterable[bytes]],
        request: Callable[[Environment], Request] | None = None,
        **options: Unpack[MiddlewareOptions],
    ) -> None:
        self._app = app
        self._gate = Gate(request, options, READER)

    def __call__(self, environment: Environment, start_response: Any) -> Iterable[bytes]:
        passage, refusal, slots = self._gate.judge(environment)
        if refusal:
            headers, body = refusal.response()
            status = f"{refusal.status} {HTTPStatus(refusal.status).phrase}"
            start_response(status, [*headers.items()])
            return [] if environment["REQUEST_METHOD"] == "HEAD" else [body]

        def start_with_headers(status: str, headers: Headers, exc_info: object = None) -> Any:
            # Gates further in have set some of these already.
            others = [each for each in headers if each[0].lower() not in passage.headers]
            return start_response(status, [*others, *passage.headers.items()], exc_info)

        if not slots:
            return self._app(environment, start_with_headers)
        try:
            return _HoldingBody(self._app(environment, start_with_headers), slots)
        except BaseException:
            slots.free()
            raise
