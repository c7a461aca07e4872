"""Measures what overrides and the fleet's view cost a server and its Redis."""

import json
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import lineup
from bad_days import ratio_side_by_side
from harness import Client, Redis, Server, free_port, ratewell
from lineup import DAILY, Launch
from racing import launcher, report

OVERRIDES, RANGES = 200_000, 10_000
# As long as 32 threads take to check their connections once.
IDLE_SECONDS = 20
BUSY_SECONDS = 12
# In its first seconds, a process sends heartbeats more often.
SETTLING_SECONDS = 7


def attributes_of(number: int) -> dict[str, str]:
    if number < RANGES:
        return {"ip": f"100.{number >> 8}.{number & 255}.0/{24 + number % 5}"}
    if number % 2:
        return {"key": f"blocked{number}"}
    return {"ip": f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"}


def fill(server: Server) -> None:
    lines = "\n".join(json.dumps({"action": "block", "attributes": attributes_of(number),
                                  "for": "1d", "note": "from a list"})
                      for number in range(OVERRIDES))
    result = ratewell("overrides", "--import", "-", "--url", f"http://127.0.0.1:{server.port}",
                      stdin=lines)
    assert result.stdout == f"Imported {OVERRIDES}.\n", result.stderr


def seconds_to_be_ready(server: Server) -> float:
    fill(server)
    samples = []
    for _ in range(5):
        server.close()
        began = time.monotonic()
        server.start()
        assert server.get("/v1/overrides?count=1").json["total"] == OVERRIDES
        samples.append(time.monotonic() - began)
    print(f"Resident with {OVERRIDES:,} overrides: {server.resident_bytes() / 2**20:.0f} MiB")
    return statistics.median(samples)


def idle_calls_a_second(launch: Launch) -> float:
    redis = launch(Redis)
    fill(launch(Server, *DAILY, "--store", redis.url, "--threads", 32))
    print(f"Redis with those: {redis.client.info('memory')['used_memory'] / 2**20:.0f} MiB")
    time.sleep(SETTLING_SECONDS)
    with redis.client.monitor() as monitor:
        until, calls = monitor.next_command()["time"] + IDLE_SECONDS, 0
        while (command := monitor.next_command())["time"] <= until:
            calls += command["client_type"] != "lua"
    return calls / IDLE_SECONDS


@contextmanager
def watched(server: Server) -> Iterator[None]:
    """As by an open page."""
    done = threading.Event()

    def watch() -> None:
        page = Client(server.port)
        while not done.wait(1):
            assert page.get("/dashboard/live").status == 200

    watcher = threading.Thread(target=watch)
    watcher.start()
    yield
    assert watcher.is_alive()
    done.set()
    watcher.join()


def share_of_the_view(launch: Launch) -> float:
    """Of the server's CPU and its Redis's."""
    viewed, unviewed = (
        lineup.ratewell(launch, f"Dashboard {each}", *DAILY, "--algorithm", "token_bucket",
                        "--dashboard", each, stores=[launch(Redis)]) for each in ("on", "off"))
    with watched(viewed.server):
        ratio = ratio_side_by_side(viewed, unviewed, BUSY_SECONDS)
    return 100 * (1 - ratio)


def main() -> int:
    at_most = []
    with launcher() as launch:
        server = launch(Server, *DAILY, "--store", launch(Redis).url)
        at_most.append(("Seconds to be ready, on Redis", seconds_to_be_ready(server), 3.0))
    with launcher() as launch:
        server = launch(Server, *DAILY, "--http", f"127.0.0.1:{free_port()}")
        at_most.append(("Seconds to be ready, from disk", seconds_to_be_ready(server), 3.0))
    with launcher() as launch:
        at_most.append(("An idle server's calls a second", idle_calls_a_second(launch), 10.0))
    with launcher() as launch:
        at_most.append(("The fleet's view, % of CPU", share_of_the_view(launch), 3.0))
    return 0 if report([], at_most) else 1


if __name__ == "__main__":
    raise SystemExit(main())
