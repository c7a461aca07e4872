"""One server under one load: takes samples, and checks that they are of real decisions."""

import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivers import CONNECTIONS, SERVING_CORE, Load
from harness import Process, Redis, Server

# Requests that were under way when the load stopped: the server saw them, the generator did not.
CUT_OFF = 16 * CONNECTIONS


def threads(process: Process) -> list[Path]:
    return list(Path(f"/proc/{process.process.pid}/task").iterdir())


def cpu_seconds(processes: Sequence[Process]) -> float:
    return sum(int((thread / "schedstat").read_text().split()[0])
               for process in processes for thread in threads(process)) / 1e9


@dataclass
class Sample:
    rate: float
    p50_ms: float
    p99_ms: float
    server_us: float
    redis_us: float
    redis_calls_per_100: float


@dataclass
class Contender:
    name: str
    # None where the load is a library that talks to Redis itself.
    server: Any
    drive: Callable[..., Load]
    stores: Sequence[Redis] = ()
    # How many keys its stores must hold after each run.
    keys: int = 0
    denies: bool = False
    # How many apply to each request.
    limits: int = 1
    # The application or proxy in front of a Ratewell server.
    site: Process | None = None
    server_core: int = SERVING_CORE
    samples: list[Sample] = field(default_factory=list)

    def serving(self) -> list[Process]:
        return [process for process in (self.server, self.site) if process]

    def warm_up(self) -> None:
        for process in [*self.serving(), *self.stores]:
            for thread in threads(process):
                core = self.server_core if process is self.server else SERVING_CORE
                os.sched_setaffinity(int(thread.name), {core})
        for _ in range(40):
            self.drive()
            if self.keys_in_redis() >= self.keys:
                return

    def measure(self) -> None:
        before = self.counters()
        load = self.drive()
        server, redis, calls, decided = (
            after - start for start, after in zip(before, self.counters()))
        assert load.refused == (load.requests if self.denies else 0), f"{self.name}: {load}"
        assert self.keys_in_redis() == self.keys, f"{self.name}: keys did not stay live"
        if isinstance(self.server, Server):
            decided /= self.limits
            assert abs(decided - load.requests) <= CUT_OFF, f"{self.name}: {decided} of {load}"
        self.samples.append(Sample(load.requests / load.seconds, load.p50_ms, load.p99_ms,
                                   server / load.requests * 1e6, redis / load.requests * 1e6,
                                   calls / load.requests * 100))

    def median(self, figure: str) -> float:
        return statistics.median(float(getattr(sample, figure)) for sample in self.samples)

    def keys_in_redis(self) -> int:
        return sum(store.state_count() for store in self.stores)

    def counters(self) -> tuple[float, float, float, float]:
        calls = sum(store.client.info("commandstats").get("cmdstat_evalsha", {}).get("calls", 0)
                    for store in self.stores)
        return cpu_seconds(self.serving()), cpu_seconds(self.stores), calls, self.decisions()

    def decisions(self) -> float:
        """Those with the expected verdict that were not degraded, by Ratewell's own count."""
        if not isinstance(self.server, Server):
            return 0
        self.server.connection.close()
        wanted = f'outcome="{"denied" if self.denies else "allowed"}",degraded="false"'
        return float(sum(count for name, count in self.server.metrics().items() if wanted in name))
