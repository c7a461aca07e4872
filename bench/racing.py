"""Runs contenders in turn, and prints the tables of docs/performance.md."""

import contextlib
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from contender import Contender

# What was measured, its figure and its target.
Target = tuple[str, float, float]


@contextlib.contextmanager
def launcher() -> Iterator[Callable[..., Any]]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        numbers = itertools.count()

        def launch(kind: type, *arguments: object) -> Any:
            started = kind(Path(folder, str(next(numbers))), *arguments)
            return running.enter_context(contextlib.closing(started))

        yield launch


def race(contenders: list[Contender], rounds: int) -> None:
    """The machine's speed drifts, so the contenders take turns, forwards and then backwards."""
    for contender in contenders:
        contender.warm_up()
    for number in range(rounds):
        for contender in contenders[::-1 if number % 2 else 1]:
            contender.measure()
    print("| | Requests a second | Range | p50 | p99 | Server CPU | Redis CPU |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for each in contenders:
        rates = sorted(round(sample.rate, -2) for sample in each.samples)
        redis = f"{each.median('redis_us'):.1f} µs" if each.stores else ""
        print(f"| {each.name} | {statistics.median(rates):,.0f} | {rates[0]:,.0f} to "
              f"{rates[-1]:,.0f} | {each.median('p50_ms'):.2f} ms | {each.median('p99_ms'):.2f} ms "
              f"| {each.median('server_us'):.1f} µs | {redis} |")
    print(flush=True)


def ratio(ours: Contender, theirs: Contender, figure: str = "rate") -> float:
    return statistics.median(float(getattr(mine, figure) / getattr(other, figure))
                             for mine, other in zip(ours.samples, theirs.samples))


def report(at_least: Sequence[Target], at_most: Sequence[Target]) -> bool:
    """Returns whether every target is met."""
    rows = [(work, value, f"at least {goal}", value >= goal) for work, value, goal in at_least]
    rows += [(work, value, f"at most {goal}", value <= goal) for work, value, goal in at_most]
    print("| Work | Measured | Target |\n| --- | --: | --- |")
    for work, value, target, is_met in rows:
        print(f"| {work} | {value:.3g} | {target}{'' if is_met else ' (missed)'} |")
    return all(row[-1] for row in rows)
