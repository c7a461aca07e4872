"""Compares `ratewell replay` with GoAccess on one combined log, and with itself on longer ones."""

import json
import random
import subprocess
import tempfile
from pathlib import Path

from harness import PROGRAM, log_line

LIVE_ADDRESSES = 5_000
AGENT = ("Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
         "Chrome/{}.0.0.0 Safari/537.36")


def write_log(file: Path, lines: int, lines_a_second: int = 100) -> None:
    """Visitors come and go, one for every 20 lines. A few are busy, and times are out of order."""
    chance = random.Random(1)
    with file.open("w") as log:
        for number in range(lines):
            visitor = number // 20 + int(LIVE_ADDRESSES * chance.random())
            if number % 10 == 0:
                visitor = visitor // 1000 * 1000
            log.write(log_line(
                number // lines_a_second - chance.randrange(5),
                f"10.{visitor >> 16}.{visitor >> 8 & 255}.{visitor & 255}", "-",
                f"GET /api/items/{chance.randrange(1000)} HTTP/1.1",
                f' 200 2326 "https://example.com/" "{AGENT.format(100 + visitor % 40)}"'))


def run(*command: object) -> tuple[float, float, bytes]:
    """Its seconds, its peak memory in MiB, and its output."""
    result = subprocess.run(["/usr/bin/time", "--format=%e %M", *map(str, command)], check=True,
                            capture_output=True)
    seconds, kibibytes = map(float, result.stderr.split()[-2:])
    return seconds, kibibytes / 1024, result.stdout


def replay(log: Path, lines: int) -> tuple[float, float]:
    seconds, megabytes, output = run(PROGRAM, "replay", "--rate", "60/minute", "--json", log)
    summary = json.loads(output)
    assert summary["requests"] == lines and summary["denied"] > 0
    return seconds, megabytes


def goaccess(log: Path, lines: int) -> tuple[float, float]:
    seconds, megabytes, output = run("goaccess", log, "--log-format=COMBINED", "--no-progress",
                                     "--no-global-config", "--output=json")
    assert json.loads(output)["general"]["valid_requests"] == lines
    return seconds, megabytes


def main() -> int:
    results = []
    print("| | Lines | Seconds | Peak memory |\n| --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "access.log")
        # GoAccess slows as the visitors add up, so a short log is its best case.
        for lines, readers in [(1_000_000, [replay, goaccess]), (5_000_000, [replay]),
                               (10_000_000, [replay])]:
            write_log(log, lines)
            for read in readers:
                results.append(read(log, lines))
                print(f"| {read.__name__} | {lines:,} | {results[-1][0]:.1f} "
                      f"| {results[-1][1]:.0f} MiB |", flush=True)
        write_log(log, 2_000_000, lines_a_second=3400)
        _, busy_memory = replay(log, 2_000_000)
    (ours, _), (theirs, _), (_, half_memory), (_, memory) = results
    print(f"\nspeed, to GoAccess's (at least 1, aiming at 5): {theirs / ours:.1f}")
    print(f"memory for twice the lines (at most 1.1): {memory / half_memory:.2f}")
    print(f"MiB for 2 million lines within 10 minutes (under 286): {busy_memory:.0f}")
    return 0 if ours <= theirs and memory <= 1.1 * half_memory and busy_memory < 286 else 1


if __name__ == "__main__":
    raise SystemExit(main())
