import json
import re
import time

import pytest
from harness import ALGORITHMS, Redis, eventually, free_port, ratewell, raw_post
from load import PERIOD, Load
from topologies import Relay


def wait_until_healthy(server):
    eventually(lambda: server.get("/healthz").json["status"] == "ok")


def test_two_servers_outlive_a_kill_a_freeze_and_a_full_redis(serve, redis):
    with Load(serve, "--store", redis.url) as load:
        for fail, mend in [
            (redis.kill, redis.start),
            (redis.freeze, redis.thaw),
            (lambda: redis.call("CONFIG", "SET", "maxmemory", 1),
             lambda: redis.call("CONFIG", "SET", "maxmemory", 0)),
        ]:
            fail()
            load.expect_degraded()
            mend()
            load.expect_exact_again()


def test_each_change_of_state_is_logged_once(serve, redis):
    server = serve("--rate", "5/h", "--store", redis.url, "--threads", 4)
    redis.kill()
    eventually(lambda: server.post("/v1/check").json["degraded"])
    time.sleep(1)
    assert "refused" in server.get("/healthz").json["store"]["problems"][0]
    redis.start()
    wait_until_healthy(server)
    assert re.findall("is unusable|is usable again", server.log) == [
        "is unusable", "is usable again"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_who_was_out_of_quota_stays_out(serve, redis, algorithm):
    flags = ["--rate", f"5/{PERIOD}", "--algorithm", algorithm, "--store", redis.url]
    server = serve(*flags)
    server.post("/v1/check?key=spent-here&cost=5")
    ratewell("check", *flags, "--cost", 5, "key=spent-elsewhere")
    assert server.post("/v1/check?key=spent-elsewhere").status == 429
    server.post("/v1/check?key=partly&cost=3")
    redis.kill()

    def admitted(key):
        replies = [server.post(f"/v1/check?key={key}") for _ in range(7)]
        assert all(reply.json["degraded"] for reply in replies)
        return sum(reply.status == 200 for reply in replies)

    assert [admitted(key) for key in ["spent-here", "spent-elsewhere", "partly", "new"]] == [
        0, 0, 2, 5]


def test_each_limit_follows_its_policy(serve, write):
    rules = write("""limits:
      - {name: open, rate: 1/h, on_store_failure: allow}
      - {name: shared, rate: 9/h, on_store_failure: local}
      - {name: unsaid, rate: 9/h}""")
    server = serve("--rules", rules, "--store", f"redis://127.0.0.1:{free_port()}",
                   "--nodes", 3, "--on-store-failure", "deny")

    def statuses(limit):
        return [server.post(f"/v1/check?limit={limit}").status for _ in range(4)]

    assert statuses("open") == [200] * 4
    assert statuses("shared") == [200] * 3 + [429]
    denied = server.post("/v1/check?limit=unsaid")
    assert (denied.status, denied.headers["Retry-After"]) == (429, "1")
    assert denied.json["degraded"] and denied.json["retry_after_ms"] == 1000


def test_a_redis_absent_at_start_up_is_joined_later_and_told_what_it_missed(launch, serve):
    port = free_port()
    server = serve("--rate", "5/h", "--store", f"redis://127.0.0.1:{port}")
    assert server.get("/healthz").json["status"] == "degraded"
    assert [server.post("/v1/check").json["degraded"] for _ in range(3)] == [True] * 3
    launch(Redis, port=port)
    eventually(lambda: not server.post("/v1/peek").json["degraded"])
    assert server.post("/v1/peek").remaining == 2


def test_after_a_silence_calls_stop_going_to_redis(launch, serve, redis):
    relay = launch(Relay, redis.port)
    server = serve("--rate", "50/h", "--store", relay.url, "--store-timeout", "1s", "--threads", 1)
    server.post("/v1/check")
    relay.replies_flow.clear()
    relay.sent = b""
    assert [server.post("/v1/check").json["degraded"] for _ in range(10)] == [True] * 10
    assert relay.sent.count(b"EVALSHA") == 1
    relay.replies_flow.set()
    wait_until_healthy(server)
    # The late reply showed that the first had run, so it is not written back as well.
    assert server.post("/v1/peek").remaining == 39


def test_a_call_whose_reply_is_lost_counts_twice_and_no_more(launch, serve, redis):
    relay = launch(Relay, redis.port)
    server = serve("--rate", "5/h", "--store", relay.url)
    relay.loses_next_reply = True
    assert server.post("/v1/check").json["degraded"]
    wait_until_healthy(server)
    after = server.post("/v1/peek")
    assert (after.json["degraded"], after.remaining) == (False, 3)


def test_a_demoted_primary_is_left_for_where_its_address_now_leads(launch, serve, redis):
    relay, successor = launch(Relay, redis.port), launch(Redis)
    server = serve("--rate", "500/h", "--store", relay.url)
    server.post("/v1/check")
    relay.target_port = successor.port
    redis.call("REPLICAOF", "127.0.0.1", free_port())
    assert server.post("/v1/check").json["degraded"]
    eventually(lambda: not server.post("/v1/check").json["degraded"])
    assert len(successor.states()) == 1


def test_overload_is_refused_and_never_taken_for_an_outage(launch, serve, redis):
    relay = launch(Relay, redis.port)
    server = serve("--rate", f"300/{PERIOD}", "--store", relay.url, "--store-timeout", "2s",
                   "--threads", 1)
    server.post("/v1/peek")
    relay.delay = 0.5
    connections = [server.connect() for _ in range(60)]
    for connection in connections:
        connection.send(raw_post("/v1/check") * 100)
    replies = [connection.reply() for connection in connections for _ in range(100)]
    statuses = [reply.status for reply in replies]
    assert statuses.count(200) == 300 and 503 in statuses
    assert not any(reply.json.get("degraded") for reply in replies)
    assert "unusable" not in server.log


def test_a_large_fleet_does_not_drown_a_healthy_redis(serve, redis, write):
    logs = "".join(f"- {{name: log{i}, per: user, rate: 1000/h}}\n" for i in range(4))
    rules = write("limits:\n- {name: site, rate: 5000/h}\n" + logs)
    servers = [serve("--rules", rules, "--store", redis.url, "--threads", 16,
                     "--store-timeout", "1s") for _ in range(4)]
    connections = [server.connect() for server in servers for _ in range(16)]
    for index, connection in enumerate(connections):
        connection.send("".join(raw_post(f"/v1/check?user={index}-{n}") for n in range(128)))
    replies = [connection.reply() for connection in connections for _ in range(128)]
    assert not any(reply.json.get("degraded") for reply in replies)
    assert sum(reply.status == 200 for reply in replies) <= 5000


def test_a_redis_that_answers_too_slowly_is_one_outage(launch, serve, redis):
    relay = launch(Relay, redis.port)
    server = serve("--rate", "999/h", "--store", relay.url, "--store-timeout", "100ms",
                   "--threads", 1)
    wait_until_healthy(server)
    logged = len(server.log)
    relay.delay = 0.3
    for _ in range(30):
        assert server.post("/v1/check").json["degraded"]
        time.sleep(0.05)
    assert "is usable again" not in server.log[logged:]


def test_a_pause_of_the_server_is_not_taken_for_an_outage(launch, serve, redis):
    relay = launch(Relay, redis.port)
    server = serve("--rate", "5/h", "--store", relay.url, "--store-timeout", "1s")
    relay.replies_flow.clear()
    with server.connect() as connection:
        connection.send(raw_post("/v1/check"))
        eventually(lambda: b"EVALSHA" in relay.sent)
        server.freeze()
        time.sleep(2)
        server.thaw()
        relay.replies_flow.set()
        assert connection.reply().json["degraded"] is False
    assert "unusable" not in server.log


def test_commands_fail_rather_than_degrade():
    flags = ["--rate", "5/h", "--store", f"redis://127.0.0.1:{free_port()}"]
    assert ratewell("check", *flags, "--wait", "1h").returncode == 2
    assert ratewell("replay", *flags, "-", stdin=json.dumps({"time": 1})).returncode == 2
