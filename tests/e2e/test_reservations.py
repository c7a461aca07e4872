"""Reservations between real servers, and through what goes wrong."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Client, Redis, eventually, free_port, ratewell, raw_post, replay_summary
from load import burst
from topologies import Cluster, Relay

RULES = """limits:
  - {name: tokens, per: tenant, cost: tokens, rate: 1000/day}
  - {name: exports, per: tenant, concurrent: 2}"""


def call(server, name, reservation=None, tokens=None, **fields):
    return server.post(f"/v1/{name}", {"attributes": {"tenant": "acme", "tokens": tokens},
                                       "reservation": reservation, **fields})


def used(server):
    return [limit["used"] for limit in call(server, "peek", tokens=0).json["limits"]]


def is_caught_up(server):
    health = server.health()
    return health["status"] == "ok" and health["store"]["ledger"] == 0


@pytest.fixture
def durable(launch):
    return launch(Redis, "--appendonly", "yes", "--appendfsync", "always")


def test_the_routes_need_no_token_and_are_safe_to_repeat(serve, store, write):
    server = serve("--rules", write(RULES), "--store", store, env={"RATEWELL_ADMIN_TOKEN": "a"})
    first = server.post("/v1/reserve?tenant=acme&tokens=300&ttl=1h")
    made = first.json["reservation"]
    assert len(made) == 22 and first.json["ttl_ms"] == 3_600_000
    assert first.headers["RateLimit-Policy"] == (
        '"tokens";q=1000;w=86400, "exports";q=2;qu="concurrent-requests"')
    own = 'a "quoted" \\ id'
    assert [call(server, "reserve", own, 100).json["reservation"] for _ in range(2)] == [own] * 2
    denied = call(server, "reserve", tokens=1)
    assert (denied.status, denied.headers["Retry-After"]) == (429, "1")
    assert "reservation" not in denied.json and used(server) == [400, 2]

    assert "at a cost of 100, not 5" in call(server, "reserve", own, 5).json["detail"]
    assert server.post(f"/v1/renew?tenant=acme&reservation={made}").json["applied"]
    assert [call(server, "settle", made, 50).json["applied"] for _ in range(2)] == [True, False]
    assert call(server, "reserve", made, 300).status == 409
    assert used(server) == [150, 1]
    metrics = server.metrics()
    assert [metrics[f"ratewell_{name}"] for name in (
        'settlements_total{outcome="applied"}', 'settlements_total{outcome="ignored"}',
        'renewals_total{outcome="applied"}', 'failures_total{cause="conflict"}',
        'requests_total{outcome="denied"}')] == [1, 1, 1, 2, 1]


@pytest.mark.parametrize(("fields", "cause"), [
    ({"ttl": "25h"}, "24h"), ({"ttl": "0s"}, "1ms"), ({"ttl": 60}, "unit"),
    ({"reservation": ""}, "empty"), ({"reservation": "é"}, "ASCII"),
    ({"reservation": "a" * 129}, "128")])
def test_a_bad_id_or_ttl_changes_nothing(serve, write, fields, cause):
    server = serve("--rules", write(RULES))
    assert cause in call(server, "reserve", tokens=1, **fields).json["detail"]
    assert used(server) == [0, 0]


@pytest.mark.parametrize(("keys", "cause"), [
    ("concurrent: 2, rate: 1/s", "rate is for"), ("concurrent: 2, lockout: 1m", "lockout is for"),
    ("concurrent: many", "whole number"),
    ("concurrent: 2, overrides: [{match: {a: b}, rate: 1/s}]", "rate")])
def test_bad_rules_name_the_cause(write, keys, cause):
    result = ratewell("validate", write(f"limits: [{{name: a, {keys}}}]"))
    assert result.returncode == 2 and cause in result.stderr


def test_a_caller_that_will_never_settle_takes_no_slot_and_the_operator_is_told(serve, write):
    server = serve("--rules", write("limits: [{name: exports, concurrent: 0}]"))
    # In a check's query these are attributes, as they have always been.
    reply = server.post("/v1/check?reservation=a&ttl=b")
    assert reply.json["skipped"] == [{"name": "exports", "missing": "reservation"}]
    headers = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/"}
    assert server.get("/v1/auth/caddy", headers).status == 200
    descriptor = {"entries": [{"key": "remote_address", "value": "192.0.2.2"}]}
    assert server.post("/json", {"domain": "d", "descriptors": [descriptor]}).status == 200
    [warning] = server.health()["warnings"]
    assert "'exports'" in warning and "reserve" in warning


def test_a_dead_holders_slot_comes_back_while_other_traffic_goes_on(serve, store, write):
    server = serve("--rules", write(RULES), "--store", store)
    call(server, "reserve", "dead", 10, ttl="300ms")

    def is_alone():
        held = call(server, "reserve", tokens=0).json
        call(server, "settle", held["reservation"])
        return held["limits"][1]["used"] == 1
    eventually(is_alone)
    assert used(server) == [10, 0]


def test_every_key_expires_and_the_released_acl_is_enough(serve, redis, write):
    redis.call("ACL", "SETUSER", "u", "on", ">p", "~ratewell:*", *(
        "+eval +evalsha +select +time +mget +exists +set +setrange +del +expire +zadd +zcard "
        "+zrange +zremrangebyrank").split())
    server = serve("--rules", write(RULES), "--store", redis.url.replace("//", "//u:p@"))
    for name, held in [("reserve", "a"), ("reserve", "b"), ("renew", "a"), ("settle", "a")]:
        assert not call(server, name, held, 5 if name == "reserve" else 2).json["degraded"]
    lives = sorted((key.split(b":")[3][:1], redis.client.ttl(key)) for key in redis.states())
    assert [kind for kind, _ in lives] == [b"c", b"h", b"l", b"r", b"r", b"r", b"r"]
    assert all(0 < life <= 122 for kind, life in lives if kind != b"l")


@pytest.mark.parametrize("plant", ["set", "rpush", "sorted"])
def test_a_foreign_value_in_place_of_the_slots_is_left_alone(serve, redis, write, plant):
    server = serve("--rules", write(RULES), "--store", redis.url)
    call(server, "reserve", "a", 1)
    [key] = redis.client.keys("*:exports:c*")
    redis.client.delete(key)
    redis.call(*(["ZADD", key, 1, "x", 2, "y"] if plant == "sorted" else [plant, key, "x"]))
    before = redis.client.dump(key)
    for name, held in [("reserve", "b"), ("settle", "a")]:
        assert key.decode() in call(server, name, held, 1).json["detail"]
    assert redis.client.dump(key) == before


def test_it_outlives_a_restart(serve, write):
    server = serve("--rules", write(RULES), "--http", f"127.0.0.1:{free_port()}")
    for held in "abc":
        call(server, "reserve", held, 100, ttl="1h")
        call(server, "settle", "a", 10)
    server.close()
    server.start()
    assert used(server) == [210, 2]
    assert [call(server, "settle", held, 20).json["applied"] for held in "ab"] == [False, True]
    assert used(server) == [130, 1]


def test_a_flood_frees_no_slot(serve, write):
    rules = write("limits: [{name: exports, per: tenant, concurrent: 2}]")
    server = serve("--rules", rules, "--max-memory", "1MB")
    call(server, "reserve", "held", ttl="1h")
    with server.connect() as connection:
        for start in range(0, 20_000, 100):
            connection.send("".join(raw_post(f"/v1/{name}?tenant={start + n}&reservation=a")
                                    for n in range(100) for name in ("reserve", "settle")))
            connection.skip_replies(200)
    assert server.metrics()['ratewell_memory_full_total{step="forgot"}'] > 0
    assert used(server) == [1] and call(server, "settle", "held").json["applied"]


def test_an_outage_keeps_the_slots_and_redis_hears_of_everything_once(serve, durable, write):
    flags = ["--rules", write(RULES), "--store", durable.url, "--nodes", 1]
    server = serve(*flags)
    for held in "ab":
        call(server, "reserve", held, 300, ttl="1h")
    durable.kill()
    assert call(server, "reserve", "c", 1).status == 429
    assert [call(server, "settle", "a", 10).json["applied"] for _ in range(2)] == [True, False]
    for held, estimate, real in [("c", 600, 20), ("d", 5, 30)]:
        assert call(server, "reserve", held, estimate).json["degraded"]
        call(server, "settle", held, real)
    assert [call(server, "reserve", "e", 200, ttl="1h").status for _ in range(2)] == [200, 200]
    assert call(server, "renew", "b").json["applied"]
    assert used(server) == [560, 2]

    durable.start()
    eventually(lambda: is_caught_up(server))
    other = serve(*flags)
    assert used(other) == [560, 2]
    assert [call(other, "settle", held, 100).json["applied"] for held in "abcde"] == [
        False, True, False, False, True]
    assert used(other) == [260, 0]


def test_a_settlement_waits_at_a_server_that_never_saw_the_reservation(serve, durable, write):
    first, second = (serve("--rules", write(RULES), "--store", durable.url) for _ in range(2))
    call(first, "reserve", "before", 100, ttl="1h")
    durable.kill()
    call(first, "reserve", "during", 100, ttl="1h")
    call(second, "settle", "before", 10)
    call(second, "settle", "during", 250)
    durable.start()
    eventually(lambda: is_caught_up(first) and is_caught_up(second))
    assert used(first) == [260, 0]


@pytest.mark.parametrize("algorithm", ["sliding_log", "sliding_window"])
def test_a_reserve_that_is_repeated_in_an_outage_counts_once(serve, durable, write, algorithm):
    rules = write(RULES.replace("1000/day", f"9000/366d, algorithm: {algorithm}")
                  .replace("concurrent: 2", "concurrent: 9"))
    first, second = (serve("--rules", rules, "--store", durable.url) for _ in range(2))
    call(first, "reserve", "before", 400)
    durable.kill()
    for server, held in [(first, "during"), (second, "before"), (second, "during")]:
        assert call(server, "reserve", held, 400).json["degraded"]
    call(second, "settle", "before", 50)
    durable.start()
    eventually(lambda: is_caught_up(first) and is_caught_up(second))
    assert used(first) == [450, 1]


def test_a_reserve_whose_reply_is_lost_counts_once(serve, launch, redis, write):
    relay = launch(Relay, redis.port)
    server = serve("--rules", write(RULES), "--store", relay.url)
    relay.loses_next_reply = True
    assert call(server, "reserve", "a", 100).json["degraded"]
    eventually(lambda: is_caught_up(server))
    assert used(server) == [100, 1]


def test_work_that_outlasts_redis_memory_of_it_keeps_its_slot(serve, durable, write):
    server = serve("--rules", write(RULES), "--store", durable.url)
    call(server, "reserve", "long", 100, ttl="2s")
    durable.kill()
    assert call(server, "renew", "long", ttl="1h").json["applied"]
    time.sleep(4)
    durable.start()
    eventually(lambda: is_caught_up(server))
    assert used(server) == [100, 1]
    assert call(server, "settle", "long", 40).json["applied"] and used(server) == [40, 0]


@pytest.mark.parametrize("real", [10, 700])
def test_a_settlement_whose_reply_is_lost_counts_once(serve, launch, redis, write, real):
    relay = launch(Relay, redis.port)
    server = serve("--rules", write(RULES), "--store", relay.url)
    call(server, "charge", tokens=200)
    call(server, "reserve", "a", 100)
    relay.loses_next_reply = True
    assert call(server, "settle", "a", real).json["degraded"]
    eventually(lambda: is_caught_up(server))
    assert used(server) == [200 + real, 0]


def test_on_a_cluster_a_denial_leaves_nothing_behind(launch, serve, write):
    rules = write("""limits:
      - {name: user, per: user, rate: 5/day}
      - {name: mine, per: user, concurrent: 5}
      - {name: site, concurrent: 10}""")
    cluster = Cluster(launch)
    server = serve("--rules", rules, "--store", cluster.primaries[0].url)
    targets = [f"/v1/reserve?user={number}&reservation=r{number}" for number in range(40)]
    admitted = [reply.status == 200 for reply in burst(server, targets)]
    assert sum(admitted) == 10
    assert [reply.status == 200 for reply in burst(server, targets)] == admitted
    peeks = burst(server, [target.replace("reserve", "peek", 1) for target in targets])
    assert [[limit["used"] for limit in reply.json["limits"]] for reply in peeks] == [
        [int(is_admitted), int(is_admitted), 10] for is_admitted in admitted]


@pytest.mark.parametrize("layout", ["one", "cluster"])
def test_64_workers_never_pass_the_limit_and_every_slot_comes_back(launch, serve, write, layout):
    url = (Cluster(launch).primaries[0] if layout == "cluster" else launch(Redis)).url
    rules = write("""limits:
      - {name: jobs, concurrent: 8}
      - {name: each, per: worker, rate: 1000/day}""")
    servers = [serve("--rules", rules, "--store", url) for _ in range(2)]
    at_work, peaks, lock = set(), [], threading.Lock()

    def work(number):
        clients = [Client(server.port) for server in servers]
        for turn in range(3):
            dies = turn == 2 and number % 8 == 0
            query = f"?worker={number}&reservation={number}-{turn}&ttl={'1s' if dies else '1h'}"
            while clients[turn % 2].post("/v1/reserve" + query).status != 200:
                time.sleep(0.02)
            if dies:
                return
            with lock:
                at_work.add(number)
                peaks.append(len(at_work))
            time.sleep(0.02)
            at_work.remove(number)
            assert clients[1 - turn % 2].post("/v1/settle" + query).json["applied"]

    with ThreadPoolExecutor(64) as workers:
        list(workers.map(work, range(64)))
    assert len(peaks) == 184 and 1 < max(peaks) <= 8
    eventually(lambda: servers[0].post("/v1/peek?limit=jobs").remaining == 8)


def test_a_replay_has_them_and_leaves_no_key(store, write, request):
    steps = [(0, "reserve", "a", 400), (1, "reserve", "b", 400), (2, "reserve", "c", 1),
             (3, "settle", "a", 10), (50, "renew", "b", None), (100, "reserve", "d", 500),
             (101, "reserve", "e", 1), (102, "reserve", "d", 7)]
    lines = "\n".join(json.dumps({"time": 1798761600 + second, "op": op, "reservation": held,
                                  "attributes": {"tenant": "acme", "tokens": tokens}})
                      for second, op, held, tokens in steps)
    flags = ["--rules", write(RULES), "--store", store, "-"]
    result = ratewell("replay", "--decisions", *flags, stdin=lines)
    decisions = list(map(json.loads, result.stdout.splitlines()))
    assert [(each["allowed"], *(limit["used"] for limit in each["limits"]))
            for each in decisions] == [(True, 400, 1), (True, 800, 2), (False, 800, 2),
                                       (True, 410, 1), (True, 410, 1), (True, 910, 2),
                                       (False, 910, 2)]
    assert "not 7" in result.stderr
    limits = replay_summary(*flags, stdin=lines)["limits"]
    assert [each["peak_use"]["max"] for each in limits] == [912, 3]
    assert store == "memory" or request.getfixturevalue("redis").states() == []
