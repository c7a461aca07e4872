import contextlib
import re
import socket
import struct
import subprocess
import time

import grpc
import h2.connection
import h2.events
import pytest
from harness import PATIENCE, eventually

METHOD = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
GRPC = ["--grpc", "127.0.0.1:0"]
# domain "d" and one descriptor, key = "a", written out from Envoy's field numbers.
BY_HAND = b"\x0a\x01d\x12\x0a\x0a\x08\x0a\x03key\x12\x01a"
Code = grpc.StatusCode


def framed(message):
    return struct.pack(">BI", 0, len(message)) + message


def channel_to(server):
    return grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}",
                                 [("grpc.enable_http_proxy", 0)])


def status_of(call, *arguments, **options):
    try:
        call(*arguments, **{"timeout": PATIENCE, **options})
    except grpc.RpcError as error:
        return error.code()
    return Code.OK


@pytest.fixture
def limiter(messages):
    """ShouldRateLimit on a server, taking bytes."""
    with contextlib.ExitStack() as channels:
        yield lambda server: channels.enter_context(channel_to(server)).unary_unary(
            METHOD, response_deserializer=messages.RateLimitResponse.FromString)


class Http2:
    """For what gRPC's own client would not send."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.ports["grpc"]), PATIENCE)
        self.state, self.events = h2.connection.H2Connection(), []
        self.state.initiate_connection()

    def call(self, data, end=True, **headers):
        stream = self.state.get_next_available_stream_id()
        fields = {":method": "POST", ":scheme": "http", ":authority": "a", ":path": METHOD,
                  "content-type": "application/grpc", **headers}
        self.state.send_headers(stream, fields.items())
        self.state.send_data(stream, data, end_stream=end)
        return stream

    def wait_for(self, wanted):
        while not (found := next(filter(wanted, self.events), None)):
            self.socket.sendall(self.state.data_to_send())
            data = self.socket.recv(1 << 16)
            assert data, self.events
            self.events += self.state.receive_data(data)
        return found

    def field(self, stream, name=b"grpc-status"):
        event = self.wait_for(lambda event: getattr(event, "stream_id", None) == stream
                              and name in dict(getattr(event, "headers", [])))
        return int(dict(event.headers)[name])


def test_thousands_of_streams_admit_exactly_the_limit(serve, store, limiter, messages):
    call = limiter(serve("--rate", "1500/hour", "--store", store, *GRPC))
    replies = [each.result() for each in [call.future(BY_HAND, PATIENCE) for _ in range(2500)]]
    assert [reply.overall_code for reply in replies].count(messages.RateLimitResponse.OK) == 1500
    assert "retry-after" in [each.key for each in call(BY_HAND).response_headers_to_add]


def test_a_descriptor_brings_its_own_count_and_earns_a_lockout(serve, write, limiter, messages):
    rules = write("limits: [{name: a, per: key, rate: 1/minute, count_from: quota, lockout: 2h}]")
    ask = limiter(serve("--rules", rules, *GRPC))
    question = messages.RateLimitRequest(domain="d", descriptors=[
        {"entries": [{"key": "key", "value": "a"}, {"key": "quota", "value": "3"}]}])
    statuses = [ask(question.SerializeToString()).statuses[0] for _ in range(4)]
    assert [status.limit_remaining for status in statuses] == [2, 1, 0, 0]
    assert statuses[3].duration_until_reset.seconds == 7200


def test_h2load_gets_a_decision_for_every_request(serve, write):
    server = serve("--rate", "1000/hour", *GRPC)
    report = subprocess.run(
        ["h2load", "-n", "5000", "-c", "4", "-m", "128", "-w", "5", "-W", "16",
         "-d", write(framed(BY_HAND), "message"), "-H", "content-type: application/grpc",
         f"http://127.0.0.1:{server.ports['grpc']}{METHOD}"], capture_output=True, text=True).stdout
    assert re.search(r"5000 succeeded, 0 failed", report), report
    assert server.metrics()['ratewell_requests_total{outcome="denied"}'] == 4000


def test_each_mistake_gets_its_status_and_the_channel_carries_on(serve, limiter, messages):
    server = serve("--rate", "9/hour", *GRPC, env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    call = limiter(server)

    def request(**descriptor):
        return messages.RateLimitRequest(domain="d", descriptors=[descriptor]).SerializeToString()

    refund = request(is_negative_hits=True)
    for message, options, code in [
        (b"", {}, Code.INVALID_ARGUMENT),
        (request(limit={"requests_per_unit": 1}), {}, Code.INVALID_ARGUMENT),
        (b"\xff\xff", {}, Code.INTERNAL),
        (b"\x0a" * 3_000_000, {}, Code.RESOURCE_EXHAUSTED),
        (BY_HAND * 200, {"compression": grpc.Compression.Gzip}, Code.UNIMPLEMENTED),
        (refund, {}, Code.UNAUTHENTICATED),
        (refund, {"metadata": [("authorization", "Bearer sesame")]}, Code.OK),
        (BY_HAND[:-1] + b"\xff", {}, Code.OK),
    ]:
        assert status_of(call, message, **options) == code, message[:20]
    with channel_to(server) as channel:
        assert status_of(channel.unary_unary("/other.Service/Method"), b"") == Code.UNIMPLEMENTED
    public = limiter(serve("--rate", "9/hour", "--grpc", "0.0.0.0:0"))
    assert status_of(public, refund) == Code.PERMISSION_DENIED


def test_broken_calls_fail_alone(serve):
    client = Http2(serve("--rate", "9/hour", *GRPC, "--client-timeout", "1s"))
    message = framed(BY_HAND)
    assert client.field(client.call(message[:-1])) == Code.INTERNAL.value[0]
    assert client.field(client.call(message[:3])) == Code.INTERNAL.value[0]
    assert client.field(client.call(message * 2)) == Code.UNIMPLEMENTED.value[0]
    assert client.field(client.call(message, **{"grpc-timeout": "soon"})) == Code.INTERNAL.value[0]
    assert client.field(client.call(message, **{"content-type": "text/plain"}), b":status") == 415
    assert client.field(client.call(message, **{":method": "PUT"}), b":status") == 405
    assert client.field(client.call(message[:9], end=False)) == Code.DEADLINE_EXCEEDED.value[0]
    client.state.ping(b"12345678")
    client.wait_for(lambda event: isinstance(event, h2.events.PingAckReceived))
    assert client.field(client.call(message)) == 0


def test_floods_and_garbage_end_only_their_own_connection(serve, limiter):
    server = serve("--rate", "9/hour", *GRPC, "--threads", 1, "--client-timeout", "1s")
    resetter, garbler = Http2(server), Http2(server)
    for _ in range(1500):
        resetter.state.reset_stream(resetter.call(b"", end=False))
    garbler.socket.sendall(garbler.state.data_to_send() + b"\x00\x00\x03\x04\0\0\0\0\0abc")
    for client in (resetter, garbler):
        ended = client.wait_for(lambda event: isinstance(event, h2.events.ConnectionTerminated))
        assert ended.error_code != 0
    for sent in [b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"PRI * HT"]:
        with server.connect("grpc") as connection:
            connection.send(sent)
            assert len(connection.stream.read()) < 100
    assert status_of(limiter(server), BY_HAND) == Code.OK


def test_a_deadline_neither_trips_the_breaker_nor_admits_locally(serve, redis, limiter):
    server = serve("--rate", "9/hour", *GRPC, "--store", redis.url, "--store-timeout", "3s",
                   "--threads", 1)
    call, client = limiter(server), Http2(server)
    assert call(BY_HAND).statuses[0].limit_remaining == 8
    redis.freeze()
    for _ in range(4):
        stream = client.call(framed(BY_HAND), **{"grpc-timeout": "20m"})
        assert client.field(stream) == Code.DEADLINE_EXCEEDED.value[0]
    assert server.get("/healthz").json["status"] == "ok"
    eventually(lambda: server.get("/healthz").json["status"] == "degraded")
    assert call(BY_HAND).statuses[0].limit_remaining == 7


def test_a_delay_is_held_unless_it_would_outlast_the_deadline(serve, limiter, messages):
    call = limiter(serve("--rate", "1/3s", "--burst", 5, "--algorithm", "leaky_bucket", *GRPC))
    started = time.monotonic()
    call(BY_HAND, PATIENCE)
    assert call(BY_HAND, 1).overall_code == messages.RateLimitResponse.OVER_LIMIT
    assert call(BY_HAND, PATIENCE).overall_code == messages.RateLimitResponse.OK
    assert time.monotonic() - started >= 3


def test_health_is_served_and_a_shutdown_finishes_calls_first(serve, redis, messages):
    server = serve("--rate", "9/hour", *GRPC, "--store", redis.url, "--stop-delay", "0s")
    health = messages.HealthCheckResponse
    with channel_to(server) as channel:
        codec = (messages.HealthCheckRequest.SerializeToString, health.FromString)
        check = channel.unary_unary("/grpc.health.v1.Health/Check", *codec)
        assert check(messages.HealthCheckRequest(service="ratelimit")).status == health.SERVING
        assert status_of(check, messages.HealthCheckRequest(service="other")) == Code.NOT_FOUND
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch", *codec)(
            messages.HealthCheckRequest(), PATIENCE)
        assert next(watch).status == health.SERVING

        redis.freeze()
        under_way = channel.unary_unary(METHOD).future(BY_HAND, PATIENCE)
        check(messages.HealthCheckRequest())
        onlooker = Http2(server)
        onlooker.wait_for(lambda event: isinstance(event, h2.events.SettingsAcknowledged))
        server.process.terminate()
        ended = onlooker.wait_for(lambda event: isinstance(event, h2.events.ConnectionTerminated))
        assert ended.error_code == 0
        assert [each.status for each in watch] == [health.NOT_SERVING]
        redis.thaw()
        assert under_way.code() == Code.OK
    assert server.process.wait(PATIENCE) == 0
