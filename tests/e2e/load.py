"""Traffic for tests in which several servers share a Redis."""

import itertools
import threading
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor

from harness import Client, eventually, raw_post

# So long that nothing refills during a test. A sliding window that turns over frees no whole unit.
PERIOD = "366d"
STORE_TIMEOUT = 0.25
# For a busy machine under a sanitizer. The simulation holds the same logic to tight bounds.
MARGIN = 1.5
RECOVERY = 2

Sample = namedtuple("Sample", "sent_at took status degraded")


def flood(servers, targets, rounds):
    """Sends each target from a connection of its own, 25 deep. Counts (target, status)."""
    def client(index):
        statuses = Counter()
        with servers[index % len(servers)].connect() as connection:
            for _ in range(rounds):
                connection.send(raw_post(targets[index]) * 25)
                for reply in (connection.reply() for _ in range(25)):
                    assert not reply.json.get("degraded")
                    statuses[targets[index], reply.status] += 1
        return statuses

    with ThreadPoolExecutor(len(targets)) as clients:
        return sum(clients.map(client, range(len(targets))), Counter())


def burst(server, targets):
    """The replies to these requests, sent 100 deep on one connection."""
    with server.connect() as connection:
        replies = []
        for start in range(0, len(targets), 100):
            some = targets[start:start + 100]
            connection.send("".join(map(raw_post, some)))
            replies += [connection.reply() for _ in some]
        return replies


class Load:
    """Steady checks on two servers, over subjects in every shard, while faults are injected."""

    LIMIT = 40

    def __init__(self, serve, *flags, env=None):
        self.servers = [serve("--rate", f"{self.LIMIT}/{PERIOD}", "--threads", 2, *flags,
                              "--store-timeout", f"{STORE_TIMEOUT * 1000:.0f}ms", env=env)
                        for _ in range(2)]
        self.samples, self.stopped, self.fresh = [], threading.Event(), itertools.count()

    def __enter__(self):
        self.pool = ThreadPoolExecutor(4)
        self.clients = [self.pool.submit(self.run, server) for server in self.servers * 2]
        return self

    def __exit__(self, *_):
        self.stopped.set()
        for client in self.clients:
            client.result()
        assert {sample.status for sample in self.samples} <= {200, 429}
        assert max(sample.took for sample in self.samples) < STORE_TIMEOUT + MARGIN

    def run(self, server):
        client = Client(server.port)
        for number in itertools.count():
            if self.stopped.wait(0.002):
                return
            sent_at = time.monotonic()
            reply = client.post(f"/v1/check?key=load{number % 5000}")
            self.samples.append(Sample(sent_at, time.monotonic() - sent_at, reply.status,
                                       reply.json.get("degraded")))

    def expect_degraded(self):
        since = time.monotonic()
        eventually(lambda: any(each.degraded and each.sent_at > since for each in self.samples))
        for server in self.servers:
            eventually(lambda each=server: each.get("/healthz").json["status"] == "degraded")
            assert server.get("/healthz").status == 200

    def expect_exact_again(self):
        """Call it at the moment when Redis is usable."""
        time.sleep(RECOVERY)
        since = time.monotonic()
        targets = [f"/v1/check?key=fresh{next(self.fresh)}" for _ in range(6)]
        counts = flood(self.servers, [target for target in targets for _ in range(2)], rounds=2)
        assert [counts[target, 200] for target in targets] == [self.LIMIT] * 6
        assert not any(each.degraded for each in self.samples if each.sent_at > since)
        assert [server.get("/healthz").json["status"] for server in self.servers] == ["ok"] * 2
