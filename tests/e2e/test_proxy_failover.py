"""Two servers on one Redis, behind the proxies that test_proxies.py would choose."""

import collections
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from harness import PATIENCE, ROOT, Client, eventually, free_port
from proxies import ALICE, Backend, Caddy, EnvoyAuthz, EnvoyRateLimit, HAProxy, Nginx, Traefik

IS_INTEROP = "TRAEFIK" in os.environ
PROXIES = [Traefik, EnvoyAuthz, EnvoyRateLimit] if IS_INTEROP else [Nginx, Caddy, HAProxy]
LIMIT = 1_000_000
RATE = ["--rate", f"{LIMIT}/day"]
SPARE = 10


class Crowd:
    """Keeps one client's requests going on several connections, and counts their statuses."""

    def __init__(self, _folder, proxy, source):
        self.source, self.statuses, self.is_over = source, [], threading.Event()
        self.threads = ThreadPoolExecutor(6)
        self.callers = [self.threads.submit(self.call, Client(proxy.port, source))
                        for _ in range(6)]

    def call(self, client):
        while not self.is_over.is_set():
            self.statuses.append(client.get("/").status)

    def wait_for_more(self):
        wanted = len(self.statuses) + 100
        eventually(lambda: len(self.statuses) >= wanted)

    def close(self):
        self.is_over.set()
        self.threads.shutdown()
        for caller in self.callers:
            caller.result()
        return collections.Counter(self.statuses)


@pytest.fixture
def replica(serve, redis):
    def start(*flags):
        return serve(*flags, "--store", redis.url, "--threads", 1,
                     "--http", f"127.0.0.1:{free_port()}", "--grpc", f"127.0.0.1:{free_port()}")
    return start


def stop_in_order(server):
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0, server.log


def test_restarting_each_server_in_turn_fails_nothing_and_admits_exactly_the_limit(launch, replica):
    """All the proxies at once, to share the waits. Each has its own client and backend."""
    first, second = replica(*RATE), replica(*RATE)
    backends = {kind: launch(Backend) for kind in PROXIES}
    proxies = {kind: launch(kind, first, backends[kind].server_port, second=second)
               for kind in PROXIES}
    crowds = {kind: launch(Crowd, proxies[kind], f"127.0.0.{20 + number}")
              for number, kind in enumerate(PROXIES)}

    def let_each_crowd_through():
        for crowd in crowds.values():
            crowd.wait_for_more()

    for server in [first, second]:
        let_each_crowd_through()
        stop_in_order(server)
        let_each_crowd_through()
        server.start()
    let_each_crowd_through()

    for kind, crowd in crowds.items():
        statuses = crowd.close()
        assert set(statuses) == {200}, (kind, statuses)
        # The limit is out of any machine's reach, so use up all but a few of what should be left.
        first.post(f"/v1/charge?ip={crowd.source}&cost={LIMIT - statuses[200] - SPARE}")
        last = [proxies[kind].request(source=crowd.source).status for _ in range(SPARE + 1)]
        assert last == [200] * SPARE + [429], kind
        assert len(backends[kind].arrivals) == statuses[200] + SPARE, kind


# Traefik's 30s cannot be shortened.
@pytest.mark.parametrize("kind", [kind for kind in PROXIES if kind is not Traefik])
def test_a_question_that_timed_out_is_not_asked_again(launch, replica, redis, kind):
    first, second = replica(*RATE), replica(*RATE)
    sooner = [(" 15s", " 0.5s" if issubclass(kind, EnvoyAuthz) else " 500ms"),
              ("upstream_timeout 5s", "upstream_timeout 200ms"), ("duration 2s", "duration 200ms")]
    proxy = launch(kind, first, launch(Backend).server_port, sooner, second=second)
    redis.freeze()
    assert proxy.request().status >= 500
    redis.thaw()
    # A server's calls reach Redis in order, so the last peek follows every check.
    left = [server.post(f"/v1/peek?ip={ALICE}").remaining for server in [first, second]]
    assert left[1] == LIMIT - 1


@pytest.mark.parametrize("kind", PROXIES)
def test_a_lone_server_that_started_after_the_proxy_is_used_at_once(launch, replica, kind):
    server = replica(*RATE)
    server.close()
    proxy = launch(kind, server, launch(Backend).server_port)
    server.start()
    assert {proxy.request().status for _ in range(20)} == {200}
    assert server.post(f"/v1/peek?ip={ALICE}").remaining == LIMIT - 20


if not IS_INTEROP:
    def test_more_clients_than_haproxy_takes_at_once_wait_their_turn(launch, replica):
        proxy = launch(HAProxy, replica(*RATE), launch(Backend).server_port,
                       [("maxconn 8100", "maxconn 21"), ("maxconn 4000", "maxconn 10\nbacklog 99")])
        clients = [Client(proxy.port, ALICE) for _ in range(25)]
        for client in clients:
            client.connection.connect()
        assert {client.request("GET", "/", None, {"Connection": "close"}).status
                for client in clients} == {200}

if IS_INTEROP:
    def test_envoy_finds_the_kubernetes_manifests_server_by_name(launch, serve, write, redis):
        config, deployment, service = yaml.safe_load_all(
            (ROOT / "deploy/kubernetes/ratewell.yaml").read_text())
        folder = write(config["data"]["edge.yaml"], "config/edge.yaml").parent
        arguments = " ".join(deployment["spec"]["template"]["spec"]["containers"][0]["args"][1:])
        arguments = re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", arguments)
        server = serve(*arguments.replace("/etc/ratewell/config", str(folder)).split(),
                       "--store", redis.url)
        [port] = [each["port"] for each in service["spec"]["ports"] if each["name"] == "grpc"]
        endpoint = "- endpoint: {address: {socket_address: {address: %s, port_value: %d}}}"
        proxy = launch(EnvoyRateLimit, server, launch(Backend).server_port, [
            (endpoint % ("127.0.0.1", port), endpoint % ("localhost", port)),
            (endpoint % ("127.0.0.1", 8681), "")])
        assert "address: localhost" in (proxy.files / proxy.config).read_text()
        assert proxy.request().status == 200
        assert server.metrics()[
            'ratewell_decisions_total{limit="edge.remote_address",outcome="allowed",'
            'degraded="false"}'] == 1
