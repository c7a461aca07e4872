import contextlib
import os
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, Client, eventually, raw_post


@pytest.fixture
def hold():
    """Opens connections that send nothing, and closes them after the test."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as held:
        yield lambda server, count: [
            held.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE))
            for _ in range(count)]


def resident_mib(server):
    with open(f"/proc/{server.process.pid}/statm") as status:
        return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def test_others_are_served_among_idle_connections_and_a_flood(serve, hold):
    # AddressSanitizer would otherwise keep freed memory back.
    server = serve("--rate", "5/hour", "--threads", 1, env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    before = resident_mib(server)
    hold(server, 10_000)
    eventually(lambda: server.metrics()["ratewell_connections"] == 10_001)
    done = threading.Event()

    def flood(reads):
        with server.connect() as connection, contextlib.suppress(TimeoutError):
            connection.socket.settimeout(PATIENCE if reads else 1)
            while not done.is_set():
                connection.send(raw_post("/v1/check?key=flood") * 500)
                connection.skip_replies(500 * reads)

    with ThreadPoolExecutor() as background:
        floods = [background.submit(flood, reads) for reads in (True, False)]
        try:
            eventually(lambda: server.metrics()["ratewell_decision_duration_seconds_count"] > 20000)
            for other in range(20):
                assert Client(server.port).post(f"/v1/check?key={other}").status == 200
            assert resident_mib(server) - before < 100
        finally:
            done.set()
    assert [each.exception() for each in floods] == [None, None]


def test_at_the_limit_the_idlest_connection_makes_room(serve, hold):
    server = serve("--rate", "5/hour", "--threads", 1, "--max-connections", 20)
    idle = hold(server, 50)
    assert server.post("/v1/check").status == 200
    assert idle[0].recv(1) == b""
    assert server.metrics()["ratewell_connections"] == 20
    assert server.log.count("--max-connections") == 1


def test_room_is_made_on_another_thread_if_need_be(serve, hold):
    server = serve("--rate", "5/hour", "--threads", 2, "--max-connections", 10)
    # Connections go to the threads in turn, so this leaves all the idle ones on the first.
    for _ in range(10):
        hold(server, 1)
        with server.connect() as passing:
            passing.send(raw_post("/v1/peek", "Connection: close\r\n"))
            assert passing.reply().status == 200


def test_out_of_file_descriptors_it_still_serves(serve, hold):
    # UBSan needs a pipe to read a vptr. With none it makes a false report, which itself leaks. The
    # asan preset lets that one check go on, and every other still ends the server.
    server = serve("--rate", "5/hour", "--threads", 2,
                   env={"UBSAN_OPTIONS": "halt_on_error=0", "ASAN_OPTIONS": "detect_leaks=0"})
    _, most = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (40, most))
    hold(server, 60)
    assert Client(server.port).post("/v1/check").status == 200
    assert server.log.count("limit on open files") == 1
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (most, most))


def test_large_replies_behind_a_held_one_are_not_piled_up(serve, write):
    limits = "".join(f"- {{name: l{i}, match: {{a: b}}, rate: 1/s}}\n" for i in range(3000))
    server = serve("--max-delay", "1m", "--threads", 1, "--rules", write(
        "limits:\n- {name: slow, per: ip, rate: 1/3s, burst: 2, algorithm: leaky_bucket}\n"
        + limits), env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    server.post("/v1/check?a=b")
    server.get("/metrics")
    before = resident_mib(server)
    with server.connect() as connection:
        connection.send(raw_post("/v1/auth/envoy/", "X-Forwarded-For: 203.0.113.7\r\n") * 2
                        + "GET /metrics HTTP/1.1\r\n\r\n" * 120)
        assert connection.reply().status == 200
        assert resident_mib(server) - before < 50
