"""Starts Ratewell and its peers. Unless it says otherwise, each allows a key 1,000 a day."""

import shutil
import subprocess
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import drivers
from contender import Contender
from drivers import KEYS
from harness import BUILD, ROOT, Client, Process, Redis, Server, accepts, free_port
from topologies import Cluster

PEERS = Path(__file__).with_name("peers")
DAILY = ("--rate", "1000/day")
BUCKET = (*DAILY, "--algorithm", "token_bucket")
HOT_KEY = ("--rate", "1000000000/day", "--algorithm", "token_bucket")

# Starts a class of the tests' harness, and closes it at the end.
Launch = Callable[..., Any]


def ratewell(launch: Launch, name: str, *flags: str, stores: list[Redis] | None = None,
             keys: int = KEYS, denies: bool = False) -> Contender:
    server = launch(Server, *flags, "--threads", 1, "--store-timeout", "250ms",
                    "--store", stores[0].url if stores else "memory")
    return Contender(name, server, partial(drivers.http, server.port, "POST", "/v1/check", keys),
                     stores or (), keys if stores else 0, denies)


def on_redis(launch: Launch, algorithm: str) -> Contender:
    return ratewell(launch, f"Ratewell on Redis, {algorithm.replace('_', ' ')}", *DAILY,
                    "--algorithm", algorithm, stores=[launch(Redis)])


def on_cluster(launch: Launch) -> Contender:
    return ratewell(launch, "Ratewell on Cluster, token bucket", *BUCKET,
                    stores=Cluster(launch).primaries)


def over_grpc(launch: Launch, name: str, *flags: str, stores: list[Redis] | None = None,
              names: Sequence[str] = ("key",), **shape: int) -> Contender:
    contender = ratewell(launch, name, *flags, "--grpc", "127.0.0.1:0", stores=stores)
    contender.drive = partial(drivers.grpc, contender.server.ports["grpc"], names, **shape)
    contender.limits = len(names)
    contender.keys *= len(names)
    return contender


def over_resp(launch: Launch) -> Contender:
    contender = ratewell(launch, "Ratewell in memory, `CL.THROTTLE`", "--resp", "127.0.0.1:0")
    contender.drive = partial(drivers.resp, contender.server.ports["redis"],
                              "CL.THROTTLE", "user-__rand_int__", 999, 1000, 86400)
    return contender


def denying_a_crowd(launch: Launch, dashboard: str) -> Contender:
    """The dashboard's worst case: every request is a new subject's denial, and a page is open."""
    contender = ratewell(launch, f"Ratewell in memory, all denied, dashboard {dashboard}",
                         "--rate", "0/s", "--dashboard", dashboard, denies=True)
    drive = partial(contender.drive, seconds=1)

    def drive_with_a_page_open() -> drivers.Load:
        threading.Timer(0.5, Client(contender.server.port).get, ["/dashboard/live"]).start()
        return drive()

    contender.drive = drive_with_a_page_open
    return contender


def incr(launch: Launch) -> Contender:
    redis = launch(Redis)
    return Contender("Redis's own `INCR`", redis,
                     partial(drivers.resp, redis.port, "INCR", "user-__rand_int__"))


def peer(name: str, server: Process, port: int, path: str, redis: Redis | None = None,
         limits: bool = True) -> Contender:
    server.wait_until(lambda: accepts(port))
    client = Client(port)
    admitted = sum(client.get(f"{path}?key=probe").status < 300 for _ in range(1010))
    assert admitted == (1000 if limits else 1010), f"{name} admitted {admitted}: {server.log}"
    return Contender(name, server, partial(drivers.http, port, "GET", path),
                     [redis] if redis else (), KEYS + 1 if redis else 0)


@cache
def installed_peers() -> Path:
    """A copy of their folder, with the packages that they need and our Node client."""
    folder = Path(shutil.copytree(PEERS, BUILD / "peers", dirs_exist_ok=True))
    shutil.rmtree(folder / "node_modules/ratewell", ignore_errors=True)
    subprocess.run(["npm", "install", "--silent", "--no-save", "--install-links",
                    ROOT / "clients/node"], cwd=folder, check=True)
    return folder


def flexible(launch: Launch) -> Contender:
    redis, port = launch(Redis), free_port()
    node = launch(Process, ["node", installed_peers() / "flexible.js", port, redis.port])
    return peer("rate-limiter-flexible on Redis", node, port, "/", redis)


def nginx(launch: Launch, name: str, path: str) -> Contender:
    redis, port = launch(Redis), free_port()
    script = redis.client.script_load((PEERS / "bucket.lua").read_text())
    config = redis.folder / "nginx.conf"
    config.write_text((PEERS / "nginx.conf").read_text().replace("@PORT@", str(port))
                      .replace("@REDIS_PORT@", str(redis.port)).replace("@SCRIPT@", script))
    server = launch(Process, ["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", config])
    return peer(name, server, port, path, redis if path == "/script" else None, path != "/nothing")
