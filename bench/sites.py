"""Measures whole sites, with Ratewell and with the usual choice."""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import drivers
import lineup
from contender import Contender
from drivers import KEYS
from harness import BUILD, ROOT, Process, Redis, Server, accepts, free_port
from lineup import PEERS, Launch, installed_peers
from racing import launcher, race, ratio, report

# Starts a site on a port, with the limiter at a URL.
Site = Callable[[Launch, int, str], Process]


@cache
def python() -> Path:
    folder = BUILD / "peers-python"
    subprocess.run(["/usr/bin/python3", "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", ROOT / "clients/python", "fastapi",
                    "uvicorn", "uvloop", "httptools", "limits[redis]", "hiredis"], check=True)
    return Path(folder / "bin/python")


def express(launch: Launch, port: int, url: str) -> Process:
    return launch(Process, ["node", installed_peers() / "express.js", port, url],
                  {"NODE_ENV": "production"})


def fastapi(launch: Launch, port: int, url: str) -> Process:
    return launch(Process, [python(), "-B", "-m", "uvicorn", "--app-dir", PEERS, "--port", port,
                            "--no-access-log", "fastapi_site:app"], {"LIMITER": url})


def nginx(launch: Launch, port: int, url: str) -> Process:
    """The shipped files, in front of the least that nginx can serve."""
    folder = Path(url.removeprefix("unix:")).parent
    shutil.copytree(ROOT / "deploy/nginx", folder / "snippets")
    site = (folder / "snippets/site.conf").read_text()
    site = site.replace("127.0.0.1:8080", url).replace("listen 80;", f"listen 127.0.0.1:{port};")
    site = re.sub(r"proxy_pass http://127.0.0.1:3000;", "empty_gif;", site)
    peers = (PEERS / "nginx.conf").read_text()
    settings = peers[peers.index("daemon off"):peers.index("limit_req_zone")]
    (folder / "nginx.conf").write_text(settings + site + "}")
    return launch(Process, ["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", folder / "nginx.conf"])


def ratewell(launch: Launch, folder: Path, *flags: object) -> tuple[Server, Redis, str]:
    """On a Unix socket, as `embedded` has it, and with the default algorithm."""
    redis, url = launch(Redis), f"unix:{tempfile.mkdtemp(dir=folder)}/socket"
    return launch(Server, "--http", f"{url},127.0.0.1:0", "--threads", 1, "--store", redis.url,
                  "--store-timeout", "250ms", *flags), redis, url


def with_ratewell(launch: Launch, folder: Path, name: str, start: Site, *flags: object) -> Contender:
    server, redis, url = ratewell(launch, folder, *flags)
    site = start(launch, port := free_port(), url)
    site.wait_until(lambda: accepts(port))
    contender = lineup.peer(f"{name} with Ratewell", site, port, "/", redis)
    contender.server, contender.site = server, site
    return contender


def with_library(launch: Launch, name: str, start: Site) -> Contender:
    redis, port = launch(Redis), free_port()
    return lineup.peer(name, start(launch, port, redis.url), port, "/", redis)


def blocking_ratewell(launch: Launch, folder: Path) -> Contender:
    server, redis, url = ratewell(launch, folder)
    return Contender("Blocking Python calls to Ratewell", server,
                     partial(drivers.blocking_calls, python(), url, redis.port), [redis], KEYS)


def blocking_limits(launch: Launch) -> Contender:
    redis = launch(Redis)
    return Contender("Blocking Python calls to `limits`", None,
                     partial(drivers.blocking_calls, python(), redis.url, redis.port), [redis], KEYS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="race only these, such as 'express|nginx'")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, launcher() as launch:
        folder = Path(temporary)
        rules = folder / "rules.yaml"
        rules.write_text("limits: [{name: site, per: query.key, rate: 1000/day}]")
        starters: dict[str, Callable[[], list[Contender]]] = {
            "express": lambda: [with_ratewell(launch, folder, "Express", express),
                                with_library(launch, "Express with rate-limiter-flexible", express)],
            "fastapi": lambda: [with_ratewell(launch, folder, "FastAPI", fastapi),
                                with_library(launch, "FastAPI with `limits`", fastapi)],
            "blocking": lambda: [blocking_ratewell(launch, folder), blocking_limits(launch)],
            "nginx": lambda: [with_ratewell(launch, folder, "nginx", nginx, "--rules", rules),
                              lineup.nginx(launch, "nginx with a Redis script", "/script"),
                              lineup.nginx(launch, "nginx `limit_req`", "/limit_req")]}
        field = {key: start() for key, start in starters.items() if re.search(options.only, key)}
        race([each for rivals in field.values() for each in rivals], options.rounds)
        rates = {key: ratio(rivals[0], rivals[1]) for key, rivals in field.items()}
    at_least = [(work, rates[key], goal) for key, work, goal in [
        ("express", "Express site, to rate-limiter-flexible", 1.05),
        ("fastapi", "FastAPI site, to `limits`", 1.5),
        ("nginx", "Through nginx, to nginx with a Redis script", 1.2)] if key in rates]
    at_most = [("A blocking Python call's time, to that of `limits`", 1 / rate, 2)
               for key, rate in rates.items() if key == "blocking"]
    return 0 if report(at_least, at_most) else 1


if __name__ == "__main__":
    raise SystemExit(main())
