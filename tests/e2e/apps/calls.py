"""As calls.mjs, with the class that its first argument names."""

import asyncio
import dataclasses
import json
import sys
from datetime import datetime

import ratewell

client = getattr(ratewell, sys.argv[1])(**json.loads(sys.argv[2]))


def plain(value):
    if isinstance(value, ratewell.Decision):
        assert bool(value) == value.allowed
    return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)


def show(result):
    print(json.dumps(result, default=plain), flush=True)


def work(held):
    show(held.decision)
    input()
    return {"is_lost": held.is_lost}


async def work_in(scope):
    async with scope as held:
        return work(held)


def call(name, request):
    result = getattr(client, name)(**request)
    if hasattr(result, "__enter__"):
        with result as held:
            return work(held)
    if hasattr(result, "__aenter__"):
        result = work_in(result)
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


for line in sys.stdin:
    try:
        show(call(*json.loads(line)))
    except (ratewell.RatewellError, ratewell.RatewellDeniedError, TypeError) as error:
        show({"error": type(error).__name__, "message": str(error)})
