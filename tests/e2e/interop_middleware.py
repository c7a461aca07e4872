"""Each framework's middleware, in a real site."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    PATIENCE,
    ROOT,
    Client,
    Process,
    RawConnection,
    Server,
    accepts,
    eventually,
    free_port,
)
from installed import run

APPS = ROOT / "tests/e2e/apps"
FRAMEWORKS = ["express", "fastify", "koa", "fastapi", "flask", "django"]
RULES = """limits:
  - {name: user, per: user, rate: 3/hour}
  - {name: login, match: {method: POST, path: /api/login}, per: ip, rate: 1/hour}
  - {name: paced, match: {path: /api/paced}, rate: 2/s, burst: 3, algorithm: leaky_bucket}"""


@pytest.fixture
def site(launch, node_app, python):
    def start(kind, server, app=({"request": 1},), routes=None, project=None):
        port = free_port()
        command = ["node", node_app / "site.mjs", kind, port]
        if kind == "fastapi":
            command = [python, "-B", "-m", "uvicorn", "--app-dir", APPS, "--port", port,
                       "--root-path", "/behind/proxy", "--factory", "sites:fastapi"]
        elif kind in ("flask", "django"):
            command = [python, "-B", "-m", "gunicorn", "--pythonpath", APPS, "--threads", 4,
                       "--limit-request-field_size", 16000, "-b", f"127.0.0.1:{port}",
                       f"sites:{kind}()"]
        if project:
            command = ["sh", "-c", f'mkdir {project} && cd {project} && exec "$@"', "sh", *command]
        started = launch(Process, command, {
            "RATEWELL_URL": f"http://127.0.0.1:{server.port}", "NODE_ENV": "production",
            "SITE": json.dumps({"app": app, "routes": routes or {}})})
        started.wait_until(lambda: accepts(port))
        started.port = port
        return started
    return start


def statuses(app, count, path="/api/a", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return [Client(app.port).get(path, headers).status for _ in range(count)]


def listed(reply):
    """Each limit's name, and what remains of it."""
    [field] = reply.headers.get_all("RateLimit")
    return [item.split(";t=")[0] for item in field.split(", ")]


def override(server, action, attributes, duration=None):
    fields = {"action": action, "attributes": attributes} | ({"for": duration} if duration else {})
    assert server.post("/v1/overrides", fields).status == 200


def test_two_express_processes_and_a_fastapi_one_share_a_limit(site, launch, redis, debian_root):
    ports = [site(kind, launch(Server, "--rate", "100/hour", "--store", redis.url,
                               program=debian_root / "usr/bin/ratewell")).port
             for kind in ["express", "express", "fastapi"]]
    with ThreadPoolExecutor(60) as clients:
        statuses = list(clients.map(lambda port: Client(port).get("/api").status, ports * 100))
    assert (statuses.count(200), statuses.count(429)) == (100, 200)


@pytest.mark.parametrize("kind", FRAMEWORKS)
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
        strict, lenient = site(kind, server), site(kind, server, [{"on_unavailable": "allow"}])
        server.close()
        refusal = Client(strict.port).get("/api")
        assert refusal.status == 503 and b"unreachable" not in refusal.body
        strict.wait_until(lambda: "is unreachable" in strict.log)
        assert [Client(lenient.port).get("/api").status for _ in range(3)] == [200] * 3
        assert lenient.log.count("is unreachable") == 1

    def test_what_ratewell_cannot_judge_is_the_visitors_error(self, site, serve, kind):
        app = site(kind, serve("--rate", "1/hour"), [{"on_unavailable": "allow", "request": 1}])
        assert Client(app.port).get("/api/", {"User": "a" * 8300}).status == 400

    def test_stacked_it_charges_once_and_lists_every_limit(self, site, serve, write, kind):
        rules = write("limits: [{name: address, per: ip, rate: 6/hour}, "
                      "{name: user, per: user, rate: 9/hour}]")
        app = site(kind, serve("--rules", rules), [{}, {}], {
            "/api/a": {"request": 1}, "/api/own": {"rate": "1/hour", "name": "own"},
            "/api/dear": {"request": 4}})
        client = Client(app.port)
        assert listed(client.get("/api/a", {"User": "ann"})) == ['"address";r=5', '"user";r=8']
        assert listed(client.get("/api/own")) == ['"address";r=4', '"own";r=0']
        denial = client.get("/api/own")
        assert (denial.status, listed(denial)) == (429, ['"address";r=3', '"own";r=0'])
        assert len(denial.headers.get_all("Retry-After")) == 1
        assert statuses(app, 4) == [200, 200, 200, 429]
        dear = client.get("/api/dear", {"X-Forwarded-For": "192.0.2.1"})
        assert listed(dear) == ['"address";r=2']

    def test_stacked_legacy_fields_are_the_tightest_limits(self, site, serve, kind):
        app = site(kind, serve("--headers", "legacy"), [{"rate": "3/hour"}],
                   {"/api/a": {"rate": "50/hour"}, "/api/b": {"rate": "1/hour"}})
        assert [Client(app.port).get(path).headers.get_all("X-RateLimit-Limit")
                for path in ("/api/a", "/api/b")] == [["3"], ["1"]]

    def test_each_rate_has_state_of_its_own(self, site, serve, kind):
        app = site(kind, serve(), [], {"/api/a": {"rate": "50/hour"}, "/api/b": {"rate": "3/hour"},
                                       "/api/c": {"rate": "1 per 60 Minutes", "key": "user"}})
        assert statuses(app, 4) + statuses(app, 4, "/api/b") == [200] * 7 + [429]
        for user in "ann", "bob", "":
            assert statuses(app, 2, "/api/c", User=user) == [200, 429]

    @pytest.mark.parametrize("options", [{"rate": "3/hour"}, {"rate": "3/hour", "key": "ip"},
                                         {"key": "ip"}])
    def test_one_ipv6_network_is_one_client(self, site, serve, kind, options):
        app = site(kind, serve("--rate", "3/hour"), [options])
        assert [statuses(app, 1, X_Forwarded_For=f"2001:db8::{n}")[0] for n in range(1, 6)] == [
            200, 200, 200, 429, 429]

    def test_a_block_is_a_429_with_its_true_wait(self, site, serve, write, kind):
        server = serve("--rules", write(RULES))
        app = site(kind, server, [], {
            "/api/rules": {"request": 1}, "/api/no-limit": {}, "/api/own": {"rate": "9/hour"},
            "/api/keyed": {"rate": "9/hour", "key": "user"}})
        override(server, "block", {"ip": "192.0.2.0/24"}, "2h")
        override(server, "block", {"ip": "198.51.100.1"})
        for route in "rules", "no-limit", "own", "keyed":
            timed, endless, other = (
                Client(app.port).get(f"/api/{route}", {"User": "ann", "X-Forwarded-For": address})
                for address in ("192.0.2.7", "198.51.100.1", "198.51.100.2"))
            assert (timed.status, endless.status, other.status) == (429, 429, 200), route
            assert 7100 < int(timed.headers["Retry-After"]) <= 7200
            assert "Retry-After" not in endless.headers
            assert endless.json.get("detail", endless.json)["reason"] == "blocked"

    def test_stacked_a_later_one_may_find_the_block(self, site, serve, write, kind):
        server = serve("--rules", write("limits: [{name: a, match: {path: /api/b}, rate: 9/day}]"))
        app = site(kind, server, [{"rate": "9/hour", "name": "own"}], {"/api/a": {"request": 1}})
        override(server, "block", {"user": "eve"}, "2h")
        override(server, "block", {"user": "mallory"})
        timed, endless = (Client(app.port).get("/api/a", {"User": user})
                          for user in ("eve", "mallory"))
        assert (timed.status, listed(timed), endless.status) == (429, ['"own";r=8'], 429)
        [wait] = timed.headers.get_all("Retry-After")
        assert 7100 < int(wait) <= 7200 and "Retry-After" not in endless.headers

    def test_an_exempt_visitor_passes_with_no_warning(self, site, serve, write, kind):
        server = serve("--rules", write("limits: [{name: a, per: user, rate: 1/hour}, "
                                        "{name: b, per: user, concurrent: 1}]"))
        app = site(kind, server, routes={"/api/a": {"rate": "1/hour", "key": "user"}})
        override(server, "exempt", {"user": "ann"})
        override(server, "exempt", {"key": "ann"})
        assert statuses(app, 3, User="ann") + statuses(app, 2, User="bob") == [200] * 4 + [429]
        assert "warn" not in app.log.lower() and "reservation" not in app.log
        assert server.health()["warnings"] == []


@pytest.mark.parametrize("options, cause", [
    ({"rate": "5/day"}, "needs a name"), ({"rate": "5/61m"}, "needs a name"),
    ({"rate": "100"}, "100/minute"), ({"rate": "1/s", "name": "My Limit"}, "lower-case"),
    ({"burst": 3}, "go with rate"), ({"rates": "1/s"}, "'rates'"),
    ({"rate": "2/minit"}, "100/minute"), ({"rate": "1/s", "algorithm": "log"}, "sliding_log"),
    ({"rate": "1/s", "burst": 0}, "above 0"), ({"embedded": True}, "needs a rate"),
    ({"embedded": True, "url": "http://127.0.0.1", "rate": "1/s"}, "not both"),
    ({"url": "limits:8080"}, "like")])
def test_a_bad_option_is_refused_at_once(node_app, python, options, cause):
    assert cause in run("node", "-e", f"""
        try {{ require('ratewell').rateLimit({json.dumps(options)}); }}
        catch (error) {{ console.log(error.message); }}""", cwd=node_app)
    assert cause in run(python, "-c", f"""if True:
        import ratewell
        try: ratewell.WSGIRateLimitMiddleware(None, **{options})
        except (TypeError, ValueError) as error: print(error)""")


def test_a_bad_option_stops_fastapi_as_it_starts(launch, python):
    app = launch(Process, [python, "-B", "-m", "uvicorn", "--app-dir", APPS, "--port", free_port(),
                           "--factory", "sites:fastapi"],
                 {"SITE": '{"app": [{"rate": "5/day"}], "routes": {}}'})
    app.process.wait(PATIENCE)
    assert "needs a name" in app.log and "startup failed" in app.log


def test_a_new_route_does_not_take_over_anothers_state(site, serve):
    server, search = serve(), {"/api/a": {"rate": "100/hour"}}
    for kind in "express", "flask":
        assert statuses(site(kind, server, [], search, "shop"), 5) == [200] * 5
        changed = site(kind, server, [], {"/api/b": {"rate": "3/hour"}, **search}, "shop")
        assert listed(Client(changed.port).get("/api/b"))[0].startswith('"shop-3-per-3600s-1";r=')
    assert listed(Client(changed.port).get("/api/a")) == ['"shop-100-per-3600s-1";r=89']


def test_a_middleware_made_for_each_request_is_an_error(node_app, serve):
    refused, first = run("node", "-e", """
        for (const turn of [1, 2]) {
            const limit = require('ratewell').rateLimit({ rate: '1/s', timeoutMs: 30_000 });
            limit({ ip: '::1' }, { setHeader() {} }, (why) => console.log(why?.message ?? turn));
        }""", cwd=node_app, env={"RATEWELL_URL": f"http://127.0.0.1:{serve().port}"}).splitlines()
    assert "make it once" in refused and first == "1"


def test_fastapis_test_client_and_websockets_are_limited(serve, python):
    env = {"RATEWELL_URL": f"http://127.0.0.1:{serve('--rate', '2/hour').port}",
           "SITE": '{"app": [{}], "routes": {}}'}
    assert run(python, "-B", "-c", """if True:
        import sites
        from fastapi import WebSocketDisconnect
        from fastapi.testclient import TestClient
        client = TestClient(sites.fastapi())
        with client.websocket_connect("/socket"):
            print(client.get("/").status_code, client.get("/").status_code)
        try:
            client.websocket_connect("/socket").__enter__()
        except WebSocketDisconnect:
            print("refused")""", cwd=APPS, env=env).split() == ["200", "429", "refused"]


@pytest.mark.parametrize("kind", FRAMEWORKS)
@pytest.mark.parametrize("place", ["application", "route"])
def test_a_slot_is_held_until_the_response_ends_however_it_does(site, serve, write, kind, place):
    server = serve("--rules", write("limits: [{name: exports, per: ip, concurrent: 1}]"))
    options = {"request": 1} if place == "route" else {}
    jobs = ["stream", "fail", "plain"]
    if kind not in ("flask", "django") and (kind, place) != ("fastapi", "route"):
        jobs.append("silent")
    if kind == "fastapi":
        jobs.append("cancelled")
    app = site(kind, server, app=[options] if place == "application" else [],
               routes={f"/api/{job}": options for job in jobs if place == "route"})

    def is_taken():
        return server.post("/v1/peek?ip=127.0.0.1").remaining == 0

    for count, job in enumerate(jobs, 1):
        with RawConnection(app.port) as visitor:
            visitor.send(f"GET /api/{job} HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if job in ("stream", "silent"):
                eventually(is_taken)
                denied = Client(app.port).get("/api/plain")
                assert (denied.status, denied.headers["Retry-After"]) == (429, "1")
                assert denied.headers["RateLimit-Policy"] == (
                    '"exports";q=1;qu="concurrent-requests"')
            else:
                assert visitor.reply().status == (200 if job == "plain" else 500)
        # Well within the ttl, which is twice the patience.
        eventually(lambda: not is_taken())
        assert server.metrics()['ratewell_settlements_total{outcome="applied"}'] == count


@pytest.mark.parametrize("kind", ["express", "fastapi"])
def test_a_rate_is_not_charged_when_the_slots_deny(site, serve, write, kind):
    server = serve("--rules", write("limits: [{name: a, rate: 9/day}, {name: b, concurrent: 1}]"))
    app = site(kind, server, app=[{}, {}])
    with RawConnection(app.port) as visitor:
        visitor.send("GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b" 200 " in visitor.stream.readline()
        assert statuses(app, 3) == [429] * 3
    eventually(lambda: server.post("/v1/peek").json["limits"][1]["used"] == 0)
    assert server.post("/v1/peek").remaining == 8


@pytest.mark.parametrize("kind", ["express", "fastapi"])
def test_a_killed_sites_slot_comes_back_after_its_own_ttl(site, serve, write, kind):
    server = serve("--rules", write("limits: [{name: a, concurrent: 2}]"))
    doomed, other = (site(kind, server, app=[{"request": 1}]) for _ in range(2))
    with RawConnection(doomed.port) as visitor:
        visitor.send("GET /api/stream HTTP/1.1\r\nHost: localhost\r\nttl: 900ms\r\n\r\n")
        eventually(lambda: server.metrics()['ratewell_renewals_total{outcome="applied"}'] > 0)
        doomed.kill()
    eventually(lambda: listed(Client(other.port).get("/api/a")) == ['"a";r=1'])


@pytest.mark.parametrize("kind", FRAMEWORKS)
def test_a_denial_is_logged_with_the_visitors_ids(site, serve, tmp_path, kind):
    file, trace_id = tmp_path / "denials", "4bf92f3577b34da6a3ce929d0e0e4736"
    app = site(kind, serve("--rate", "0/s", "--decision-log", file), [], {"/api/a": {}})
    assert statuses(app, 1, X_Request_Id='\xe9"' + "x" * 5000,
                    traceparent=f"00-{trace_id}-00f067aa0ba902b7-01") == [429]
    line = json.loads(eventually(file.read_text))
    assert line["trace_id"] == trace_id and line["request_id"].endswith('"' + "x" * 125)
