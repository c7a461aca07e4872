"""Makes the calls in its argument with the class that it names, and prints what each gave."""

import asyncio
import dataclasses
import json
import sys

import ratewell

task = json.loads(sys.argv[2])
client = getattr(ratewell, sys.argv[1])(**task["options"])


def result_of(name, request):
    try:
        decision = getattr(client, name)(**request)
        decision = asyncio.run(decision) if asyncio.iscoroutine(decision) else decision
    except ratewell.RatewellError as error:
        return {"error": type(error).__name__, "message": str(error)}
    assert bool(decision) == decision.allowed
    return dataclasses.asdict(decision)


print(json.dumps([result_of(*call) for call in task["calls"]]))
