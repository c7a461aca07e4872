"""Measures the server beside its peers, and prints the tables of docs/performance.md."""

import argparse
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import chart
import drivers
import lineup
from contender import Contender
from harness import ALGORITHMS, BUILD, Redis, Server
from lineup import BUCKET, HOT_KEY, Launch, ratewell
from racing import launcher, race, ratio, report


def line_up(launch: Launch, wanted: str) -> dict[str, Contender]:
    starters: dict[str, Callable[[], Contender]] = {
        **{name: partial(lineup.on_redis, launch, name) for name in reversed(ALGORITHMS)},
        "flexible": lambda: lineup.flexible(launch),
        "script": lambda: lineup.nginx(launch, "nginx with a Redis script", "/script"),
        "cluster": lambda: lineup.on_cluster(launch),
        "flood": lambda: ratewell(launch, "Ratewell on Redis, one key, denied", "--rate", "5/hour",
                                  stores=[launch(Redis)], keys=1, denies=True),
        "hot_redis": lambda: ratewell(launch, "Ratewell on Redis, one key", *HOT_KEY,
                                      stores=[launch(Redis)], keys=1),
        "hot_memory": lambda: ratewell(launch, "Ratewell in memory, one key", *HOT_KEY, keys=1),
        "grpc": lambda: lineup.over_grpc(launch, "Ratewell in memory, gRPC, token bucket", *BUCKET),
        "memory": lambda: ratewell(launch, "Ratewell in memory, token bucket", *BUCKET),
        "limit_req": lambda: lineup.nginx(launch, "nginx `limit_req`", "/limit_req"),
        "nothing": lambda: lineup.nginx(launch, "nginx `return 204`, no limiter", "/nothing"),
        "throttle": lambda: lineup.over_resp(launch),
        "incr": lambda: lineup.incr(launch),
    }
    return {key: start() for key, start in starters.items() if re.search(wanted, key)}


def at_rate(contender: Contender, rate: float) -> Contender:
    return replace(contender, name=f"{contender.name}, paced", samples=[],
                   drive=partial(contender.drive, rate=rate))


def redis_bytes_per_key(launch: Launch) -> float:
    redis = launch(Redis)
    server = launch(Server, *BUCKET, "--store", redis.url)
    before = redis.client.info("memory")["used_memory"]
    drivers.http(server.port, "POST", "/v1/check", 1_000_000, seconds=30)
    assert redis.state_count() == 1_000_000, "too slow a machine to reach every key"
    return float(redis.client.info("memory")["used_memory"] - before) / 1_000_000


def judge(launch: Launch, field: dict[str, Contender], rounds: int) -> bool:
    peer = max(field["flexible"], field["script"], key=lambda each: each.median("rate"))
    paced = [at_rate(each, peer.median("rate") / 2) for each in (field["token_bucket"], peer)]
    race(paced, rounds)
    watched, unwatched = (lineup.denying_a_crowd(launch, switch) for switch in ("on", "off"))
    race([watched, unwatched], 4 * rounds)
    shards = [store.state_count() for store in field["cluster"].stores]
    at_least = [
        *((f"{name.replace('_', ' ').capitalize()} on Redis, to {peer.name}",
           ratio(field[name], peer), 2 if name == "sliding_log" else 3) for name in ALGORITHMS),
        ("One key on Redis, to one in memory", ratio(field["hot_redis"], field["hot_memory"]), 0.8),
        ("HTTP in memory, to `limit_req`", ratio(field["memory"], field["limit_req"]), 1),
        ("gRPC, to our own HTTP", ratio(field["grpc"], field["memory"]), 1.5),
        ("`CL.THROTTLE`, to `INCR`", ratio(field["throttle"], field["incr"]), 1),
        ("Keys on the emptiest shard, to the fullest", min(shards) / max(shards), 0.95)]
    at_most = [
        ("Redis calls for 100 denials", field["flood"].median("redis_calls_per_100"), 1),
        ("p99 at half the peer's top rate, to the peer's", ratio(paced[0], paced[1], "p99_ms"), 1),
        ("CPU with the dashboard, to without", ratio(watched, unwatched, "server_us"), 1.03),
        ("Bytes in Redis for each of a million buckets", redis_bytes_per_key(launch), 200)]
    are_met = report(at_least, at_most)
    print(f"\nN shards with a core each would give N x "
          f"{round(1e6 / field['cluster'].median('redis_us'), -3):,.0f} decisions a second.")
    return are_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="race only these, such as 'memory|limit_req'")
    options = parser.parse_args()
    with launcher() as launch:
        field = line_up(launch, options.only)
        race(list(field.values()), options.rounds)
        if options.only:
            return 0
        (BUILD / "performance.svg").write_text(chart.draw({
            "HTTP decisions a second, with the server and Redis on one core":
                [field[key] for key in (*reversed(ALGORITHMS), "flexible", "script")],
            "With no Redis": [field[key] for key in ("memory", "limit_req", "nothing")]}))
        return 0 if judge(launch, field, options.rounds) else 1


if __name__ == "__main__":
    raise SystemExit(main())
