import json
import os
import re

import grpc
from harness import PATIENCE, eventually, ratewell, raw_post

RULES = """
show: [user]
limits:
  - {name: login, per: user, rate: 1/hour, lockout: 2h}
  - {name: trial, per: api_key, rate: 0/hour, shadow: true}
  - {name: strict, match: {path: /strict}, per: tenant, rate: 9/s, on_missing: deny}"""
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
IDS = {"x-request-id": 'r"1', "traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
DROPPED = "ratewell_decision_log_dropped_total"


def lines_of(file, count):
    eventually(lambda: file.exists() and file.read_text().count("\n") >= count)
    return list(map(json.loads, file.read_text().splitlines()))


def flood(server, count):
    with server.connect() as connection:
        for _ in range(count // 100):
            connection.send(raw_post("/v1/check?key=a") * 100)
            connection.skip_replies(100)


def test_each_denial_says_why_and_holds_no_secret(serve, write, tmp_path):
    server = serve("--rules", write(RULES), "--decision-log", file := tmp_path / "denials")
    for query in ["user=ann%0A%22"] * 3 + ["api_key=sk-live-0123456789", "path=/strict"]:
        server.post(f"/v1/check?{query}", headers=IDS)
        server.post(f"/v1/peek?{query}")
    lines = lines_of(file, 4)
    for line in lines:
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", line.pop("time"))
        assert (line.pop("request_id"), line.pop("trace_id")) == ('r"1', TRACE_ID)
    assert lines[1].pop("retry_after_ms") > 7_000_000
    assert re.fullmatch(r"api_key=s\*\*\*789 #[0-9a-f]{8}", lines[2].pop("subject"))
    locked_out = {"limit": "login", "reason": "lockout", "subject": 'user=ann\\x0a"'}
    assert lines == [
        {**locked_out, "retry_after_ms": 7_200_000, "starts_lockout": True}, locked_out,
        {"limit": "trial", "reason": "rate", "retry_after_ms": None, "shadow": True},
        {"limit": "strict", "reason": "missing", "missing": "tenant", "retry_after_ms": None}]
    assert file.stat().st_mode & 0o777 == 0o600


def test_forward_auth_and_grpc_carry_the_ids(serve, tmp_path, messages):
    server = serve("--rate", "0/s", "--grpc", "127.0.0.1:0", "--decision-log",
                   file := tmp_path / "denials")
    server.get("/v1/auth/caddy", {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Method": "GET",
                                  "X-Forwarded-Uri": "/", **IDS})
    question = messages.RateLimitRequest(domain="d", descriptors=[
        {"entries": [{"key": "remote_address", "value": "192.0.2.2"}]}])
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}",
                               [("grpc.enable_http_proxy", 0)]) as channel:
        channel.unary_unary("/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit")(
            question.SerializeToString(), metadata=list(IDS.items()), timeout=PATIENCE)
    assert [(line["subject"], line["request_id"], line["trace_id"])
            for line in lines_of(file, 2)] == [(f"ip=192.0.2.{n}", 'r"1', TRACE_ID) for n in (1, 2)]


def test_it_follows_a_rotation_and_a_stop_loses_no_line(serve, tmp_path):
    server = serve("--rate", "0/s", "--decision-log", file := tmp_path / "denials")
    server.post("/v1/check?key=a")
    lines_of(file, 1)
    file.rename(tmp_path / "denials.1")
    flood(server, 200)
    server.close()
    assert len(lines_of(file, 200)) == 200


def test_a_line_that_was_cut_short_spoils_no_other(serve, write):
    server = serve("--decision-log", file := write('{"cut', "denials"))
    server.post("/v1/check", {"key": "a", "rate": "0/s", "name": "mine"})
    server.close()
    assert json.loads(file.read_text().splitlines()[1])["subject"].startswith("key=*** name=mine #")


def test_every_denial_of_a_flood_is_written_or_counted(serve):
    server = serve("--rate", "0/s", "--decision-log", "-")
    sent = 0
    while server.metrics()[DROPPED] == 0:
        flood(server, 5000)
        sent += 5000
    eventually(lambda: server.log.count('"reason":"rate"') + server.metrics()[DROPPED] == sent)


def test_a_reader_that_stalls_holds_up_neither_decisions_nor_the_stop(serve, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    server = serve("--rate", "0/s", "--decision-log", pipe)
    flood(server, 5000)
    server.close()
    assert os.read(reader, 1 << 20).endswith(b"}\n")
    os.close(reader)


def test_a_full_disk_is_a_warning_and_a_missing_folder_stops_the_start(serve, tmp_path):
    server = serve("--rate", "0/s", "--decision-log", "/dev/full")
    assert server.post("/v1/check?key=a").status == 429
    eventually(lambda: server.metrics()[DROPPED] == 1)
    assert "No space left" in server.health()["warnings"][0]
    result = ratewell("serve", "--http", "127.0.0.1:0", "--decision-log", tmp_path / "no/denials")
    assert result.returncode == 2 and "No such file" in result.stderr
