"""Runs the load generators on a core of their own, and reads their reports."""

import csv
import os
import re
import statistics
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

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


def grpc(port: int, folder: Path) -> Load:
    """h2load sends one body, so this is one key: on 2 connections of 64 streams each."""
    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    message = field(1, b"edge") + field(2, field(1, field(1, b"key") + field(2, b"user-0")))
    body, log = folder / "body", folder / "calls"
    body.write_bytes(len(message).to_bytes(5, "big") + message)
    log.unlink(missing_ok=True)
    report = run("h2load", "-c2", "-m64", f"-D{SECONDS}", "-d", body, f"--log-file={log}",
                 "-H", "content-type: application/grpc", "-H", "te: trailers",
                 f"http://127.0.0.1:{port}/envoy.service.ratelimit.v3.RateLimitService"
                 "/ShouldRateLimit")
    assert re.search(r" 0 failed, 0 errored", report), report
    micros = [int(line.split()[2]) for line in log.read_text().splitlines()]
    percentiles = statistics.quantiles(micros, n=100)
    return Load(len(micros), SECONDS, percentiles[49] / 1000, percentiles[98] / 1000)


def resp(port: int, *command: object, keys: int = KEYS, requests: int = 1_024_000) -> Load:
    report = run("redis-benchmark", "-p", port, "-c", CONNECTIONS, "-P", 16, "-r", keys,
                 "-n", requests, "--csv", *command)
    row = next(csv.DictReader(report.splitlines()))
    return Load(requests, requests / float(row["rps"]), float(row["p50_latency_ms"]),
                float(row["p99_latency_ms"]))
