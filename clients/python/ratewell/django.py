"""A limit for a Django view."""

import functools
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from typing_extensions import Unpack

from ._middleware import wsgi
from ._middleware.gate import Addition, Gate, MiddlewareOptions, Reader, Refusal
from ._middleware.passage import Passage
from ._middleware.slots import Slots

View = Callable[..., Any]

READER = Reader(
    ip=lambda request: request.META.get("REMOTE_ADDR"),
    method=lambda request: request.method,
    path=lambda request: quote(request.path_info, safe="/;:@,=", errors="replace"),
    ids=lambda request: wsgi.READER.ids(request.META),
    raw=lambda request: getattr(request, "scope", request.META),
)


def _refuse(refusal: Refusal) -> HttpResponse:
    headers, body = refusal.response()
    return HttpResponse(body, status=refusal.status, headers=headers)


def _with_headers(response: HttpResponseBase, passage: Passage) -> HttpResponseBase:
    for name, value in passage.headers.items():
        response[name] = value
    return response


def _unless_streamed(slots: Slots | None, response: HttpResponseBase) -> Slots | None:
    """A streamed response takes the slots, and frees them when it is closed."""
    if not (slots and response.streaming):
        return slots
    close = response.close

    def free_and_close() -> None:
        slots.free()
        close()

    response.close = free_and_close  # type: ignore[method-assign]
    return None


def rate_limit(
    *, request: Addition | None = None, **options: Unpack[MiddlewareOptions]
) -> Callable[[View], View]:
    """A decorator. `request` and `key` are given Django's request."""
    gate = Gate(request, options, READER)

    def decorate(view: View) -> View:
        def limited(request: HttpRequest, *arguments: object, **keywords: object) -> object:
            passage, refusal, slots = gate.judge(request)
            if refusal:
                return _refuse(refusal)
            try:
                response = view(request, *arguments, **keywords)
                slots = _unless_streamed(slots, response)
                return _with_headers(response, passage)
            finally:
                if slots:
                    slots.free()

        async def limited_async(
            request: HttpRequest, *arguments: object, **keywords: object
        ) -> object:
            passage, refusal, slots = await gate.judge_async(request)
            if refusal:
                return _refuse(refusal)
            try:
                response = await view(request, *arguments, **keywords)
                slots = _unless_streamed(slots, response)
                return _with_headers(response, passage)
            finally:
                if slots:
                    await slots.free_async()

        return functools.wraps(view)(limited_async if iscoroutinefunction(view) else limited)

    return decorate
