"""The same site as site.mjs, in each Python framework."""

import asyncio
import json
import os
import time

from ratewell import RateLimitMiddleware, WSGIRateLimitMiddleware

SITE = json.loads(os.environ["SITE"])


def options_of(given, user_of, address_of, ttl_of=lambda _: None):
    options = {**given, "timeout": 30}
    if "key" in given:
        options["key"] = address_of if given["key"] == "ip" else user_of
    if "request" in given:
        options["request"] = lambda incoming: {
            "cost": given["request"], "ttl": ttl_of(incoming),
            "attributes": {"user": user_of(incoming)}}
    return options


def stream():
    while True:
        yield b"more"
        time.sleep(0.02)


def answer(path):
    """Work for a concurrency limit, by the last part of the path."""
    if path.endswith("/fail"):
        raise RuntimeError("the work failed")
    return stream() if path.endswith("/stream") else '"hello"'


async def answer_async(path):
    from fastapi.responses import StreamingResponse
    if path.endswith("/silent"):
        await asyncio.Event().wait()
    if path.endswith("/cancelled"):
        asyncio.current_task().cancel()
        try:
            await asyncio.sleep(1)
        finally:
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
    return "hello" if isinstance(body := answer(path), str) else StreamingResponse(body)


def fastapi():
    from fastapi import Depends, FastAPI, Request, WebSocket
    from ratewell.fastapi import RateLimit

    app = FastAPI()

    async def hello(request: Request):
        await request.body()
        return await answer_async(request.url.path)

    for options in reversed(SITE["app"]):
        app.add_middleware(RateLimitMiddleware, **options_of(
            options, lambda scope: dict(scope["headers"]).get(b"user", b"").decode(),
            lambda scope: scope["client"][0],
            lambda scope: dict(scope["headers"]).get(b"ttl", b"").decode() or None))
    for path, options in SITE["routes"].items():
        limit = RateLimit(**options_of(options, lambda request: request.headers.get("user"),
                                       lambda request: request.client.host))
        app.get(path, dependencies=[Depends(limit)])(hello)
    app.api_route("/{path:path}", methods=["GET", "POST"])(hello)

    @app.websocket("/socket")
    async def accept(socket: WebSocket):
        await socket.accept()

    return app


def limited(app):
    for options in reversed(SITE["app"]):
        app = WSGIRateLimitMiddleware(app, **options_of(
            options, lambda environ: environ.get("HTTP_USER"),
            lambda environ: environ["REMOTE_ADDR"]))

    def behind_proxy(environ, start_response):
        if environ["REMOTE_ADDR"] == "127.0.0.1":
            environ["REMOTE_ADDR"] = environ.get("HTTP_X_FORWARDED_FOR", "127.0.0.1")
        return app(environ, start_response)
    return behind_proxy


def flask():
    from flask import Flask, request
    from ratewell.flask import rate_limit

    app = Flask(__name__)
    for path, options in SITE["routes"].items():
        limit = rate_limit(**options_of(options, lambda request: request.headers.get("user"),
                                        lambda request: request.remote_addr))
        app.get(path, endpoint=path)(limit(lambda: answer(request.path)))
    app.route("/<path:path>", methods=["GET", "POST"])(lambda path: answer(request.path))
    return limited(app)


urlpatterns = []


def django():
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse, StreamingHttpResponse
    from django.urls import re_path
    from ratewell.django import rate_limit

    def hello(request):
        body = answer(request.path)
        return HttpResponse(body) if isinstance(body, str) else StreamingHttpResponse(body)

    async def hello_async(request):
        return hello(request)

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    for (path, options), view in zip(SITE["routes"].items(), [hello, hello_async] * 9):
        limit = rate_limit(**options_of(options, lambda request: request.headers.get("user"),
                                        lambda request: request.META["REMOTE_ADDR"]))
        urlpatterns.append(re_path(f"^{path[1:]}$", limit(view)))
    urlpatterns.append(re_path("", hello))
    return limited(get_wsgi_application())
