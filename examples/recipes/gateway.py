"""A streaming gateway in front of a model. Run it with `uvicorn gateway:app`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from ratewell import AsyncRatewell, RatewellDeniedError, Reservation

app = FastAPI()
ratewell = AsyncRatewell()


async def model(prompt: str, max_tokens: int) -> AsyncIterator[str]:
    """Stands in for yours."""
    for word in prompt.split()[:max_tokens]:
        await asyncio.sleep(0.05)
        yield word + " "


async def reserve(tenant: str, prompt: str, max_tokens: int) -> AsyncIterator[Reservation]:
    """FastAPI ends a dependency after the stream, or when the visitor hangs up."""
    estimate = len(prompt.split()) + max(max_tokens, 0)
    async with AsyncExitStack() as scope:
        try:
            held = await scope.enter_async_context(
                ratewell.reservation(attributes={"tenant": tenant, "tokens": estimate})
            )
        except RatewellDeniedError as denial:
            raise HTTPException(429, str(denial), denial.decision.headers) from None
        yield held


@app.post("/{tenant}/complete")
async def complete(
    prompt: str, max_tokens: int, held: Annotated[Reservation, Depends(reserve)]
) -> StreamingResponse:
    async def stream() -> AsyncIterator[str]:
        held.attributes["tokens"] = tokens = len(prompt.split())
        async for token in model(prompt, max_tokens):
            held.attributes["tokens"] = tokens = tokens + 1
            yield token

    return StreamingResponse(stream(), headers=held.decision.headers)
