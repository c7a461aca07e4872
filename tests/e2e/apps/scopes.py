"""The same as scopes.mjs, with the class that it is given."""

import asyncio
import contextlib
import json
import sys
import time

import ratewell

blocking = ratewell.Ratewell(timeout=30)
client = getattr(ratewell, sys.argv[1])(timeout=30)
REQUEST = {"attributes": {"user": "ann", "tokens": 100}}


def used():
    return [limit.used for limit in blocking.peek(**REQUEST).limits]


def hold(work, **more):
    async def hold_async():
        async with client.reservation(**REQUEST, **more) as held:
            return work(held)

    if isinstance(client, ratewell.AsyncRatewell):
        return asyncio.run(hold_async())
    with client.reservation(**REQUEST, **more) as held:
        return work(held)


def run(work, **more):
    try:
        outcome = hold(work, **more)
    except Exception as error:
        outcome = type(error).__name__
    while used()[1]:
        time.sleep(0.01)
    print(json.dumps([outcome, *used()]))


def ways_out():
    class RangeError(Exception):
        pass

    def fail(held):
        held.attributes["tokens"] = 30
        raise RangeError

    def nest(_):
        with blocking.reservation(**REQUEST):
            return "ran"

    run(lambda _: "done")
    run(fail)
    run(lambda held: setattr(held, "cost", 0) or "cancelled")
    run(nest)
    run(lambda held: setattr(held, "cost", -1))
    run(lambda held: setattr(held, "attributes", {"tokens": 5}) or "replaced")
    run(lambda held: held.attributes.update(user="other") or "changed")


def never_answered():
    run(lambda _: "ran")
    input()


def renewed():
    def work(held):
        time.sleep(4)
        slots = used()[1]
        for limit in "slots", "tokens":
            blocking.reset(**REQUEST, limit=limit)
        while not held.is_lost:
            time.sleep(0.01)
        return slots

    run(work, ttl="3s")


def server_restarts():
    def work(held):
        held.attributes["tokens"] = 7
        print("holding", flush=True)
        input()

    hold(work)
    print("left", flush=True)
    sys.stdin.read()


def cancelled():
    async def work():
        async with client.reservation(**REQUEST, ttl="1h"):
            await asyncio.Event().wait()

    async def cancel_at_each_step():
        for steps in range(40):
            task = asyncio.ensure_future(work())
            for _ in range(steps):
                await asyncio.sleep(0.0001 if steps % 2 else 0)
            # Again and again, as anyio does, so that the clean-up is cancelled too.
            while task.cancel():
                await asyncio.sleep(0)
            with contextlib.suppress(asyncio.CancelledError, ratewell.RatewellDeniedError):
                await task
            await asyncio.sleep(0.01)
        while (await client.peek(**REQUEST)).limits[1].used:
            await asyncio.sleep(0.01)

    asyncio.run(cancel_at_each_step())
    print(json.dumps(used()))


globals()[sys.argv[2]]()
