"""As calls.mjs, with the class that its first argument names."""

import asyncio
import dataclasses
import json
import sys

import ratewell

client = getattr(ratewell, sys.argv[1])(**json.loads(sys.argv[2]))


def result_of(name, request):
    try:
        decision = getattr(client, name)(**request)
        decision = asyncio.run(decision) if asyncio.iscoroutine(decision) else decision
    except ratewell.RatewellError as error:
        return {"error": type(error).__name__, "message": str(error)}
    assert bool(decision) == decision.allowed
    return dataclasses.asdict(decision)


for line in sys.stdin:
    print(json.dumps(result_of(*json.loads(line))), flush=True)
