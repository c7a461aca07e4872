import time

import pytest
from harness import Client, eventually


def ask(server, client="203.0.113.7", uri="/", route="caddy", **more):
    return server.get(f"/v1/auth/{route}", {
        "X-Forwarded-For": client, "X-Forwarded-Method": "GET", "X-Forwarded-Uri": uri, **more})


def raw_question(client="203.0.113.7", more=""):
    return (f"GET /v1/auth/envoy/ HTTP/1.1\r\nHost: site.test\r\nX-Forwarded-For: {client}\r\n"
            f"{more}\r\n")


@pytest.mark.parametrize("route, denial", [
    ("nginx", 403), ("caddy", 429), ("traefik", 429), ("haproxy", 429), ("envoy/any/path", 429)])
def test_each_route_allows_with_an_empty_200(serve, route, denial):
    server = serve("--rate", "1/hour")
    allowed, denied = ask(server, route=route), ask(server, route=route)
    assert (allowed.status, allowed.headers["Content-Length"]) == (200, "0")
    assert (denied.status, denied.body == b"") == (denial, route == "nginx")


@pytest.mark.parametrize("period, seconds", [("200ms", "1"), ("1500ms", "2"), ("2s", "2")])
def test_retry_after_rounds_up(serve, period, seconds):
    with serve("--rate", f"1/{period}").connect() as connection:
        connection.send(raw_question() * 2)
        assert connection.reply().status == 200
        assert connection.reply().headers["Retry-After"] == seconds


def test_the_client_is_the_rightmost_entry_that_is_not_trusted(serve):
    server = serve("--rate", "1/hour", "--trusted-proxy", "127.0.0.1,10.0.0.0/8")
    assert ask(server, "junk, 203.0.113.7, 10.0.0.1,, 10.0.0.2, unix:").status == 200
    with server.connect() as connection:
        connection.send(raw_question("192.0.2.1", "X-Forwarded-For: 203.0.113.7:80\r\n"))
        assert connection.reply().status == 429
    assert ask(server, "10.0.0.5, 10.0.0.1").status == 200
    assert ask(server, "10.0.0.5, 10.0.0.2").status == 429
    assert server.get("/healthz").json["warnings"] == []


def test_a_question_that_cannot_be_trusted_names_the_fix(serve):
    server = serve("--rate", "5/hour", "--trusted-proxy", "127.0.0.1")
    for reply, fix in [
        (ask(Client(server.port, "127.0.0.2")), "--trusted-proxy"),
        (server.get("/v1/auth/nginx"), "X-Forwarded-For"),
        (ask(server, "unknown"), "IP address"),
        (server.get("/v1/auth/nginx", {"X-Forwarded-For": "203.0.113.7"}), "X-Forwarded-Method"),
    ]:
        assert reply.status == 400 and fix in reply.json["detail"] and fix in server.log
    assert server.post("/v1/peek?ip=203.0.113.7").remaining == 5


def test_an_unlisted_load_balancer_is_pointed_out_once(serve):
    server = serve("--rate", "5/hour")
    ask(server, "10.1.2.3")
    assert server.get("/healthz").json["warnings"] == []
    for _ in range(3):
        ask(server, "203.0.113.7, 10.1.2.3")
    assert "load balancer" in server.get("/healthz").json["warnings"][0]
    assert server.log.count("load balancer") == 1 and "10.1.2.3" not in server.log


def test_rules_read_headers_and_the_query(serve, write):
    server = serve("--rules", write("""limits:
      - {name: a, match: {query.action: log in}, per: header.X-Team, rate: 1/hour}"""))
    clutter = {f"X-{number}": "x" for number in range(80)} | {"Cookie": "x" * 20000}
    uri = "/?a[]=1&a[]=2&Action=log+in"
    assert [ask(server, uri=uri, **{"x-team": team}, **clutter).status for team in "aab"] == [
        200, 429, 200]
    assert ask(server, uri="/?action=view&action=log+in", **{"x-team": "a"}).status == 400


def test_a_repeated_parameter_matters_only_to_an_enforced_limit_that_applies(serve, write):
    server = serve("--rules", write("""limits:
      - {name: trial, per: query.tag, rate: 1/hour, shadow: true}
      - {name: search, match: {path: /search}, per: query.tag, rate: 1/hour}"""))
    assert [ask(server, uri=f"{path}?tag=a&tag=b").status for path in ["/shop", "/search"]] == [
        200, 400]
    assert server.get("/healthz").json["warnings"] == []


def test_envoy_is_judged_by_its_own_request_line_and_reaches_no_other_route(serve, write):
    server = serve("--rules", write("""limits:
      - {name: a, match: {method: POST, host: site.test}, per: ip, rate: 1/hour}"""))
    headers = {"X-Forwarded-For": "203.0.113.7", "Host": "site.test", "X-Forwarded-Method": "GET"}
    assert [server.post(f"/v1/auth/envoy{path}", headers=headers).status for path in [
        "/", "/../../reset?ip=203.0.113.7", "/%2e%2e/%2e%2e/%2e%2e/metrics", "*"]] == [
        200, 429, 429, 429]


def test_ingress_nginx_is_judged_by_its_own_headers_alone(serve, write):
    server = serve("--rules", write("""limits:
      - {name: a, match: {method: POST, host: site.test, path: /a}, per: ip, rate: 1/hour}"""))

    def reply(url, route="ingress-nginx"):
        return ask(server, route=route, **{"X-Original-Method": "POST", "X-Original-URL": url})

    assert [reply(url).status for url in [
        "https://site.test/a", "http://site.test:8:0/a?b=://c/d", "https://other.test/a",
        "https://[::1]:80/a", "https://site.test", "https://site.test?/b/a"]] == [
        200, 403, 200, 200, 200, 400]
    assert reply("https://other.test/a", "ingress-nginx?host=site.test").status == 403
    assert reply("https://site.test/a", "nginx").status == 200
    assert server.health()["warnings"] == []
    assert "whole URL" in reply("/a").json["detail"]
    assert "X-Original-Method" in ask(server, route="ingress-nginx").json["detail"]


def test_traefik_gets_the_host_back_and_its_own_hop_is_not_the_client(serve):
    server = serve("--rate", "1/hour", "--trusted-proxy", "127.0.0.2")
    traefik = Client(server.port, "127.0.0.2")
    first, other, again = (
        ask(traefik, f"{client}, 127.0.0.1", route="traefik", **{"X-Forwarded-Host": "a.test:81"})
        for client in ["203.0.113.7", "203.0.113.8", "203.0.113.7"])
    assert (first.status, other.status, again.status) == (200, 200, 429)
    assert first.headers["X-Forwarded-Host"] == "a.test:81"
    assert "X-Forwarded-Host" not in again.headers


def test_a_delay_beyond_the_maximum_is_a_denial_that_charges_nothing(serve, store):
    server = serve("--rate", "1/hour", "--burst", 9, "--algorithm", "leaky_bucket",
                   "--store", store, "--max-delay", "10m")
    assert ask(server).status == 200
    denied = ask(server)
    assert denied.status == 429 and 2970 < int(denied.headers["Retry-After"]) <= 3000
    assert server.post("/v1/peek?ip=203.0.113.7").remaining == 8


def test_a_held_reply_holds_no_thread_and_is_given_before_a_shutdown(serve):
    server = serve("--rate", "1/2s", "--burst", 2, "--algorithm", "leaky_bucket", "--threads", 1)
    with server.connect() as held:
        started = time.monotonic()
        held.send(raw_question() * 2)
        assert held.reply().status == 200
        eventually(lambda: server.metrics()['ratewell_requests_total{outcome="allowed"}'] == 2)
        assert ask(server, "203.0.113.8").status == 200
        server.process.terminate()
        assert held.reply().status == 200
        assert time.monotonic() - started >= 2


def test_the_style_of_the_fields_is_a_choice(serve, write):
    rules = write("limits: [{name: a, rate: 9/hour}, {name: b, rate: 1/minute}]")

    def fields(style):
        server = serve("--rules", rules, "--headers", style)
        allowed, denied = ask(server), ask(server)
        assert "Retry-After" in denied.headers
        return {name: value for name, value in allowed.headers.items() if "RateLimit" in name}

    assert fields("none") == {}
    assert fields("legacy") == {
        "X-RateLimit-Limit": "1", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "60"}
