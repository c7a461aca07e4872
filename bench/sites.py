"""Measures whole sites, with Ratewell and with the usual choice."""

import argparse
import re
import shutil
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import drivers
import lineup
from contender import Contender
from drivers import KEYS
from harness import BUILD, ROOT, Process, Redis, Server, free_port
from lineup import PEERS, Launch, installed_peers
from racing import Target, launcher, race, ratio, report

DEFAULT = "sliding_log"
# Starts a site on a port, with the limiter at a URL and an algorithm.
Site = Callable[[Launch, int, str, str], Process]


@cache
def python() -> Path:
    folder = BUILD / "peers-python"
    subprocess.run(["/usr/bin/python3", "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", ROOT / "clients/python", "fastapi",
                    "uvicorn", "uvloop", "httptools", "limits[redis]", "hiredis"], check=True)
    return Path(folder / "bin/python")


def express(launch: Launch, port: int, url: str, algorithm: str) -> Process:
    return launch(Process, ["node", installed_peers() / "express.js", port, url, algorithm],
                  {"NODE_ENV": "production"})


def fastapi(launch: Launch, port: int, url: str, algorithm: str) -> Process:
    return launch(Process, [python(), "-B", "-m", "uvicorn", "--app-dir", PEERS, "--port", port,
                            "--no-access-log", "fastapi_site:app"],
                  {"LIMITER": url, "ALGORITHM": algorithm})


def nginx(launch: Launch, port: int, url: str, _algorithm: str) -> Process:
    """The shipped files, in front of the least that nginx can serve."""
    folder = Path(url.removeprefix("unix:")).parent
    shutil.copytree(ROOT / "deploy/nginx", folder / "snippets")
    site = (folder / "snippets/site.conf").read_text()
    site = re.sub(r"127\.0\.0\.1:8[06]80", url, site)
    site = site.replace("listen 80;", f"listen 127.0.0.1:{port};")
    site = site.replace("proxy_pass http://127.0.0.1:3000;", "empty_gif;")
    peers = (PEERS / "nginx.conf").read_text()
    settings = peers[peers.index("daemon off"):peers.index("limit_req_zone")]
    (config := folder / "nginx.conf").write_text(settings + site + "}")
    return launch(Process, ["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", config])


def ratewell(launch: Launch, algorithm: str) -> tuple[Server, Redis, str]:
    """On a Unix socket, as `embedded` has it. The rules are for nginx."""
    redis = launch(Redis)
    rules, url = redis.folder / "rules.yaml", f"unix:{redis.folder}/socket"
    rules.write_text(
        f"limits: [{{name: site, per: query.key, rate: 1000/day, algorithm: {algorithm}}}]")
    return launch(Server, "--http", f"{url},127.0.0.1:0", "--threads", 1, "--store", redis.url,
                  "--store-timeout", "250ms", "--rules", rules), redis, url


def with_ratewell(launch: Launch, name: str, start: Site, algorithm: str) -> Contender:
    server, redis, url = ratewell(launch, algorithm)
    site = start(launch, port := free_port(), url, algorithm)
    contender = lineup.peer(f"{name} with Ratewell, {algorithm.replace('_', ' ')}", site, port, "/",
                            redis)
    contender.server, contender.site = server, site
    return contender


def with_library(launch: Launch, name: str, start: Site) -> Contender:
    redis, port = launch(Redis), free_port()
    return lineup.peer(name, start(launch, port, redis.url, ""), port, "/", redis)


def blocking(name: str, server: Server | None, redis: Redis, url: str, algorithm: str) -> Contender:
    return Contender(f"Blocking Python calls to {name}", server,
                     partial(drivers.blocking_calls, python(), url, algorithm, redis.port), [redis],
                     KEYS)


def rivals(launch: Launch, work: str) -> list[Contender]:
    """Ratewell as it comes, Ratewell with the peer's algorithm, and then the peers."""
    algorithms = (DEFAULT, "token_bucket" if work == "nginx" else "fixed_window")
    if work == "blocking":
        redis = launch(Redis)
        return [*(blocking(f"Ratewell, {each.replace('_', ' ')}", *ratewell(launch, each), each)
                  for each in algorithms), blocking("`limits`", None, redis, redis.url, "")]
    start = {"Express": express, "FastAPI": fastapi, "nginx": nginx}[work]
    ours = [with_ratewell(launch, work, start, each) for each in algorithms]
    if work == "nginx":
        return [*ours, lineup.nginx(launch, "nginx with a Redis script", "/script"),
                lineup.nginx(launch, "nginx `limit_req`", "/limit_req")]
    library = "rate-limiter-flexible" if work == "Express" else "`limits`"
    return [*ours, with_library(launch, f"{work} with {library}", start)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="race only these, such as 'Express|nginx'")
    options = parser.parse_args()
    at_least: list[Target] = []
    at_most: list[Target] = []
    for work, goal in {"Express": 1.05, "FastAPI": 1.5, "nginx": 1.2, "blocking": 2}.items():
        if not re.search(options.only, work):
            continue
        with launcher() as launch:
            race(field := rivals(launch, work), options.rounds)
        for ours in field[:2]:
            rate = ratio(ours, field[2])
            if work == "blocking":
                at_most.append((f"{ours.name}: time, to that of `limits`", 1 / rate, goal))
            else:
                at_least.append((f"{ours.name}, to {field[2].name}", rate, goal))
    return 0 if report(at_least, at_most) else 1


if __name__ == "__main__":
    raise SystemExit(main())
