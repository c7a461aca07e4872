import pytest
from harness import ALGORITHMS, Client
from load import PERIOD, flood


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_two_servers_admit_exactly_the_limit_between_them(serve, redis, algorithm):
    flags = ["--rate", f"1000/{PERIOD}", "--algorithm", algorithm, "--store", redis.url]
    target = "/v1/check?key=alice"
    counts = flood([serve(*flags, "--threads", 2) for _ in range(2)], [target] * 16, rounds=10)
    assert counts == {(target, 200): 1000, (target, 429): 3000}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_two_servers_charge_several_limits_all_or_nothing(serve, redis, write, algorithm):
    rules = write(f"""limits:
      - {{name: user, per: user, rate: 150/{PERIOD}, algorithm: {algorithm}}}
      - {{name: site, rate: 1000/{PERIOD}, algorithm: {algorithm}}}""")
    servers = [serve("--rules", rules, "--store", redis.url) for _ in range(2)]
    targets = [f"/v1/check?user=user{index // 2}" for index in range(16)]
    counts = flood(servers, targets, rounds=5)

    admitted = {target: counts[target, 200] for target in targets}
    assert sum(admitted.values()) == 1000
    for target, count in admitted.items():
        assert servers[0].post(target.replace("check", "peek")).remaining == 150 - count


def test_threads_on_the_memory_store_admit_exactly_the_limit(serve):
    server = serve("--rate", f"1000/{PERIOD}", "--threads", 4)
    counts = flood([server], ["/v1/check"] * 8, rounds=10)
    assert counts == {("/v1/check", 200): 1000, ("/v1/check", 429): 1000}


def test_a_flood_is_mostly_denied_without_redis(serve, redis):
    server = serve("--rate", f"1/{PERIOD}", "--store", redis.url, "--threads", 1)
    assert flood([server], ["/v1/check"], rounds=80)["/v1/check", 429] == 1999
    assert server.metrics()["ratewell_redis_batch_size_sum"] < 2000


@pytest.mark.parametrize("call", ["refund", "reset"])
def test_giving_back_ends_a_denial_on_every_thread_at_once(serve, redis, call):
    server = serve("--rate", f"1/{PERIOD}", "--store", redis.url, "--threads", 4)
    clients = [Client(server.port) for _ in range(4)]
    for first in clients * 3:
        statuses = [client.post("/v1/check").status for client in [first, *clients]]
        assert statuses == [200] + [429] * 4
        assert server.post(f"/v1/{call}").status == 200
