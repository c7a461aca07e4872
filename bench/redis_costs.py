"""Measures what a decision and a subject cost Redis, on one server and on a Cluster."""

import contextlib
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from harness import ALGORITHMS, Redis, Server  # noqa: E402
from topologies import Cluster  # noqa: E402

SUBJECTS = 100_000
# 64 connections, each with 8 requests in its pipeline, over every subject in turn.
WRK_SCRIPT = f"""
local sent = 0
function request()
  local requests = {{}}
  for i = 1, 8 do
    sent = sent + 1
    requests[i] = wrk.format('POST', '/v1/check?key=' .. sent * 7919 % {SUBJECTS})
  end
  return table.concat(requests)
end
"""


def total(nodes: list[Redis], section: str, *fields: str) -> float:
    return sum(node.client.info(section)[field] for node in nodes for field in fields)


def decisions(server: Server) -> int:
    counts = server.metrics()
    assert counts['ratewell_requests_total{outcome="denied"}'] == 0
    assert not any(count for name, count in counts.items() if 'degraded="true"' in name)
    return int(counts['ratewell_requests_total{outcome="allowed"}'])


def measure(server: Server, nodes: list[Redis], script: Path) -> str:
    memory = total(nodes, "memory", "used_memory")
    cpu = total(nodes, "cpu", "used_cpu_sys", "used_cpu_user")
    subprocess.run(["wrk", "-t1", "-c64", "-d6s", "-s", script, f"http://127.0.0.1:{server.port}"],
                   check=True, capture_output=True)
    cpu = total(nodes, "cpu", "used_cpu_sys", "used_cpu_user") - cpu
    memory = total(nodes, "memory", "used_memory") - memory
    keys, count = sum(node.client.dbsize() for node in nodes), decisions(server)
    return (f"{cpu / count * 1e6:5.1f} us a decision, {memory / keys:4.0f} bytes a subject "
            f"({count / keys:.1f} decisions each)")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        numbers = itertools.count()

        def launch(kind: type, *arguments: object) -> Redis | Server:
            started = kind(Path(folder, str(next(numbers))), *arguments)
            return running.enter_context(contextlib.closing(started))

        script = Path(folder, "load.lua")
        script.write_text(WRK_SCRIPT)
        layouts = {"one server": [launch(Redis)], "Cluster": Cluster(launch).primaries}
        for (layout, nodes), algorithm in itertools.product(layouts.items(), ALGORITHMS[:4]):
            for node in nodes:
                node.client.flushall()
            server = launch(Server, "--rate", "1000/day", "--algorithm", algorithm,
                            "--store", nodes[0].url, "--threads", 1)
            print(f"{layout:10} {algorithm:14} {measure(server, nodes, script)}")


main()
