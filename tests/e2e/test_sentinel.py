from types import SimpleNamespace

import pytest
from harness import Redis, eventually, free_port, ratewell
from load import Load
from topologies import FAST_REPLICATION, Sentinel, in_sync

SENTINEL_LOGIN = {"RATEWELL_SENTINEL_PASSWORD": "watchword"}


@pytest.fixture
def group(launch):
    options = [*FAST_REPLICATION, "--masterauth", "hunter2"]
    primary = launch(Redis, *options, password="hunter2")
    replica = launch(Redis, *options, "--replicaof", "127.0.0.1", primary.port, password="hunter2")
    eventually(lambda: in_sync(replica))
    sentinel = launch(Sentinel, primary, "watchword", "hunter2")
    eventually(sentinel.knows_a_replica)
    url = f"redis+sentinel://:hunter2@127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}/main/2"
    return SimpleNamespace(primary=primary, replica=replica, sentinel=sentinel, url=url)


def test_two_servers_follow_a_failover_from_a_dead_primary(serve, group):
    with Load(serve, "--store", group.url, env=SENTINEL_LOGIN) as load:
        group.primary.kill()
        load.expect_degraded()
        eventually(lambda: group.sentinel.primary_port() == group.replica.port)
        load.expect_exact_again()
    assert list(group.replica.client.info("keyspace")) == ["db2"]


def test_a_replaced_primary_that_still_takes_writes_is_left(serve, group):
    with Load(serve, "--store", group.url, env=SENTINEL_LOGIN) as load:
        group.sentinel.call("SENTINEL", "FAILOVER", "main")
        eventually(lambda: group.sentinel.primary_port() == group.replica.port)
        group.replica.client.flushall()
        load.expect_exact_again()
        assert group.replica.client.info("keyspace")["db2"]["keys"] >= 6


def test_losing_the_sentinels_is_a_warning_and_no_outage(serve, group):
    server = serve("--rate", "5/h", "--store", group.url, env=SENTINEL_LOGIN)
    group.sentinel.kill()
    eventually(lambda: server.get("/healthz").json["warnings"])
    assert server.post("/v1/check").json["degraded"] is False


def test_a_wrong_password_or_name_stops_the_start(group):
    for url, password, cause in [(group.url, "", "--sentinel-password"),
                                 (group.url, "guess", "refused the user name or password"),
                                 (group.url.replace("main", "mian"), "watchword", "no primary")]:
        result = ratewell("serve", "--http", "127.0.0.1:0", "--store", url,
                          "--store-timeout", "30s", env={"RATEWELL_SENTINEL_PASSWORD": password})
        assert result.returncode == 2 and cause in result.stderr
        assert "guess" not in result.stderr and "hunter2" not in result.stderr
