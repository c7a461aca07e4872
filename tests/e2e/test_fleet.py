import pytest
from harness import ALGORITHMS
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
