import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from harness import ALGORITHMS, eventually, free_port, raw_post
from load import PERIOD, Load, flood
from topologies import Cluster, is_primary


def two_limits(write, algorithm, user=30, site=200):
    return write(f"""limits:
      - {{name: user, per: user, rate: {user}/{PERIOD}, algorithm: {algorithm}}}
      - {{name: site, rate: {site}/{PERIOD}, algorithm: {algorithm}}}""")


def expect_all_or_nothing(servers, limit):
    targets = [f"/v1/check?user=user{index // 2}" for index in range(16)]
    counts = flood(servers, targets, rounds=2)
    admitted = {target: counts[target, 200] for target in targets}
    assert sum(admitted.values()) == limit
    # Give-backs that overlap leave a bucket short by the moments that they took. A whole charge
    # left behind would take days to drain.
    eventually(lambda: all(servers[0].post(target.replace("check", "peek")).remaining == 30 - count
                           for target, count in admitted.items()))


@pytest.fixture
def cluster(launch):
    return Cluster(launch)


def test_any_subject_lands_on_its_shard(serve, cluster):
    dead_first = cluster.url.replace("//", f"//127.0.0.1:{free_port()},")
    server = serve("--rate", "2/minute", "--store", dead_first)
    for subject in ["}x", "{}", *map(str, range(98))]:
        replies = [server.post(f"/v1/check?key={quote(subject)}") for _ in range(3)]
        assert [(reply.status, reply.json["degraded"]) for reply in replies] == [
            (200, False), (200, False), (429, False)]
    assert all(len(node.states()) > 15 for node in cluster.primaries)


def test_limits_in_different_slots_are_exact_and_all_or_nothing(serve, cluster, write):
    for algorithm in ALGORITHMS:
        flags = ["--rules", two_limits(write, algorithm), "--store", cluster.url]
        expect_all_or_nothing([serve(*flags), serve(*flags)], limit=200)


def test_a_denial_across_slots_reads_as_on_one_server(serve, cluster, write):
    rules = write("""limits:
      - {name: user, per: user, rate: 2/h, algorithm: leaky_bucket}
      - {name: site, rate: 3/h}
      - {name: team, per: team, rate: 9/h}""")

    def story(store):
        server = serve("--rules", rules, "--store", store)
        replies = [server.post(f"/v1/{verb}?user={user}&team=t").json for verb, user in [
            ("check", "a"), ("check", "a"), ("check", "a"), ("check", "b"), ("check", "b"),
            ("peek", "b"), ("refund", "a"), ("charge", "c")]]
        return [(reply["allowed"], reply["delay_ms"] > 0,
                 [(limit["allowed"], limit["remaining"]) for limit in reply["limits"]])
                for reply in replies]

    assert story(cluster.url) == story("memory")


def test_an_endpoint_that_looks_single_and_answers_crossslot(launch, serve, write):
    endpoint = Cluster(launch, primaries=1)
    endpoint.primaries[0].call("ACL", "SETUSER", "default", "-cluster")
    flags = ["--rules", two_limits(write, "sliding_log"), "--store", endpoint.url]
    expect_all_or_nothing([serve(*flags), serve(*flags)], limit=200)


def test_moving_a_slot_in_use_admits_nothing_over_the_limit(serve, cluster, write):
    limits = "".join(f"- {{name: {name}, algorithm: {name}, per: user, rate: 400/{PERIOD}}}\n"
                     for name in ALGORITHMS)
    servers = [serve("--rules", write("limits:\n" + limits), "--store", cluster.url)
               for _ in range(2)]
    target = "/v1/check?user=alice"
    counts = Counter({(target, servers[0].post(target).status): 1})
    source, other, _ = sorted(cluster.primaries, key=lambda node: -len(node.states()))
    slot = source.call("CLUSTER", "KEYSLOT", source.client.randomkey())

    moved = threading.Event()

    def keep_asking():
        while not moved.wait(0.15):
            counts.update(flood(servers, [target] * 2, rounds=1))

    with ThreadPoolExecutor() as background:
        traffic = background.submit(keep_asking)
        try:
            cluster.move_slot(slot, source, other, pause=0.15)
            cluster.move_slot(slot, other, source, pause=0.15)
        finally:
            moved.set()
        traffic.result()
    counts.update(flood(servers, [target] * 4, rounds=4))

    assert counts[target, 200] == 400
    assert {status for _, status in counts} == {200, 429}
    assert all("unusable" not in server.log for server in servers)
    turned_away = {name for node in (source, other) for name in node.client.info("errorstats")}
    assert {"errorstat_ASK", "errorstat_TRYAGAIN", "errorstat_MOVED"} <= turned_away


def test_a_dead_shard_degrades_only_its_own_keys(serve, cluster):
    server = serve("--rate", "2/h", "--store", cluster.url)
    for subject in range(60):
        server.post(f"/v1/check?key={subject}&cost=2")
    dead = cluster.primaries[0]
    its_keys = len(dead.states())
    dead.kill()
    replies = [server.post(f"/v1/check?key={subject}") for subject in range(60)]
    assert {reply.status for reply in replies} == {429}
    assert sum(reply.json["degraded"] for reply in replies) == its_keys
    [problem] = server.get("/healthz").json["store"]["problems"]
    assert str(dead.port) in problem


def test_two_servers_follow_a_failover(launch, serve):
    cluster = Cluster(launch, replicas=True)
    with Load(serve, "--store", cluster.url) as load:
        # A replica that has been sent nothing does not stand for election.
        eventually(lambda: len(cluster.replicas[0].states()) > 0)
        cluster.primaries[0].kill()
        load.expect_degraded()
        eventually(lambda: is_primary(cluster.replicas[0]))
        load.expect_exact_again()

        cluster.replicas[1].call("CLUSTER", "FAILOVER")
        eventually(lambda: is_primary(cluster.replicas[1]))
        load.expect_exact_again()


def test_a_charge_made_in_an_outage_is_not_given_back_to_redis(serve, cluster, write):
    rules = write(f"""limits:
      - {{name: a, per: a, rate: 3/{PERIOD}, algorithm: sliding_window}}
      - {{name: b, per: b, rate: 9/{PERIOD}}}""")
    server = serve("--rules", rules, "--store", cluster.url, "--threads", 1)
    server.post("/v1/check?a=1&cost=2")
    [first] = [node for node in cluster.primaries if node.states()]
    second = next(node for node in cluster.primaries if node is not first)
    spent = next(b for b in range(99)
                 if server.post(f"/v1/check?b={b}&cost=9") and second.states())

    first.call("CONFIG", "SET", "maxmemory", 1)
    second.freeze()
    with server.connect() as connection:
        connection.send(raw_post(f"/v1/check?a=1&b={spent}"))
        eventually(lambda: server.get("/healthz").json["status"] == "degraded")
        first.call("CONFIG", "SET", "maxmemory", 0)
        eventually(lambda: server.get("/healthz").json["status"] == "ok")
        second.thaw()
        assert connection.reply().status == 429
    assert server.post("/v1/peek?a=1").remaining == 1


def test_without_a_slot_map_it_warns_and_outlives_its_first_node(launch, serve):
    cluster = Cluster(launch, replicas=True)
    for node in cluster.nodes:
        node.call("ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-cluster")
    server = serve("--rate", "999/h", "--store", cluster.url.replace("//", "//app:pw@"),
                   "--threads", 1)

    def any_degraded():
        return any([server.post(f"/v1/check?key={key}").json["degraded"] for key in range(30)])

    assert not any_degraded()
    assert "+cluster|slots" in server.get("/healthz").json["warnings"][0]
    eventually(lambda: len(cluster.replicas[0].states()) > 0)
    cluster.primaries[0].kill()
    assert any_degraded()
    eventually(lambda: not any_degraded())


def test_repeated_denials_over_several_slots_and_a_shadow_cost_few_calls(serve, cluster, write):
    server = serve("--store", cluster.primaries[0].url, "--threads", 1, "--rules", write(f"""limits:
      - {{name: small, per: small, rate: 2/{PERIOD}}}
      - {{name: spent, per: spent, rate: 3/{PERIOD}}}
      - {{name: trial, per: trial, rate: 9/{PERIOD}, shadow: true}}"""))
    assert server.post("/v1/check?spent=a&cost=3").status == 200

    def calls():
        stats = [node.client.info("commandstats") for node in cluster.primaries]
        return sum(each.get("cmdstat_evalsha", {}).get("calls", 0) for each in stats)

    before, started = calls(), time.monotonic()
    for _ in range(300):
        reply = server.post("/v1/check?small=a&spent=a&trial=a")
        assert reply.status == 429
        assert [each["remaining"] for each in reply.json["limits"]] == [2, 0, 9]
    # A take, a refusal, a give-back and two peeks, each time that an answer has grown old.
    assert calls() - before <= 5 * (2 + (time.monotonic() - started) / 0.05)
