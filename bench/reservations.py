"""Measures what a reserve and its settle cost Redis, in checks of a log."""

import argparse
import itertools
import json
import os
import statistics
from collections import deque
from collections.abc import Iterator
from typing import Any

from contender import cpu_seconds, threads
from drivers import KEYS, SERVING_CORE
from harness import BUILD, Redis, Server
from lineup import Launch
from racing import launcher, report

BATCH = 128
SUBJECTS = 32
# How many batches make a round, and their size.
BUSY, ALONE = (100, BATCH), (1000, 1)
RULES = """limits:
  - {name: check, per: key, rate: 1000/day}
  - {name: slots, per: key, concurrent: 1_000_000}
  - {name: bucket, per: key, rate: 1_000_000/day, algorithm: token_bucket}
  - {name: window, per: key, rate: 1_000_000/day, algorithm: sliding_window}
  - {name: log, per: key, rate: 1_000_000/minute}"""
# What each is called, its limit, and the real cost of an estimate of 10.
KINDS = [("Concurrency", "slots", None), ("Token bucket, corrected", "bucket", 5),
         ("Sliding window, corrected", "window", 5), ("Log, estimate kept", "log", None),
         ("Log, lowered", "log", 5)]
Call = dict[str, Any]


def checks() -> Iterator[Call]:
    return ({"limit": "check", "key": number % KEYS} for number in itertools.count())


def reservations(limit: str, real: int | None, kept_open: int) -> Iterator[Call]:
    """After each subject's first few, a settlement of its oldest follows each reserve."""
    oldest: deque[Call] = deque()
    for number in itertools.count():
        oldest.append({"limit": limit, "key": number % SUBJECTS, "reservation": str(number)})
        yield {**oldest[-1], "call": "reserve", "cost": 10, "ttl": "1h"}
        if len(oldest) > kept_open * SUBJECTS:
            yield {**oldest.popleft(), "call": "settle", "cost": real}


class Workload:
    def __init__(self, launch: Launch, calls: Iterator[Call], warm_up: int) -> None:
        (rules := BUILD / "bench/reservations.yaml").write_text(RULES)
        self.redis = launch(Redis)
        self.server = launch(Server, "--rules", rules, "--store", self.redis.url, "--threads", 1)
        for thread in threads(self.redis):
            os.sched_setaffinity(int(thread.name), {SERVING_CORE})
        self.calls = calls
        self.send(warm_up // BATCH + 1, BATCH)

    def send(self, batches: int, size: int) -> None:
        self.server.connection.close()
        for _ in range(batches):
            lines = "\n".join(map(json.dumps, itertools.islice(self.calls, size)))
            for result in self.server.post("/v1/batch", lines).json:
                assert result["allowed"] and result.get("applied", True), result
                assert not result["degraded"]

    def micros_for_a_call(self, batches: int, size: int) -> float:
        start = cpu_seconds([self.redis])
        self.send(batches, size)
        return (cpu_seconds([self.redis]) - start) * 1e6 / batches / size


def ratio(ours: Workload, theirs: Workload, load: tuple[int, int], rounds: int) -> float:
    return statistics.median(ours.micros_for_a_call(*load) / theirs.micros_for_a_call(*load)
                             for _ in range(rounds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    at_most = []
    with launcher() as launch:
        check = Workload(launch, checks(), KEYS)
        for name, limit, real in KINDS:
            few, many = (Workload(launch, reservations(limit, real, count), count * SUBJECTS)
                         for count in (10, 1000))
            at_most += [
                (f"{name}: with 1,000 open, to 10", ratio(many, few, BUSY, rounds), 2.0),
                (f"{name}: a pair in batches, in checks", 2 * ratio(few, check, BUSY, rounds), 4.0),
                (f"{name}: a pair alone, in checks", 2 * ratio(few, check, ALONE, rounds), 4.0)]
    return 0 if report([], at_most) else 1


if __name__ == "__main__":
    raise SystemExit(main())
