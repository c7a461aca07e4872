"""A server says that it is stopping before it closes its listeners."""

import signal

import grpc
import pytest
from harness import PATIENCE, Client, eventually, ratewell


def has_exited_cleanly(server):
    return server.process.wait(PATIENCE) == 0


def test_health_checks_fail_while_requests_are_still_served(serve):
    server = serve("--rate", "5/hour", "--stop-delay", "1h")
    assert server.get("/healthcheck").status == 200
    server.process.terminate()
    eventually(lambda: server.get("/healthcheck").status == 503)
    server.process.send_signal(signal.SIGHUP)
    health = server.get("/healthz")
    assert (health.status, health.json["status"]) == (200, "stopping")
    assert server.post("/v1/check").remaining == 4
    assert Client(server.port).post("/v1/check").remaining == 3
    server.process.terminate()
    assert has_exited_cleanly(server)


def test_grpc_checks_and_watches_hear_once_and_before_the_close(serve, messages):
    server = serve("--grpc", "127.0.0.1:0", "--stop-delay", "1h")
    question, health = messages.HealthCheckRequest(), messages.HealthCheckResponse
    codec = (messages.HealthCheckRequest.SerializeToString, health.FromString)
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}",
                               [("grpc.enable_http_proxy", 0)]) as channel:
        check = channel.unary_unary("/grpc.health.v1.Health/Check", *codec)
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch", *codec)
        early = watch(question, PATIENCE)
        assert next(early).status == health.SERVING
        server.process.terminate()
        assert next(early).status == health.NOT_SERVING
        late = watch(question, PATIENCE)
        assert next(late).status == check(question, PATIENCE).status == health.NOT_SERVING
        server.process.terminate()
        assert list(early) == list(late) == []
    assert has_exited_cleanly(server)


@pytest.mark.parametrize("route, stop, waits", [
    ("/healthcheck", signal.SIGTERM, True),
    ("/healthcheck", signal.SIGINT, False),
    ("/healthz", signal.SIGTERM, False)])
def test_by_default_only_sigterm_waits_and_only_if_a_proxy_is_checking(serve, route, stop, waits):
    server = serve()
    server.get(route)
    server.process.send_signal(stop)
    eventually(lambda: "stopping" in server.log or "--stop-delay" in server.log)
    assert ("serving for 3000 ms more" in server.log) == waits


def test_a_chosen_delay_holds_with_no_checks_and_then_ends(serve):
    server = serve("--stop-delay", "50ms")
    server.process.terminate()
    assert has_exited_cleanly(server) and "serving for 50 ms more" in server.log


def test_a_delay_that_is_no_time_stops_the_start():
    result = ratewell("serve", "--http", "127.0.0.1:0", "--stop-delay", "soon")
    assert result.returncode == 2 and "--stop-delay" in result.stderr
