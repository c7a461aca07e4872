import itertools
import os
import random
from collections import Counter

import pytest
from harness import Redis, eventually, ratewell
from load import burst
from topologies import Cluster, EnvoyRedisProxy, Relay, Twemproxy

# `make test-interop` provides Envoy.
PROXIES = [Twemproxy, *([EnvoyRedisProxy] if "ENVOY" in os.environ else [])]
RULES = """limits:
  - {name: other, per: user, rate: 99/hour, algorithm: token_bucket, match: {also: x}}
  - {name: user, per: user, rate: 5/hour}
  - {name: site, rate: 999/hour, match: {site: x}}"""


def expect_five_for_each_user(server):
    """In any order, and with different limits first in the call."""
    asked = [(user, extra) for user in range(20) for extra in ["", "&also=x", "&site=x"] * 5]
    random.Random(1).shuffle(asked)
    replies = burst(server, [f"/v1/check?user={user}{extra}" for user, extra in asked])
    assert not any(reply.json["degraded"] for reply in replies)
    admitted = Counter(user for (user, _), reply in zip(asked, replies) if reply.status == 200)
    assert admitted == dict.fromkeys(range(20), 5)
    assert server.health()["status"] == "ok"


@pytest.mark.parametrize("by_tag", [False, True])
@pytest.mark.parametrize("kind", PROXIES)
def test_the_limit_holds_behind_a_proxy_over_two_shards(launch, serve, write, kind, by_tag):
    shards = [launch(Redis), launch(Redis)]
    server = serve("--rules", write(RULES), "--store", launch(kind, shards, by_tag).url)
    expect_five_for_each_user(server)
    assert all(shard.states() for shard in shards)
    assert "is not one keyspace" in server.log and "unusable" not in server.log


def test_a_proxy_is_found_out_wherever_its_shards_lie_on_the_ring(launch):
    """The ring depends on the shards' ports."""
    shards = [launch(Redis) for _ in range(8)]
    for pair in itertools.combinations(shards, 2):
        store = launch(Twemproxy, list(pair), True).url
        for shard in pair:
            shard.call("CONFIG", "RESETSTAT")
        ratewell("peek", "--rate", "5/hour", "--store", store, "--store-timeout", "30s", "key=k")
        assert all(b"cmdstat_exists" in shard.call("INFO", "commandstats") for shard in pair)


@pytest.mark.parametrize("kind", PROXIES)
def test_it_outlives_a_shard_behind_a_proxy(launch, serve, kind):
    shards = [launch(Redis, "--appendonly", "yes", "--appendfsync", "always") for _ in range(2)]
    server = serve("--rate", "5/hour", "--store", launch(kind, shards).url)
    targets = [f"/v1/check?key={key}&cost=5" for key in range(20)]
    burst(server, targets[:10])
    shards[1].kill()
    assert [reply.status for reply in burst(server, targets)] == [429] * 10 + [200] * 10
    shards[1].start()
    eventually(lambda: server.health()["status"] == "ok")
    assert {reply.status for reply in burst(server, targets)} == {429}


def test_an_endpoint_that_answers_err_crossslot_is_treated_as_a_cluster(launch, serve, write):
    [node] = Cluster(launch, primaries=1).primaries
    node.call("ACL", "SETUSER", "default", "-cluster")
    relay = launch(Relay, node.port)
    relay.rewrite = lambda reply: reply.replace(b"-CROSSSLOT", b"-ERR CROSSSLOT")
    expect_five_for_each_user(serve("--rules", write(RULES), "--store", relay.url))


def test_one_keyspace_gets_many_subjects_in_a_call(serve, redis):
    server = serve("--rate", "5/hour", "--store", redis.url)
    burst(server, [f"/v1/check?key={key}" for key in range(1000)])
    assert server.metrics()["ratewell_redis_batch_size_count"] < 500
