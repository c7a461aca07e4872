import pytest
from harness import ALGORITHMS, PROGRAM, free_port, raw_post
from load import burst
from proxies import Backend, Nginx

MAX_MEMORY = 8 * 2**20
# Their own bookkeeping is several times the program's memory.
HAS_SANITIZER = any(name in PROGRAM.read_bytes() for name in (b"libasan", b"libtsan"))
measures_memory = pytest.mark.skipif(HAS_SANITIZER, reason="a sanitizer hides the program's size")


def flood(server, keys):
    """As fast as Python can, through two threads of the server."""
    with server.connect() as first, server.connect() as second:
        for start in range(0, len(keys), 1000):
            for connection, offset in ((first, 0), (second, 500)):
                connection.send("".join(raw_post(f"/v1/check?key={key}")
                                        for key in keys[start + offset:start + offset + 500]))
            for connection in (first, second):
                connection.skip_replies(500)


def growth_under(serve, keys, *flags):
    server = serve("--rate", "1000/366d", "--max-memory", MAX_MEMORY, "--threads", 2,
                   "--http", f"127.0.0.1:{free_port()}", *flags)
    server.post("/v1/charge?key=spent&cost=1000")
    idle = server.resident_bytes()
    flood(server, keys)
    assert server.post("/v1/check?key=spent").status == 429
    assert server.post("/v1/check?key=newcomer").status == 200
    return server, server.resident_bytes("VmHWM") - idle


@measures_memory
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ten_times_the_subjects_that_fit_stay_within_the_cap(serve, algorithm):
    server, growth = growth_under(serve, range(1_400_000), "--algorithm", algorithm)
    assert server.metrics()["ratewell_keys_held"] <= 140_000
    assert growth <= 1.25 * MAX_MEMORY
    assert server.post("/v1/check?key=newcomer").json["degraded"]
    assert server.health()["status"] == "degraded" and "forgets the subjects" in server.log
    assert server.metrics()['ratewell_memory_full_total{step="forgot"}'] > 1_000_000


@measures_memory
def test_logs_that_grow_stay_within_the_cap_and_keep_their_counts(serve):
    server, growth = growth_under(serve, [*range(15_000)] * 100)
    assert growth <= 1.25 * MAX_MEMORY
    assert server.post("/v1/peek?key=7").remaining == 900
    assert server.health()["status"] == "ok"
    assert "merges its logs" in server.health()["warnings"][0]


def test_a_shadow_limit_that_fills_the_store_turns_no_visitor_away(launch, serve, write):
    server = serve("--max-memory", "256KiB", "--rules", write("""limits:
      - {name: trial, per: [ip, path], rate: 5/hour, shadow: true}
      - {name: visitor, per: ip, rate: 100/hour, unless: {ip: 192.0.2.1}}"""))
    burst(server, [f"/v1/check?ip=192.0.2.1&path=/{number}" for number in range(10_000)])
    nginx = launch(Nginx, server, launch(Backend).server_address[1])
    assert {nginx.request("/", f"127.0.0.{number}").status for number in range(10, 60)} == {200}
    assert server.health()["status"] == "ok"
    assert "limit 'trial' drops its shadow state" in server.health()["warnings"][0]
