"""The promises for an outage, against real processes."""

import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ALGORITHMS, Client, Redis, eventually, ratewell, raw_post
from load import PERIOD, burst
from topologies import Relay

USUAL_TIMEOUT = ("--store-timeout", "250ms")


def durable_redis(launch):
    return launch(Redis, "--appendonly", "yes", "--appendfsync", "always")


def wait_until_written_back(*servers):
    for server in servers:
        eventually(lambda each=server: each.health()["store"]["ledger"] == 0)


def used_in_redis(redis, rate, key, *flags):
    peek = ratewell("peek", "--json", "--rate", rate, "--store", redis.url, *flags,
                    "--store-timeout", "30s", f"key={key}")
    [limit] = json.loads(peek.stdout)["limits"]
    return limit["limit"] - limit["remaining"]


def admitted_while(server, target, disturb, pause):
    """Checks from four connections until `disturb` returns."""
    done = threading.Event()

    def client():
        connection, admitted = Client(server.port), 0
        while not done.wait(pause):
            admitted += connection.post(target).status == 200
        return admitted

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(client) for _ in range(4)]
        try:
            disturb()
        finally:
            done.set()
        return sum(each.result() for each in clients)


def test_six_stalls_admit_the_limit_once_and_redis_has_it(serve, redis):
    server = serve("--rate", f"1000/{PERIOD}", "--algorithm", "fixed_window", "--store", redis.url,
                   "--threads", 2, *USUAL_TIMEOUT)
    admitted = sum(reply.status == 200 for reply in burst(server, ["/v1/check?key=k"] * 10))

    def stall():
        for _ in range(6):
            redis.call("CLIENT", "PAUSE", 900)
            time.sleep(1.4)

    admitted += admitted_while(server, "/v1/check?key=k", stall, pause=0.02)
    wait_until_written_back(server)
    admitted += sum(reply.status == 200 for reply in burst(server, ["/v1/check?key=k"] * 1000))
    assert admitted == 1000
    wait_until_written_back(server)
    assert used_in_redis(redis, f"1000/{PERIOD}", "k", "--algorithm", "fixed_window") == 1000


def test_a_redis_that_answers_around_the_time_out_adds_nothing(launch, serve, redis):
    relay = launch(Relay, redis.port)
    server = serve("--rate", f"50/{PERIOD}", "--store", relay.url, "--threads", 2, *USUAL_TIMEOUT)
    eventually(lambda: server.health()["status"] == "ok")
    logged, delays = len(server.log), random.Random(1)

    def vary():
        for _ in range(120):
            relay.delay = delays.uniform(0.15, 0.35)
            time.sleep(0.05)

    assert 40 <= admitted_while(server, "/v1/check", vary, pause=0.02) <= 50
    assert "is usable again" not in server.log[logged:]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_charge_made_in_an_outage_reaches_redis(launch, serve, algorithm):
    redis, rate = durable_redis(launch), f"1000000/{PERIOD}"
    server = serve("--rate", rate, "--algorithm", algorithm, "--store", redis.url)
    server.post("/v1/charge?key=k&cost=5000")
    redis.kill()
    eventually(lambda: server.post("/v1/peek?key=k").json["degraded"])
    assert server.post("/v1/charge?key=k&cost=300000").json["degraded"]
    assert server.health()["store"]["ledger"] == server.metrics()["ratewell_ledger_subjects"] == 1
    redis.start()
    wait_until_written_back(server)
    # A bucket drains one in half a minute.
    assert 304_995 <= used_in_redis(redis, rate, "k", "--algorithm", algorithm) <= 305_000


def test_a_server_that_stops_leaves_the_fleet_and_a_command_never_joins(serve, redis):
    staying, leaving = (serve("--rate", "50/h", "--store", redis.url) for _ in range(2))
    eventually(lambda: staying.health()["store"]["fleet"] == 2)
    ratewell("check", "--rate", "50/h", "--store", redis.url)
    leaving.close()
    assert redis.client.zcard("ratewell:1:@fleet:{fleet}") == 1
    eventually(lambda: staying.metrics()["ratewell_fleet_size"] == 1)


def test_a_loop_that_cannot_reconnect_adds_nothing(serve, redis):
    server = serve("--rate", "100/h", "--store", redis.url, "--threads", 2)
    other_loop = Client(server.port)
    for client in (server, other_loop):
        assert not client.post("/v1/check").json["degraded"]
    [victim, *_] = [each for each in redis.client.client_list() if each["cmd"].startswith("eval")]
    redis.call("CONFIG", "SET", "maxclients", len(redis.client.client_list()) - 1)
    redis.call("CLIENT", "KILL", "ID", victim["id"])
    eventually(lambda: server.health()["status"] == "degraded")
    replies = [client.post("/v1/check") for _ in range(150) for client in (server, other_loop)]
    assert {reply.json["degraded"] for reply in replies} == {True, False}
    assert sum(reply.status == 200 for reply in replies) == 98


def test_a_fleet_that_counts_itself_admits_one_more_limit_at_most(serve, redis):
    servers = [serve("--rate", "300/day", "--store", redis.url, "--threads", 1) for _ in range(6)]
    for server in servers:
        eventually(lambda each=server: each.health()["store"]["fleet"] == 6)
    assert {reply.status for reply in burst(servers[0], ["/v1/check"] * 300)} == {200}
    redis.kill()
    admitted = [sum(reply.status == 200 for reply in burst(server, ["/v1/check"] * 310))
                for server in servers]
    assert admitted == [0, 50, 50, 50, 50, 50]


def test_a_steady_client_does_not_notice(serve, redis):
    server = serve("--rate", "100/5s", "--store", redis.url, *USUAL_TIMEOUT)
    statuses = []
    for number in range(80 * 3):
        if number == 100:
            redis.kill()
        statuses.append(server.post("/v1/check").status)
        time.sleep(5 / 80)
    assert set(statuses) == {200}


def test_a_full_redis_under_a_flood_is_one_outage_and_the_limits_hold(serve, redis, write):
    rules = write("""limits:
      - {name: flooded, per: ip, rate: 5/3s}
      - {name: other, per: user, rate: 100/hour}""")
    server = serve("--rules", rules, "--store", redis.url, "--threads", 1)
    redis.call("CONFIG", "SET", "maxmemory", redis.client.info("memory")["used_memory"] + 300_000)
    addresses = (f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in itertools.count())
    admitted, end = 0, time.monotonic() + 10
    while time.monotonic() < end:
        flood = [f"/v1/check?ip={next(addresses)}" for _ in range(99)]
        admitted += burst(server, [*flood, "/v1/check?user=u"])[-1].status == 200
    admitted += sum(reply.status == 200 for reply in burst(server, ["/v1/check?user=u"] * 100))
    assert server.log.count("is unusable") == 1
    # One that was in the call that Redis refused may count twice.
    assert admitted in (99, 100)


def test_overload_by_requests_with_a_thousand_logs_is_refused_and_no_outage(serve, redis, write):
    logs = "".join(f"- {{name: log{i}, per: user, rate: 1000/h}}\n" for i in range(1000))
    server = serve("--rules", write("limits:\n" + logs), "--store", redis.url, "--threads", 16,
                   "--store-timeout", "500ms")
    eventually(lambda: server.health()["status"] == "ok")
    connections = [server.connect() for _ in range(16)]
    for index, connection in enumerate(connections):
        connection.send("".join(raw_post(f"/v1/check?user={index}-{n}") for n in range(24)))
    replies = [connection.reply() for connection in connections for _ in range(24)]
    assert {reply.status for reply in replies} == {200, 503}
    assert not any(reply.json.get("degraded") for reply in replies)


def test_after_a_crowd_has_filled_memory_a_second_outage_still_gets_decisions(launch, serve):
    redis = launch(Redis)
    server = serve("--rate", "5/h", "--store", redis.url, "--max-memory", "1MiB", "--threads", 1)
    redis.kill()
    crowd = burst(server, [f"/v1/check?key={n}" for n in range(9000)])
    assert {reply.status for reply in crowd} == {200}
    assert server.metrics()["ratewell_state_bytes"] <= 2**20
    assert any("memory is full" in each for each in server.health()["store"]["problems"])
    redis.start()
    wait_until_written_back(server)
    eventually(lambda: not server.post("/v1/check?key=known&cost=5").json["degraded"])
    redis.kill()
    assert [server.post(f"/v1/check?key={key}").status for key in ("known", "new")] == [429, 200]
