"""As crowd.mjs, with threads or tasks. Its first argument names the class."""

import asyncio
import json
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ratewell

client = getattr(ratewell, sys.argv[1])(**json.loads(sys.argv[2]), timeout=30)
reader = threading.Thread(target=sys.stdin.read, daemon=True)
reader.start()


def pauses():
    while reader.is_alive():
        yield random.random() * int(sys.argv[3]) / 1000


def in_thread(_):
    return sum(time.sleep(pause) or client.check(key="crowd").allowed for pause in pauses())


async def in_task():
    return sum([await asyncio.sleep(pause) or (await client.check(key="crowd")).allowed
                for pause in pauses()])


async def in_tasks():
    return await asyncio.gather(*(in_task() for _ in range(16)))


print(sum(ThreadPoolExecutor(16).map(in_thread, range(16)) if sys.argv[1] == "Ratewell"
          else asyncio.run(in_tasks())))
