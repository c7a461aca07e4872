"""Measures what it costs, on a good day, to be ready for a bad one."""

from functools import partial

import lineup
from contender import Contender
from harness import Redis, free_port
from lineup import DAILY, Launch
from racing import launcher, race, ratio, report

ROUNDS = 9


def in_memory(launch: Launch, algorithm: str, is_kept: bool) -> Contender:
    contender = lineup.ratewell(
        launch, f"In memory, {algorithm}, {'kept on disk' if is_kept else 'not kept'}", *DAILY,
        "--algorithm", algorithm, "--http", f"127.0.0.1:{free_port() if is_kept else 0}")
    # Two saves long, so that each round has its share of them.
    contender.drive = partial(contender.drive, seconds=6)
    return contender


def on_redis(launch: Launch, algorithm: str, policy: str) -> Contender:
    """Under `allow`, nothing is kept for an outage."""
    return lineup.ratewell(launch, f"On Redis, {algorithm}, `{policy}`", *DAILY, "--algorithm",
                           algorithm, "--on-store-failure", policy, stores=[launch(Redis)])


def main() -> int:
    at_least = []
    with launcher() as launch:
        for algorithm in ("token_bucket", "sliding_log"):
            kept, not_kept = (in_memory(launch, algorithm, each) for each in (True, False))
            race([kept, not_kept], ROUNDS)
            at_least.append((f"Kept on disk, to not kept: {algorithm}", ratio(kept, not_kept), 0.95))
            local, allow = (on_redis(launch, algorithm, each) for each in ("local", "allow"))
            race([local, allow], 2 * ROUNDS)
            at_least.append((f"Ready for an outage, to not: {algorithm}", ratio(local, allow), 0.95))
    return 0 if report(at_least, []) else 1


if __name__ == "__main__":
    raise SystemExit(main())
