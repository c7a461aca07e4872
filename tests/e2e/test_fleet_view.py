"""What one server's dashboard reads of the others on its Redis."""

import pytest
from harness import Redis, eventually
from test_dashboard import RULES, SECRET, act, rows
from topologies import Cluster


def live(server):
    return server.get("/dashboard/live").json


def totals(server):
    return {name: sum(counts) for name, counts in live(server)["history"].items() if any(counts)}


def states(server):
    return {int(each["name"].rpartition(":")[2]): each["state"]
            for each in live(server)["processes"]}


@pytest.mark.parametrize("topology", ["one", "cluster"])
def test_totals_are_the_fleets_and_a_stopped_server_is_shown_as_such(
        serve, write, launch, topology):
    flags = ["--store", (Cluster(launch) if topology == "cluster" else launch(Redis)).url]
    rules = write(RULES)
    first, stopped, killed = (serve("--rules", rules, *flags) for _ in range(3))
    for number, server in enumerate([first, stopped, killed] * 20):
        server.post(f"/v1/check?ip=192.0.2.{number % 4}")
    eventually(lambda: totals(first) == {"allowed": 4, "denied": 56})
    assert [row["count"] for row in rows(first)] == [14] * 4

    stopped.post("/v1/check?nothing=applies")
    stopped.close()
    killed.kill()
    later = serve("--rules", write(RULES + "\n", "other.yaml"), *flags)
    assert totals(later) == {"allowed": 4, "denied": 56, "unjudged": 1}
    eventually(lambda: states(later) == {first.port: "up", later.port: "up",
                                         stopped.port: "stopped", killed.port: "gone"})
    processes = live(later)["processes"]
    assert sorted(each["checks"] for each in processes) == [0, 20, 20, 21]
    assert [each["rules_version"] == live(first)["rules_version"] for each in processes] == [
        not each["is_this"] for each in processes]
    killed.start()


def test_only_shown_values_reach_redis_and_a_masked_row_can_be_acted_on(serve, write, redis):
    rules = write(f"show: [user]\n{RULES}\n  - {{name: user, per: user, rate: 1/hour}}")
    busy, watcher = (serve("--rules", rules, "--store", redis.url) for _ in range(2))
    for _ in range(2):
        busy.post(f"/v1/check?ip=203.0.113.7&api_key={SECRET}&user=alice")
    address, key, user = eventually(lambda: rows(watcher))
    assert [row["subject"].split(" #")[0] for row in [address, key, user]] == [
        "ip=***", "api_key=***", "user=alice"]
    assert not key["can_reveal"] and act(watcher, "reveal", key).status == 404

    act(watcher, "reset", key)
    assert busy.post(f"/v1/peek?api_key={SECRET}").remaining == 1
    act(watcher, "override", address, action="block", everywhere=True)
    eventually(lambda: busy.post("/v1/check?ip=203.0.113.7").json.get("reason") == "blocked")
    assert busy.post("/v1/check?ip=203.0.113.8").status == 200

    stored = b"".join([*redis.client.hvals("ratewell:1:@overrides:records:{overrides}"), *(
        member for name in ["history", "reports"]
        for member in redis.client.zrange(f"ratewell:1:@fleet:{name}:{{fleet}}", 0, -1))])
    assert b"alice" in stored and b"203.0.113" not in stored and b"s***" not in stored
    assert all(redis.client.ttl(name) != -1 for name in redis.client.keys("*@fleet*"))


def test_a_subject_that_this_server_has_seen_is_named_in_every_list(serve, redis):
    admitting, denying = (serve("--rate", "1/hour", "--store", redis.url) for _ in range(2))
    for server in admitting, denying:
        server.post("/v1/check?ip=203.0.113.7")
    assert eventually(lambda: rows(denying, "using"))[0]["subject"] == "ip=203.0.113.7"


def test_what_was_decided_in_an_outage_is_counted_once_afterwards(serve, redis):
    flags = ["--rate", "100/hour", "--store", redis.url, "--store-timeout", "500ms"]
    first, second = serve(*flags), serve(*flags)
    eventually(lambda: len(states(first)) == 2)
    redis.freeze()
    for _ in range(5):
        second.post("/v1/check?key=a")
    assert live(first)["is_partial"] and totals(second) == {"allowed": 5}
    redis.thaw()
    eventually(lambda: totals(first) == {"allowed": 5})
    second.close()
    eventually(lambda: states(first)[second.port] == "stopped")
    assert totals(first) == {"allowed": 5}
