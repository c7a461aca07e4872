"""Measures what a decision costs Redis, on one server and on a Cluster, and a long path's cost."""

import argparse
import statistics
from functools import partial

import drivers
from contender import Contender, cpu_seconds
from harness import BUILD, Redis, Server
from lineup import BUCKET, DAILY, PEERS, Launch, over_grpc
from racing import launcher, race, ratio, report
from topologies import Cluster

TWO_LIMITS = """limits:
  - {name: key, per: key, rate: 1000/day, algorithm: token_bucket}
  - {name: user, per: user, rate: 1000/day, algorithm: token_bucket}"""


def rules_file(name: str, text: str) -> str:
    file = BUILD / f"bench/{name}.yaml"
    file.write_text(text)
    return str(file)


def alone_and_on_cluster(launch: Launch, work: str, *flags: str,
                         names: tuple[str, ...] = ("key",)) -> list[Contender]:
    return [over_grpc(launch, f"gRPC on {where}, {work}", *flags, stores=stores, names=names)
            for where, stores in [("Redis", [launch(Redis)]),
                                  ("Cluster", Cluster(launch).primaries)]]


def lone_requests(launch: Launch) -> list[Contender]:
    """Redis has its core to itself in both, and waits for each call."""
    ours = over_grpc(launch, "One request at a time, token bucket", *BUCKET, stores=[launch(Redis)],
                     connections=1, streams=1)
    ours.server_core = drivers.LOAD_CORE
    redis = launch(Redis)
    call = ("EVALSHA", redis.client.script_load((PEERS / "bucket.lua").read_text()), 1,
            "user-__rand_int__", 86_400_000, 1000)
    drivers.resp(redis.port, *call, requests=2_048_000)
    return [ours, Contender(
        "The plain script, one call at a time", None,
        partial(drivers.resp, redis.port, *call, requests=30_000, connections=1, depth=1), [redis],
        drivers.KEYS)]


def long_path_to_short(launch: Launch) -> float:
    """Of the server's CPU. The long path is made of near misses, and both fit one rule."""
    limits = "".join(f"- {{name: l{n}, match: {{path: '*/admin{n}/*'}}, rate: 1000000/s}}\n"
                     for n in range(9999))
    server = launch(Server, "--rules", rules_file("wildcards", "limits:\n" + limits))
    near_misses = "".join(f"/admin{number}x" for number in range(1000, 1740))

    def seconds_for(path: str) -> float:
        start = cpu_seconds([server])
        for _ in range(500):
            assert len(server.post(f"/v1/check?path={path}/admin7/a").json["limits"]) == 1
        return cpu_seconds([server]) - start

    return statistics.median(seconds_for(near_misses) / seconds_for("/x") for _ in range(9))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with launcher() as launch:
        bucket = alone_and_on_cluster(launch, "token bucket", *BUCKET)
        log = alone_and_on_cluster(launch, "sliding log", *DAILY)
        two = alone_and_on_cluster(launch, "two buckets", "--rules", rules_file("two", TWO_LIMITS),
                                   names=("key", "user"))
        memory = over_grpc(launch, "gRPC in memory, token bucket", *BUCKET)
        lone = lone_requests(launch)
        race([memory, *bucket, *log, *two, *lone], rounds)
        at_most = [
            *((f"Redis's CPU, a Cluster of three to one server: {work}",
               ratio(pair[1], pair[0], "redis_us"), goal)
              for work, pair, goal in [("bucket", bucket, 2), ("log", log, 2),
                                       ("two limits on different subjects", two, 3)]),
            ("Redis's CPU for a lone request, to the plain script's",
             ratio(lone[0], lone[1], "redis_us"), 1.2),
            ("Redis's CPU, log to bucket", ratio(log[0], bucket[0], "redis_us"), 1.6),
            ("An 8 KB path under 9,999 wildcards, to a short one", long_path_to_short(launch), 20)]
    at_least = [("gRPC on Redis, to gRPC in memory", ratio(bucket[0], memory), 0.6)]
    return 0 if report(at_least, at_most) else 1


if __name__ == "__main__":
    raise SystemExit(main())
