"""Lockouts between real servers, and through what goes wrong."""

import json

from harness import Redis, eventually, free_port, log_line, ratewell, raw_post
from load import burst
from topologies import Cluster

RULES = "limits: [{name: login, per: ip, rate: 2/day, lockout: 3d}]"
CHECK = "/v1/check?ip=192.0.2.1"
STARTED = 'ratewell_lockouts_total{limit="login"}'


def is_locked_out(server, ip="192.0.2.1"):
    [limit] = server.post(f"/v1/peek?ip={ip}").json["limits"]
    return limit.get("reason") == "lockout"


def offend(server, target=CHECK):
    assert [server.post(target).status for _ in range(3)] == [200, 200, 429]


def test_a_crowd_on_two_servers_and_a_cluster_starts_one(launch, serve, write):
    rules = write(RULES.replace("]", ", {name: site, rate: 1000/day}]"))
    cluster = Cluster(launch)
    servers = [serve("--rules", rules, "--store", cluster.primaries[0].url) for _ in range(2)]
    replies = [reply for server in servers for reply in burst(server, [CHECK] * 100)]
    denials = [reply.json for reply in replies if reply.status == 429]
    assert len(denials) == 198
    assert all(denial["retry_after_ms"] > 2 * 86_400_000 for denial in denials)
    assert sum(server.metrics()[STARTED] for server in servers) == 1
    assert servers[1].post("/v1/peek?limit=site").json["limits"][0]["used"] == 2
    servers[1].post("/v1/reset?limit=login&ip=192.0.2.1")
    assert not any(is_locked_out(server, "192.0.2.1&limit=login") for server in servers)


def test_a_subject_that_was_never_locked_out_has_no_second_key(serve, redis, write):
    server = serve("--rules", write(RULES), "--store", redis.url)
    server.post("/v1/check?ip=192.0.2.9")
    offend(server)
    kinds = sorted(key.split(b":")[3] for key in redis.states())
    assert kinds == [b"l86400s", b"l86400s", b"o0s"]
    [key] = redis.client.keys("*:o0s:*")
    assert 3 * 86_400 < redis.client.ttl(key) <= 4 * 86_400 + 1


def test_it_outlives_a_restart(serve, write):
    server = serve("--rules", write(RULES), "--http", f"127.0.0.1:{free_port()}")
    offend(server)
    server.close()
    server.start()
    assert is_locked_out(server)


def test_it_holds_through_an_outage_and_one_from_then_reaches_the_others(launch, serve, write):
    redis = launch(Redis, "--appendonly", "yes", "--appendfsync", "always")
    rules = write(RULES)
    server = serve("--rules", rules, "--store", redis.url, "--nodes", 1)
    offend(server)
    redis.kill()
    assert is_locked_out(server)
    offend(server, "/v1/check?ip=192.0.2.2")
    server.post("/v1/refund?ip=192.0.2.2&cost=2")
    assert is_locked_out(server, "192.0.2.2")
    redis.start()
    eventually(lambda: server.health()["store"]["ledger"] == 0)
    assert is_locked_out(serve("--rules", rules, "--store", redis.url), "192.0.2.2")


def test_a_share_or_a_failure_policy_starts_none(serve, redis, write):
    servers = [serve("--rules", write(RULES), "--store", redis.url, *flags)
               for flags in (["--nodes", 2], ["--on-store-failure", "deny"])]
    redis.kill()
    for server in servers:
        assert [server.post(CHECK).status for _ in range(3)][1:] == [429, 429]
        assert not is_locked_out(server)
        assert server.metrics()[STARTED] == 0


def test_a_flood_frees_nobody(serve, write):
    rules = write(RULES.replace("per: ip", "per: key | ip"))
    server = serve("--rules", rules, "--max-memory", "1MB")
    offend(server)
    server.post("/v1/refund?ip=192.0.2.1&cost=2")
    with server.connect() as connection:
        for start in range(0, 30_000, 100):
            connection.send("".join(raw_post(f"/v1/check?key={start + n}") for n in range(100)))
            connection.skip_replies(100)
    assert server.metrics()['ratewell_memory_full_total{step="forgot"}'] > 0
    assert is_locked_out(server)


def test_forward_auth_and_envoy_give_its_wait(serve, write):
    server = serve("--rules", write(RULES))
    headers = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/",
               "X-Forwarded-Host": "example.com"}
    replies = [server.get("/v1/auth/caddy", headers) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert replies[2].headers["Retry-After"] == "259200"
    descriptor = {"entries": [{"key": "remote_address", "value": "192.0.2.2"}]}
    replies = [server.post("/json", {"domain": "d", "descriptors": [descriptor]}) for _ in range(3)]
    assert replies[2].json["statuses"][0]["durationUntilReset"] == "259200s"


def test_a_replayed_log_has_them(store, write):
    rules = write("limits: [{name: login, per: ip, rate: 1/10s, lockout: 1m}]")
    log = "".join(log_line(second, "192.0.2.1") for second in (0, 1, 30, 61, 62, 130, 182))
    result = ratewell("replay", "--rules", rules, "--store", store, "--decisions", "-", stdin=log)
    assert [json.loads(line)["retry_after_ms"] for line in result.stdout.splitlines()] == [
        0, 60_000, 31_000, 0, 120_000, 52_000, 0]
