"""A limit for a FastAPI route or router."""

from collections.abc import AsyncIterator

from fastapi import HTTPException, Response
from fastapi.requests import HTTPConnection
from typing_extensions import Unpack

from ._middleware.asgi import READER
from ._middleware.gate import Addition, Gate, MiddlewareOptions


class RateLimit:
    """For `Depends`. `request` and `key` are given FastAPI's request, and may be async."""

    def __init__(
        self, *, request: Addition | None = None, **options: Unpack[MiddlewareOptions]
    ) -> None:
        self._gate = Gate(request, options, READER.inside("scope"))

    async def __call__(self, request: HTTPConnection, response: Response) -> AsyncIterator[None]:
        passage, refusal, slots = await self._gate.judge_async(request)
        if refusal:
            raise HTTPException(refusal.status, refusal.problem, refusal.headers)
        response.headers.update(passage.headers)
        try:
            yield
        finally:
            if slots:
                await slots.free_async()
