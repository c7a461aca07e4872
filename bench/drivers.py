"""Runs the load generators on a core of their own, and reads their reports."""

import csv
import os
import subprocess
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD

SERVING_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
CONNECTIONS = 64
KEYS = 100_000
SECONDS = 2
# By port, so that a run goes on through the keys from about where the last one stopped.
ANSWERED: Counter[int] = Counter()


@dataclass
class Load:
    requests: int
    seconds: float
    p50_ms: float
    p99_ms: float
    refused: int = 0


def run(*command: object, core: int = LOAD_CORE) -> str:
    return subprocess.run(["taskset", "-c", str(core), *map(str, command)], check=True,
                          capture_output=True, text=True).stdout


def http(port: int, method: str, path: str, keys: int = KEYS, rate: float | None = None,
         seconds: int = SECONDS) -> Load:
    """As fast as replies come, or with random pauses that add up to about `rate` a second."""
    pause = [1000 * CONNECTIONS / rate] if rate else []
    report = run("wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s",
                 Path(__file__).with_name("load.lua"), f"http://127.0.0.1:{port}", "--",
                 method, path, keys, ANSWERED[port], *pause)
    requests, micros, p50, p99, refused, broken = map(int, report.splitlines()[-1].split())
    assert broken == 0, report
    ANSWERED[port] += requests
    return Load(requests, micros / 1e6, p50 / 1000, p99 / 1000, refused)


def blocking_calls(python: Path, url: str, algorithm: str, port: int) -> Load:
    """The caller is the application here, so it shares the limiter's core."""
    requests, seconds, p50, p99, refused = map(float, run(
        python, Path(__file__).with_name("peers") / "blocking_calls.py", url, algorithm, KEYS,
        ANSWERED[port], core=SERVING_CORE).split())
    ANSWERED[port] += int(requests)
    return Load(int(requests), seconds, p50, p99, int(refused))


def grpc(port: int, names: Sequence[str] = ("key",), connections: int = 2,
         streams: int = 64) -> Load:
    """Each call has an entry for each of the names."""
    def connection(number: int) -> list[int]:
        return list(map(int, run(BUILD / "bench/grpc_load", port, SECONDS, streams, KEYS,
                                 ANSWERED[port] + number * KEYS // 2, *names).split()))

    with ThreadPoolExecutor() as pool:
        requests, micros, p50, p99, refused = zip(*pool.map(connection, range(connections)))
    ANSWERED[port] += min(requests)
    return Load(sum(requests), max(micros) / 1e6, max(p50) / 1000, max(p99) / 1000, sum(refused))


def resp(port: int, *command: object, keys: int = KEYS, requests: int = 1_024_000,
         connections: int = CONNECTIONS, depth: int = 16) -> Load:
    report = run("redis-benchmark", "-p", port, "-c", connections, "-P", depth, "-r", keys,
                 "-n", requests, "--csv", *command)
    row = next(csv.DictReader(report.splitlines()))
    return Load(requests, requests / float(row["rps"]), float(row["p50_latency_ms"]),
                float(row["p99_latency_ms"]))
