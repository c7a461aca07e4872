import subprocess

import pytest
import redis as redis_py
from harness import PATIENCE

RESP = ["--resp", "127.0.0.1:0"]


def client_of(server, **options):
    return redis_py.Redis("127.0.0.1", server.ports["redis"], socket_timeout=PATIENCE, **options)


@pytest.fixture
def cell(serve, store):
    client = client_of(serve(*RESP, "--store", store), client_name="test")
    client.throttle = lambda *arguments: client.execute_command("CL.THROTTLE", *arguments)
    return client


def test_replies_are_redis_cells(cell):
    assert cell.throttle("k", 15, 30, 60) == [0, 16, 15, -1, 2]
    assert cell.throttle("slow", 4, 1, 3600, 5) == [0, 5, 0, -1, 18000]
    limited, capacity, remaining, retry, full = cell.throttle("slow", 4, 1, 3600)
    assert (limited, capacity, remaining, full - retry) == (1, 5, 0, 14400) and 3500 < retry <= 3600
    assert cell.throttle("slow", 4, 1, 3600, 6)[:4] == [1, 5, 0, -1]
    assert cell.throttle("slow", 4, 1, 3600, 0)[:4] == [0, 5, 0, -1]
    assert cell.throttle("slow", 4, 1, 3600, -2)[:4] == [0, 5, 2, -1]
    assert cell.throttle(b"\xff\r\n\0", 2, 3, 1, 3) == [0, 3, 0, -1, 1]


def test_state_belongs_to_the_key_alone(cell):
    cell.throttle("k", 9, 10, 36000, 4)
    assert cell.throttle("k", 9, 1, 3600, 0)[2] == 6
    assert cell.throttle("k", 9, 1, 7200)[2] == 7
    assert cell.delete("k", "absent", "k") == 1
    assert cell.throttle("k", 9, 1, 60, 0) == [0, 10, 10, -1, 0]


def test_a_deletion_that_redis_missed_is_an_error(serve, redis):
    client = client_of(serve(*RESP, "--store", redis.url))
    redis.kill()
    assert client.execute_command("CL.THROTTLE", "k", 9, 1, 3600)[0] == 0
    with pytest.raises(redis_py.ResponseError, match="keeps the key"):
        client.delete("k")


@pytest.mark.parametrize("transaction", [True, False])
def test_a_pipeline_is_answered_in_order(cell, transaction):
    pipeline = cell.pipeline(transaction)
    for _ in range(600):
        pipeline.execute_command("CL.THROTTLE", "k", 499, 1, 3600).ping()
    replies = pipeline.execute()
    assert [reply[2] for reply in replies[::2]] == [*range(499, -1, -1), *[0] * 100]
    assert replies[1::2] == [True] * 600


def test_bad_arguments_get_an_error_and_the_connection_carries_on(serve):
    client = client_of(serve(*RESP), single_connection_client=True)
    for command, cause in [
        ("CL.THROTTLE k 1 0 60", "the count"), ("CL.THROTTLE k 1 1 0", "the period"),
        ("CL.THROTTLE k -1 1 1", "max_burst"), ("CL.THROTTLE k 1 1 1 1.5", "the quantity"),
        ("CL.THROTTLE k 99999 1 86400", "10 years"), ("CL.THROTTLE k", "write CL.THROTTLE"),
        ("GET k", "unknown command"), ("SELECT 1", "out of range"), ("DEL", "wrong number"),
        ("EXEC", "without MULTI"), ("HELLO 4", "NOPROTO"),
    ]:
        with pytest.raises(redis_py.ResponseError, match=cause):
            client.execute_command(*command.split())
    assert client.info()["server_name"] == "ratewell"


@pytest.mark.parametrize("version", ["-2", "-3"])
def test_redis_cli_connects_as_it_is(serve, version):
    result = subprocess.run(["redis-cli", version, "-p", str(serve(*RESP).ports["redis"])],
                            input="CL.THROTTLE k 15 30 60\nDEL k\nPING\n", text=True,
                            capture_output=True)
    assert (result.stdout.split(), result.stderr) == ("0 16 15 -1 2 1 PONG".split(), "")


def test_giving_back_needs_the_token_or_loopback(serve):
    guarded = serve(*RESP, env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    for server in [guarded, serve("--resp", "0.0.0.0:0")]:
        client = client_of(server)
        assert client.execute_command("CL.THROTTLE", "k", 9, 1, 3600)[0] == 0
        for command in ["DEL k", "CL.THROTTLE k 9 1 3600 -1"]:
            with pytest.raises(redis_py.ResponseError, match="RATEWELL_ADMIN_TOKEN"):
                client.execute_command(*command.split())
    with pytest.raises(redis_py.RedisError, match="password"):
        client_of(guarded, password="guess").ping()
    assert client_of(guarded, username="any", password="sesame").delete("k") == 1
    with guarded.connect("redis") as connection:
        connection.send("HELLO 3 SETNAME auth AUTH any sesame\r\nDEL k\r\nQUIT\r\n")
        assert connection.stream.read().endswith(b":0\r\n+OK\r\n")


@pytest.mark.parametrize("sent, cause", [
    ("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nDEL k\r\n", "HTTP"),
    ("*2\r\n$3\r\nDEL\r\n$999999999\r\n", "64 KiB"), ("*999999\r\n", "1024 words"),
    ("x" * 70_000, "64 KiB"), ("*1\r\n:1\r\n", "array of strings"), ("*-1\r\n", "invalid length"),
    ("*2\r\n$3\r\nDEL\r\n$1\r\n", "in time"),
], ids=lambda text: repr(text[:20]))
def test_what_is_no_command_ends_only_its_own_connection(serve, sent, cause):
    server = serve(*RESP, "--client-timeout", "500ms")
    client = client_of(server)
    client.execute_command("CL.THROTTLE", "k", 9, 1, 3600)
    with server.connect("redis") as connection:
        connection.send(sent)
        [line] = connection.stream.read().splitlines()
    assert line.startswith(b"-ERR") and cause in line.decode()
    assert client.execute_command("CL.THROTTLE", "k", 9, 1, 3600, 0)[2] == 9
