"""Our Node and Python clients, installed from their packages."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, ROOT, Client, Process, Server, accepts, free_port
from installed import run
from topologies import Relay

APPS = ROOT / "tests/e2e/apps"
RULES = """limits:
  - {name: user, per: user, rate: 3/hour}
  - {name: login, match: {method: POST, path: /api/login}, per: ip, rate: 1/hour}
  - {name: paced, match: {path: /api/paced}, rate: 2/s, burst: 3, algorithm: leaky_bucket}"""
ANN = {"attributes": {"user": "ann é", "absent": None}}


def url_of(port):
    return f"http://127.0.0.1:{port}"


@pytest.fixture(params=["node", "Ratewell", "AsyncRatewell"])
def calls(request, node_app, python):
    program = ["node", node_app / "calls.mjs"] if request.param == "node" else [
        python, APPS / "calls.py", request.param]

    def make(port, *sequence, **options):
        task = {"options": {"url": url_of(port), "timeout": PATIENCE, **options}, "calls": sequence}
        return json.loads(run(*program, json.dumps(task)))
    return make


@pytest.fixture
def site(launch, node_app, python):
    def start(kind, server, **env):
        port = free_port()
        command = ["node", node_app / "site.mjs", port] if kind == "express" else [
            python, "-B", "-m", "uvicorn", "--app-dir", APPS, "--port", port,
            "--root-path", "/behind/proxy", "asgi_site:app"]
        app = launch(Process, command, {"RATEWELL_URL": url_of(server.port), **env})
        app.wait_until(lambda: accepts(port))
        app.port = port
        return app
    return start


def test_every_call_works_by_rules_and_by_a_callers_own_rate(calls, serve, write):
    server = serve("--rules", write(RULES), env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    for subject in ANN, {"key": 7, "rate": "3/hour", "algorithm": "token_bucket", "burst": 3}:
        results = calls(server.port, *[(name, {**subject, "cost": cost}) for name, cost in [
            ("check", 1), ("peek", 1), ("charge", 2), ("check", 1), ("check", 4), ("refund", 1),
            ("reset", 1)]], token="sesame")
        assert [(each["allowed"], each["limits"][0]["remaining"]) for each in results] == [
            (True, 2), (True, 2), (True, 0), (False, 0), (False, 0), (True, 1), (True, 3)]
        denial, never = results[3:5]
        assert int(denial["headers"]["retry-after"]) == -(-denial["retry_after_ms"] // 1000) > 0
        assert never["retry_after_ms"] is never["limits"][0]["retry_after_ms"] is None


def test_acquire_waits_for_admission_and_for_a_delay_but_not_in_vain(calls, serve):
    slow = {"key": "a", "rate": "1/500ms", "timeout": PATIENCE}
    paced = {**slow, "burst": 9, "algorithm": "leaky_bucket"}
    hopeless = {**slow, "rate": "1/hour"}
    started = time.monotonic()
    results = calls(serve().port, *[("acquire", each) for each in [
        slow, slow, paced, paced, hopeless, hopeless, {**slow, "cost": 2}]])
    assert time.monotonic() - started >= 1
    assert [(each["allowed"], each["delay_ms"]) for each in results] == (
        [(True, 0)] * 5 + [(False, 0)] * 2)


def test_a_refusal_names_its_cause_and_is_never_allowed(calls, serve):
    server = serve("--rate", "1/s", env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    results = calls(server.port, ("check", {"key": "a", "rate": "1/dya"}), ("check", {"cots": 1}),
                    ("reset", {}), on_unavailable="allow")
    results += calls(server.port, ("check", {}), url=url_of(server.port) + "/elsewhere")
    for result, cause in zip(results, ["'day'", "'cost'", "RATEWELL_ADMIN_TOKEN", "no route"]):
        assert result["error"] == "RatewellError" and cause in result["message"]


def test_a_bad_certificate_or_a_full_server_is_never_allowed(calls, serve, pki):
    port = serve("--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key").port
    [untrusted] = calls(port, ("check", {}), url=f"https://localhost:{port}",
                        on_unavailable="allow")
    assert untrusted["error"] == "RatewellError" and "certificate" in untrusted["message"]
    crowd = [("check", {"key": number}) for number in range(1500)]
    port = serve("--rate", "1/hour", "--max-memory", "64KiB").port
    assert "--max-memory" in calls(port, *crowd, on_unavailable="allow")[-1]["message"]


def test_an_absent_or_silent_server_is_an_error_unless_the_application_allows(calls):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port, cause in [(free_port(), "refused"), (silent.getsockname()[1], "within 200 ms")]:
            [failed] = calls(port, ("check", {}), timeout=0.2)
            assert failed["error"] == "RatewellUnavailableError"
            assert cause in failed["message"].lower() and url_of(port) in failed["message"]
            [allowed] = calls(port, ("check", {}), timeout=0.2, on_unavailable="allow")
            assert (allowed["allowed"], allowed["degraded"]) == (True, True)


def test_a_connection_is_kept_and_a_charge_whose_reply_is_lost_is_not_resent(calls, serve, launch):
    server = serve("--rate", "9/hour")
    relay = launch(Relay, server.port)
    relay.loses_next_reply, relay.reply_mark = True, b'"remaining":6'
    results = calls(relay.listener.getsockname()[1], *[("charge", {})] * 4)
    assert results[2]["error"] == "RatewellUnavailableError"
    assert results[3]["limits"][0]["remaining"] == 5
    assert relay.connections == 2


def test_two_express_processes_and_a_fastapi_one_share_a_limit(site, launch, redis, debian_root):
    ports = [site(kind, launch(Server, "--rate", "100/hour", "--store", redis.url,
                               program=debian_root / "usr/bin/ratewell")).port
             for kind in ["express", "express", "fastapi"]]
    with ThreadPoolExecutor(60) as clients:
        statuses = list(clients.map(lambda port: Client(port).get("/api").status, ports * 100))
    assert (statuses.count(200), statuses.count(429)) == (100, 200)


@pytest.mark.parametrize("kind", ["express", "fastapi"])
class TestMiddleware:
    def test_it_limits_by_address_method_and_path(self, site, serve, write, kind):
        port = site(kind, serve("--rules", write(RULES))).port

        def log_in(claim, source="127.0.0.1", target="/api/login"):
            return Client(port, source).post(target, None, {"X-Forwarded-For": claim})

        allowed, denied = log_in("192.0.2.1"), log_in("192.0.2.1", target="/API/%6cogin/?a=1")
        assert allowed.json == "hello"
        assert allowed.headers["RateLimit-Policy"] == '"login";q=1;w=3600'
        assert (denied.status, denied.json["violated-policies"]) == (429, ["login"])
        assert 3500 < int(denied.headers["Retry-After"]) <= 3600
        assert log_in("192.0.2.2").status == 200
        assert [log_in(f"192.0.2.{n}", "127.0.0.2").status for n in (3, 4)] == [200, 429]
        assert [Client(port).get("/api/login", {"User": "ann"}).status for _ in range(4)] == [
            200, 200, 200, 429]

    def test_it_serves_a_delay(self, site, serve, write, kind):
        client = Client(site(kind, serve("--rules", write(RULES))).port)
        started = time.monotonic()
        assert [client.get("/api/paced").status for _ in range(3)] == [200] * 3
        assert time.monotonic() - started >= 1

    def test_without_ratewell_nothing_passes_unless_allowed(self, site, serve, kind):
        server = serve("--rate", "1/hour")
        strict, lenient = site(kind, server), site(kind, server, ON_UNAVAILABLE="allow")
        server.close()
        assert Client(strict.port).get("/api").status == 503
        strict.wait_until(lambda: "is unreachable" in strict.log)
        assert [Client(lenient.port).get("/api").status for _ in range(3)] == [200] * 3
        assert lenient.log.count("is unreachable") == 1

    def test_what_ratewell_cannot_judge_is_the_visitors_error(self, site, serve, kind):
        app = site(kind, serve("--rate", "1/hour"), ON_UNAVAILABLE="allow")
        assert Client(app.port).get("/api/" + "a" * 9000).status == 400


@pytest.mark.parametrize("client", ["node", "python"])
def test_a_busy_application_does_not_take_ratewell_for_silent(serve, node_app, python, client):
    command = ["node", "--input-type=module", "-e", """
        import { Ratewell } from 'ratewell';
        const client = new Ratewell({ onUnavailable: 'allow' });
        const calls = Array.from({ length: 5000 }, () => client.check({}));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
        console.log((await Promise.all(calls)).filter((each) => each.allowed).length);"""
    ] if client == "node" else [python, "-c", """if True:
        import asyncio, ratewell
        async def flood(client):
            return await asyncio.gather(*(client.check() for _ in range(5000)))
        print(sum(map(bool, asyncio.run(flood(ratewell.AsyncRatewell(on_unavailable="allow"))))))"""
    ]
    env = {"RATEWELL_URL": url_of(serve("--rate", "10/hour").port)}
    assert run(*command, cwd=node_app, env=env) == "10\n"


def test_the_types_fit_expresss_own(node_app):
    assert run("npx", "tsc", "--noEmit", "--strict", "--module", "node16", "typed.ts",
               cwd=node_app) == ""


def test_fastapis_test_client_and_websockets_are_limited(serve, python):
    env = {"RATEWELL_URL": url_of(serve("--rate", "2/hour").port)}
    assert run(python, "-B", "-c", """if True:
        from asgi_site import app
        from fastapi import WebSocketDisconnect
        from fastapi.testclient import TestClient
        client = TestClient(app)
        with client.websocket_connect("/socket"):
            print(client.get("/").status_code, client.get("/").status_code)
        try:
            client.websocket_connect("/socket").__enter__()
        except WebSocketDisconnect:
            print("refused")""", cwd=APPS, env=env).split() == ["200", "429", "refused"]


def test_a_forked_python_process_takes_a_connection_of_its_own(serve, launch, python):
    relay = launch(Relay, serve("--rate", "9/hour").port)
    run(python, "-c", """if True:
        import os, ratewell
        client = ratewell.Ratewell(timeout=30)
        client.check()
        os.wait() if os.fork() else client.check()""",
        env={"RATEWELL_URL": url_of(relay.listener.getsockname()[1])})
    assert relay.connections == 2
