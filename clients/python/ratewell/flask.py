"""A limit for a Flask view."""

import functools
from collections.abc import Callable
from typing import Any

import flask
from typing_extensions import Unpack

from ._middleware.gate import Addition, Gate, MiddlewareOptions
from ._middleware.wsgi import READER

View = Callable[..., Any]


def rate_limit(
    *, request: Addition | None = None, **options: Unpack[MiddlewareOptions]
) -> Callable[[View], View]:
    """A decorator, for below the route's. `request` and `key` are given Flask's request."""
    if flask.has_request_context() and not options.get("name"):
        raise TypeError("a limit that is made for each request limits nothing; make it once")
    gate = Gate(request, options, READER.inside("environ"))

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def limited(*arguments: object, **keywords: object) -> object:
            passage, refusal, slots = gate.judge(flask.request)
            if refusal:
                headers, body = refusal.response()
                return flask.Response(body, refusal.status, headers)

            @flask.after_this_request
            def add_headers(response: flask.Response) -> flask.Response:
                response.headers.update(passage.headers)
                return response

            try:
                answer = flask.current_app.ensure_sync(view)(*arguments, **keywords)
                if slots and (answer := flask.make_response(answer)).is_streamed:
                    answer.call_on_close(slots.free)
                    slots = None
                return answer
            finally:
                if slots:
                    slots.free()

        return limited

    return decorate
