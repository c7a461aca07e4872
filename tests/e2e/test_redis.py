import pytest
from harness import ALGORITHMS, Redis, eventually, free_port, ratewell


def test_every_key_expires_and_holds_no_identifier(serve, redis, write):
    limits = "".join(f"- {{name: {name}, algorithm: {name}, per: [user, ip], rate: 5/366d}}\n"
                     for name in ALGORITHMS)
    server = serve("--rules", write("limits:\n" + limits), "--store", redis.url, "--prefix", "app:")
    for verb in ["check", "charge", "refund"]:
        server.post(f"/v1/{verb}?user=carol&ip=198.51.100.7")
    server.post("/v1/check?key=carol&rate=5/hour")

    keys = redis.client.keys()
    assert len(keys) == 6
    for key in keys:
        assert key.startswith(b"app:1:") and redis.client.ttl(key) > 0
        stored = key + redis.client.dump(key)
        assert b"carol" not in stored and b"198.51" not in stored
    assert "carol" not in server.log


def test_a_password_a_user_and_a_database_hold_across_reconnects(launch, serve):
    redis = launch(Redis, password="hunter2")
    redis.client.execute_command("ACL SETUSER app on >s3cr/et@ ~* +@all")
    for used, login in enumerate([":hunter2", "app:s3cr/et@"]):
        server = serve("--rate", "9/h", "--store", f"redis://{login}@127.0.0.1:{redis.port}/3")
        assert server.post("/v1/check").remaining == 8 - 2 * used
        redis.client.client_kill_filter(_type="normal")
        eventually(lambda: server.post("/v1/peek").json.get("degraded") is False)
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
    [key] = redis.client.keys()
    redis.client.set(key, "something else")
    reply = server.post("/v1/check?key=a")
    assert reply.status == 500 and key.decode() in reply.json["detail"]
    assert server.post("/v1/check?key=b").status == 200


def test_an_absent_redis_is_503_until_it_comes(launch, serve):
    port = free_port()
    server = serve("--rate", "5/h", "--store", f"redis://127.0.0.1:{port}")
    reply = server.post("/v1/check")
    assert reply.status == 503 and "refused" in reply.json["detail"]
    assert server.get("/healthz").json["store"]["state"] == "down"
    launch(Redis, port=port)
    eventually(lambda: server.get("/healthz").status == 200)
    assert server.post("/v1/check").remaining == 4


def test_a_silent_redis_is_503_and_the_call_is_not_sent_again(serve, redis):
    server = serve("--rate", "5/h", "--store", redis.url, "--store-timeout", "1s")
    assert server.post("/v1/check").remaining == 4
    redis.freeze()
    replies = [server.post("/v1/check") for _ in range(3)]
    assert [reply.status for reply in replies] == [503] * 3
    assert "no answer within 1000 ms" in replies[0].json["detail"]
    redis.thaw()
    eventually(lambda: server.get("/healthz").status == 200)
    assert server.post("/v1/peek").remaining in (3, 4)
