"""One FastAPI site, with the limiter that the URL in LIMITER is for."""

import os
from typing import Any

import limits
from fastapi import FastAPI, Response
from ratewell import RateLimitMiddleware

URL = os.environ["LIMITER"]
ALGORITHM: Any = os.environ["ALGORITHM"]


def key_of(scope: Any) -> str:
    return str(scope["query_string"].decode())


class LimitsMiddleware:
    """The fastest way to use `limits`: its cheapest strategy, in one call that blocks the loop."""

    def __init__(self, app: Any) -> None:
        self.app, self.limit = app, limits.parse("1000/day")
        storage = limits.storage.storage_from_string(URL)
        self.limiter = limits.strategies.FixedWindowRateLimiter(storage)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        passes = scope["type"] != "http" or self.limiter.hit(self.limit, key_of(scope))
        await (self.app if passes else Response(status_code=429))(scope, receive, send)


app = FastAPI()
if URL.startswith("redis:"):
    app.add_middleware(LimitsMiddleware)
else:
    app.add_middleware(RateLimitMiddleware, url=URL, rate="1000/day", algorithm=ALGORITHM,
                       name="site", key=key_of)


@app.get("/")
async def hello() -> str:
    return "Hello"
