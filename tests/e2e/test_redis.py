import json
import re
import tempfile

import pytest
from harness import ALGORITHMS, ROOT, Redis, eventually, ratewell


def test_every_key_expires_and_holds_no_identifier(serve, redis, write):
    limits = "".join(f"- {{name: {name}, algorithm: {name}, per: [user, ip], rate: 5/366d}}\n"
                     for name in ALGORITHMS)
    server = serve("--rules", write("limits:\n" + limits), "--store", redis.url, "--prefix", "app:")
    for verb in ["check", "charge", "refund"]:
        server.post(f"/v1/{verb}?user=carol&ip=198.51.100.7")
    server.post("/v1/check?key=carol&rate=5/hour")

    keys = redis.states()
    assert len(keys) == 6
    for key in keys:
        assert key.startswith(b"app:1:") and redis.client.ttl(key) > 0
        stored = key + redis.client.dump(key)
        assert b"carol" not in stored and b"198.51" not in stored
    assert 0 < redis.client.ttl("app:1:@fleet:{fleet}") <= 60
    assert "carol" not in server.log


def test_a_password_a_user_and_a_database_hold_across_reconnects(launch, serve):
    redis = launch(Redis, password="hunter2")
    redis.client.execute_command("ACL SETUSER app on >s3cr/et@ ~* +@all")
    for used, login in enumerate([":hunter2", "app:s3cr/et@"]):
        server = serve("--rate", "9/h", "--store", f"redis://{login}@127.0.0.1:{redis.port}/3")
        assert server.post("/v1/check").remaining == 8 - 2 * used
        redis.client.client_kill_filter(_type="normal")
        eventually(lambda each=server: each.post("/v1/peek").json.get("degraded") is False)
        assert server.post("/v1/check").remaining == 7 - 2 * used
        assert "hunter2" not in server.log and "s3cr" not in server.log
    assert list(redis.client.info("keyspace")) == ["db3"]


@pytest.mark.parametrize("login, database, cause", [
    (":wrong-secret@", "", "refused the user name or password"),
    ("nobody:hunter2@", "", "refused the user name or password"),
    ("", "", "needs a password"),
    (":hunter2@", "/99", "DB index is out of range"),
    ("noexpire:hunter2@", "", "(for EXPIRE)"),
])
def test_settings_that_redis_refuses_stop_the_start(launch, login, database, cause):
    redis = launch(Redis, password="hunter2")
    redis.client.execute_command("ACL SETUSER noexpire on >hunter2 ~* +@all -expire")
    result = ratewell("serve", "--http", "127.0.0.1:0", "--store-timeout", "30s",
                      "--store", f"redis://{login}127.0.0.1:{redis.port}{database}")
    assert result.returncode == 2
    assert cause in result.stderr
    assert "hunter2" not in result.stderr and "wrong-secret" not in result.stderr


def test_a_foreign_value_is_an_error_for_that_subject_alone(serve, redis):
    server = serve("--rate", "5/h", "--store", redis.url)
    server.post("/v1/check?key=a")
    [key] = redis.states()
    redis.client.set(key, "something else")
    reply = server.post("/v1/check?key=a")
    assert reply.status == 500 and key.decode() in reply.json["detail"]
    assert server.post("/v1/check?key=b").status == 200


def test_a_flushed_script_loses_no_count(serve, redis):
    server = serve("--rate", "5/minute", "--store", redis.url)
    server.post("/v1/check")
    redis.client.script_flush()
    reply = server.post("/v1/check")
    assert (reply.remaining, reply.json["degraded"]) == (3, False)


def test_a_unix_socket_works(launch, serve):
    with tempfile.TemporaryDirectory() as short:
        redis = launch(Redis, "--unixsocket", f"{short}/socket", password="hunter2")
        server = serve("--rate", "5/h", "--store", f"unix://:hunter2@{short}/socket?db=2")
        assert server.post("/v1/check").json["degraded"] is False
    assert list(redis.client.info("keyspace")) == ["db2"]


def test_a_password_file_is_read_again_at_each_reconnect(launch, serve, write):
    redis = launch(Redis, password="first")
    server = serve("--rate", "5/h", "--store", redis.url,
                   "--store-password-file", write("\ufefffirst\r\n", "password"))
    assert server.post("/v1/check").json["degraded"] is False
    redis.call("CONFIG", "SET", "requirepass", "second")
    redis.client.client_kill_filter(_type="normal")
    eventually(lambda: "refused the user name or password" in server.log)
    write("second\n", "password")
    eventually(lambda: not server.post("/v1/peek").json["degraded"])


@pytest.mark.parametrize("permission", ["+cluster", "-cluster"])
def test_several_servers_that_are_no_cluster_stop_the_start(launch, redis, permission):
    other = launch(Redis)
    for server in (redis, other):
        server.call("ACL", "SETUSER", "default", permission)
    result = ratewell("serve", "--http", "127.0.0.1:0", "--store-timeout", "30s",
                      "--store", f"{redis.url},127.0.0.1:{other.port}")
    assert result.returncode == 2 and "several addresses" in result.stderr


def test_a_redis_that_refuses_time_needs_the_local_clock(serve, redis):
    redis.call("ACL", "SETUSER", "default", "-time")
    flags = ["--rate", "2/h", "--store", redis.url]
    refused = ratewell("serve", "--http", "127.0.0.1:0", "--store-timeout", "30s", *flags)
    assert refused.returncode == 2 and "--clock local" in refused.stderr
    servers = [serve(*flags, "--clock", "local") for _ in range(3)]
    assert [server.post("/v1/check").status for server in servers] == [200, 200, 429]


@pytest.mark.parametrize("policy, size, warns", [
    ("volatile-lru", "1gb", True), ("allkeys-lru", "0", False), ("noeviction", "1gb", False)])
def test_a_redis_that_may_evict_is_warned_of(launch, serve, policy, size, warns):
    redis = launch(Redis, "--maxmemory-policy", policy, "--maxmemory", size)
    server = serve("--store", redis.url, "--threads", 2)
    assert server.log.count("may evict") == len(server.get("/healthz").json["warnings"]) == warns


def test_the_documented_acl_is_enough_and_none_of_it_is_spare(serve, redis, write):
    manual = (ROOT / "docs/redis.md").read_text()
    acl = re.search(r"^ACL SETUSER (.*?)\n```", manual, re.M | re.S)[1].split()
    url = redis.url.replace("//", "//ratewell:PASSWORD@") + "/1"
    redis.call("ACL", "SETUSER", *acl)
    for timeline in json.loads((ROOT / "tests/cases/timelines.json").read_text()):
        steps = [{**step, "expect": None} for step in timeline["steps"]]
        lines = "\n".join(json.dumps(step).replace(', "expect": null', "") for step in steps)
        result = ratewell("replay", "--rules", write(json.dumps(timeline["rules"])), "--store", url,
                          "--store-timeout", "30s", "-", stdin=lines)
        assert (result.returncode, result.stderr) == (0, "")

    for grant in (word for word in acl if word.startswith("+")):
        redis.call("ACL", "SETUSER", *acl, grant.replace("+", "-"))
        result = ratewell("check", "--rate", "5/h", "--store", url, "--store-timeout", "30s")
        assert result.returncode == 2, grant


@pytest.mark.parametrize("entries", [100, 1000])
def test_validate_says_about_what_a_log_takes_in_redis(serve, redis, write, entries):
    rules = write(f"limits: [{{name: log, rate: {entries}/day}}]")
    stated = int(re.search(r"or (\d+) KB in Redis", ratewell("validate", rules).stdout)[1]) * 1000
    server = serve("--rules", rules, "--store", redis.url)
    for _ in range(entries):
        server.post("/v1/check")
    [key] = redis.states()
    # Versions and allocators differ.
    assert stated / 2 < redis.client.memory_usage(key, samples=0) < stated * 1.25
