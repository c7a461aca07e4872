"""Measures what it costs, on a good day, to be ready for a bad one."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lineup
from contender import Contender
from harness import Redis, free_port
from lineup import DAILY, Launch
from racing import launcher, report

ROUNDS = 3
# Long enough for each round to have its share of the saves.
SECONDS_IN_MEMORY = 24
SECONDS_ON_REDIS = 8


def in_memory(launch: Launch, algorithm: str, is_kept: bool) -> Contender:
    return lineup.ratewell(
        launch, f"In memory, {algorithm}, {'kept on disk' if is_kept else 'not kept'}", *DAILY,
        "--algorithm", algorithm, "--http", f"127.0.0.1:{free_port() if is_kept else 0}")


def on_redis(launch: Launch, algorithm: str, policy: str) -> Contender:
    """Under `allow`, nothing is kept for an outage."""
    return lineup.ratewell(launch, f"On Redis, {algorithm}, `{policy}`", *DAILY, "--algorithm",
                           algorithm, "--on-store-failure", policy, stores=[launch(Redis)])


def ratio_side_by_side(ready: Contender, unready: Contender, seconds: int) -> float:
    """Of requests for a second of CPU. The machine's speed drifts by more than the difference, so
    both run at once."""
    for each in (ready, unready):
        each.warm_up()
        each.drive = partial(each.drive, seconds=seconds)
    with ThreadPoolExecutor() as pool:
        for _ in range(ROUNDS):
            list(pool.map(Contender.measure, (ready, unready)))
    ratios = [(other.server_us + other.redis_us) / (mine.server_us + mine.redis_us)
              for mine, other in zip(ready.samples, unready.samples)]
    print(f"{ready.name}: {', '.join(f'{each:.3f}' for each in ratios)}", flush=True)
    return statistics.median(ratios)


def main() -> int:
    at_least = []
    for algorithm in ("token_bucket", "sliding_log"):
        with launcher() as launch:
            kept, not_kept = (in_memory(launch, algorithm, each) for each in (True, False))
            at_least.append((f"Kept on disk, to not kept: {algorithm}",
                             ratio_side_by_side(kept, not_kept, SECONDS_IN_MEMORY), 0.95))
        with launcher() as launch:
            local, allow = (on_redis(launch, algorithm, each) for each in ("local", "allow"))
            at_least.append((f"Ready for an outage, to not: {algorithm}",
                             ratio_side_by_side(local, allow, SECONDS_ON_REDIS), 0.95))
    return 0 if report(at_least, []) else 1


if __name__ == "__main__":
    raise SystemExit(main())
