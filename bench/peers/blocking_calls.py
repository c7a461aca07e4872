"""Times blocking calls. Arguments: the limiter's URL, the algorithm, how many keys, the first."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import limits
import ratewell
from redis.utils import HIREDIS_AVAILABLE


def limiter_at(url: str, algorithm: Any) -> Callable[[str], bool]:
    if not url.startswith("redis:"):
        client = ratewell.Ratewell(url=url)
        return lambda key: client.check(key=key, rate="1000/day", algorithm=algorithm).allowed
    assert HIREDIS_AVAILABLE
    limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.storage_from_string(url))
    limit = limits.parse("1000/day")
    return lambda key: limiter.hit(limit, key)


allows, keys, first = limiter_at(*sys.argv[1:3]), int(sys.argv[3]), int(sys.argv[4])
times, refused = [time.perf_counter()], 0
while times[-1] < times[0] + 2:
    refused += not allows(f"user-{(first + len(times)) * 7919 % keys}")
    times.append(time.perf_counter())
percentiles = statistics.quantiles((end - start for start, end in zip(times, times[1:])), n=100)
print(len(times) - 1, times[-1] - times[0], percentiles[49] * 1000, percentiles[98] * 1000, refused)
