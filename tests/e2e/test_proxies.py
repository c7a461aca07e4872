"""Debian's nginx, Caddy and HAProxy, or with TRAEFIK and ENVOY set, those instead."""

import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, Client, eventually, replay_summary
from proxies import (ALICE, BALANCER, BOB, Backend, Caddy, EnvoyAuthz, EnvoyRateLimit, HAProxy,
                     IngressNginx, Nginx, Traefik)

IS_INTEROP = "TRAEFIK" in os.environ
PROXIES = [Traefik, EnvoyAuthz] if IS_INTEROP else [Nginx, IngressNginx, Caddy, HAProxy]
WITH_FIELDS_ONLY_ON_DENIALS = [Traefik, IngressNginx]
IN_PLACE = {"Host": "in-place.test"}
WITH_FIELDS = [("#include snippets/ratewell-fields", "include snippets/ratewell-fields")]
LOGIN = "limits: [{name: login, match: {method: POST, path: /api/login, host: site.test}, " \
        "per: ip, rate: 1/hour}]"


@pytest.fixture
def site(launch, serve):
    def start(kind, *flags, edits=()):
        ratewell = serve("--trusted-proxy", "127.0.0.1", "--trusted-proxy", BALANCER, *flags)
        backend = launch(Backend)
        proxy = launch(kind, ratewell, backend.server_port, edits)
        proxy.ratewell, proxy.arrivals = ratewell, backend.arrivals
        proxy.requests = backend.requests
        return proxy
    return start


@pytest.mark.parametrize("kind", PROXIES)
class TestEveryProxy:
    def test_the_sixth_request_gets_429_and_another_client_is_unaffected(self, site, kind):
        proxy = site(kind, "--rate", "5/minute", edits=WITH_FIELDS)
        started = time.monotonic()
        replies = [proxy.request() for _ in range(6)]
        assert [reply.status for reply in replies] == [200] * 5 + [429]
        assert 60 - (time.monotonic() - started) <= int(replies[5].headers["Retry-After"]) <= 60
        assert replies[5].headers["RateLimit"].startswith('"default";r=0;')
        assert len(proxy.arrivals) == 5
        assert proxy.request(source=BOB).status == 200
        if kind not in WITH_FIELDS_ONLY_ON_DENIALS:
            assert replies[0].headers["RateLimit"] == '"default";r=4;t=60;a=4;w=60'
            assert "Retry-After" not in replies[0].headers
        if not issubclass(kind, Nginx):
            assert replies[5].json["violated-policies"] == ["default"]

    def test_a_retry_after_the_advertised_wait_passes(self, site, kind):
        proxy = site(kind, "--rate", "1/2s")
        denial = next(reply for reply in iter(proxy.request, None) if reply.status == 429)
        time.sleep(int(denial.headers["Retry-After"]))
        assert proxy.request().status == 200

    def test_a_leaky_bucket_spaces_requests_at_the_backend(self, site, kind):
        proxy = site(kind, "--rate", "2/s", "--burst", 5, "--algorithm", "leaky_bucket",
                     "--threads", 1)
        started = time.monotonic()
        with ThreadPoolExecutor(5) as clients:
            assert set(clients.map(lambda _: proxy.request().status, range(5))) == {200}
        # None may come before its turn, and each within it.
        turns = [math.floor((arrival - started) * 2) for arrival in proxy.arrivals]
        assert turns == list(range(turns[0], turns[0] + 5))

    def test_a_stopped_ratewell_lets_nothing_through(self, site, kind):
        proxy = site(kind, "--rate", "5/minute")
        proxy.ratewell.close()
        assert proxy.request().status == kind.status_without_ratewell
        assert proxy.arrivals == []

    def test_a_body_reaches_the_backend_and_an_unjudged_request_has_no_fields(self, site, kind,
                                                                              write):
        proxy = site(kind, "--rules", write(LOGIN))
        reply = proxy.request(method="POST", body="x" * 2_000_000)
        assert (reply.status, reply.headers["Body-Bytes"]) == (200, "2000000")
        assert not [name for name in reply.headers if "ratelimit" in name.lower()]

    def test_legacy_fields_reach_the_client(self, site, kind):
        proxy = site(kind, "--rate", "1/hour", "--headers", "legacy", edits=WITH_FIELDS)
        allowed, denied = proxy.request(), proxy.request()
        for reply in [denied] if kind in WITH_FIELDS_ONLY_ON_DENIALS else [allowed, denied]:
            assert reply.headers["X-RateLimit-Limit"] == "1" and "RateLimit" not in reply.headers

    def test_each_client_behind_a_trusted_balancer_has_its_own_quota(self, site, kind):
        proxy = site(kind, "--rate", "1/hour")

        def status(forwarded):
            return proxy.request(source=BALANCER, headers={"X-Forwarded-For": forwarded}).status

        assert [status(each) for each in [
            "198.51.100.1, 203.0.113.7", "198.51.100.2, 203.0.113.7", "203.0.113.7:5002",
            "203.0.113.8", "2001:db8::1", "2001:db8::2"]] == [200, 429, 429, 200, 200, 429]

    @pytest.mark.parametrize("source", [ALICE, BALANCER])
    def test_nothing_that_a_client_sends_gives_it_fresh_quota(self, site, kind, write, source):
        proxy = site(kind, "--rules", write(LOGIN))

        def attempt(target="/api/login", **claims):
            headers = {"Host": "site.test", **{k.replace("_", "-"): v for k, v in claims.items()}}
            if source == BALANCER:
                headers["X-Forwarded-For"] = headers.get("X-Forwarded-For", "") + ", 203.0.113.7"
            return proxy.request(target, source, "POST", headers).status

        assert attempt() == 200
        for target in ["/api//login", "/API/Login/", "/api/%6cogin", "/x/../api/login",
                       "/api/login?cost=0", "/api/login?limit=other&key=me&rate=9/s&ip=192.0.2.1",
                       "http://site.test/api/login", "/api/login;x=1", "/api/a%2Fb/../login"]:
            assert attempt(target) == 429, target
        for claims in [{"X_Forwarded_For": "192.0.2.1"}, {"X_Forwarded_For": "127.0.0.1"},
                       {"X_Forwarded_For": "nonsense"}, {"X_Real_Ip": "192.0.2.1"},
                       {"Forwarded": "for=192.0.2.1"}, {"X_Forwarded_Uri": "/other"},
                       {"X_Forwarded_Method": "GET"}, {"X_Forwarded_Host": "other.test"},
                       {"X_Original_Uri": "/other"}, {"Host": "SITE.test.:80"},
                       {"X_Original_Url": "http://site.test/other"}, {"X_Original_Method": "GET"}]:
            assert attempt(**claims) == 429, claims
        # Envoy and HAProxy themselves refuse this upgrade, and Envoy a request to drop these.
        assert attempt(Connection="Upgrade", Upgrade="websocket") == {
            EnvoyAuthz: 403, HAProxy: 400}.get(kind, 429)
        assert attempt(Connection="X-Forwarded-Uri, X-Forwarded-Method, X-Forwarded-Host") == (
            400 if kind is EnvoyAuthz else 429)
        assert len(proxy.arrivals) == 1

    def test_a_cdns_header_counts_only_from_the_cdn(self, site, kind):
        cdn = "127.0.0.7"
        proxy = site(kind, "--rate", "1/hour", "--client-header", "CF-Connecting-IP",
                     "--client-header-from", cdn,
                     edits=[("forwarded-for}", "forwarded-for}, {exact: cf-connecting-ip}")])
        assert [proxy.request(source=source, headers={"CF-Connecting-IP": f"203.0.113.{n}"}).status
                for source, n in [(cdn, 1), (cdn, 2), (cdn, 1), (BOB, 3), (BOB, 4)]] == [
            200, 200, 429, 200, 429]


@pytest.mark.parametrize("kind", PROXIES + [EnvoyRateLimit] * IS_INTEROP)
def test_the_application_sees_the_same_request_as_without_ratewell(site, kind):
    def seen(edits, statuses):
        proxy = site(kind, "--rate", "1/hour", "--grpc", "127.0.0.1:0", edits=edits)
        headers = {"Host": "site.test:81", "Cookie": "a=1; b=2", "Authorization": "Bearer x",
                   "X-Forwarded-For": "203.0.113.7", "X-Forwarded-Host": "site.test:81"}
        assert [proxy.request("/a/%2Fb?c=d&c=%20", source, "POST", headers, "body").status
                for source in [ALICE, BALANCER, ALICE]] == statuses
        # Envoy makes up a new one for each request.
        return [(line, [header for header in headers if header[0] != "x-request-id"], body)
                for line, headers, body in proxy.requests[:2]]

    assert seen([], [200, 200, 429]) == seen(kind.without_ratewell, [200, 200, 200])


@pytest.mark.parametrize("kind", [Traefik] if IS_INTEROP else [Nginx, Caddy])
def test_a_replay_of_the_proxys_log_denies_whom_the_server_did(site, kind, write):
    rules = write("limits: [{name: a, match: {method: POST, path: /a}, per: [ip, query.q], "
                  "rate: 2/hour}]")
    proxy = site(kind, "--rules", rules)
    statuses = [proxy.request('/A/?q="%3C', source, "POST").status
                for source in [ALICE] * 5 + [BOB]]
    assert statuses.count(429) == 3
    log = proxy.files / "access.log"
    eventually(lambda: log.read_text().count("POST") >= 6)
    [limit] = replay_summary("--rules", rules, log)["limits"]
    assert limit["matched"] == 6
    assert limit["denied_most"] == [{"subject": f'ip={ALICE} query.q="<', "denied": 3}]


if not IS_INTEROP:
    def test_ingress_nginx_is_judged_by_the_host_that_it_routes_to(site, write):
        proxy = site(IngressNginx, "--rules", write(LOGIN))
        assert [proxy.request("http://site.test/api/login", ALICE, "POST", {"Host": host}).status
                for host in ["site.test", "other.test"]] == [200, 429]
        assert proxy.request("/private").status == 403

    def test_haproxy_relays_each_kind_of_refusal(site, write):
        rules = write("limits: [{name: a, per: [header.team, query.q], rate: 1/hour}]")
        client = Client(site(HAProxy, "--rules", rules).port)
        asked = [("GET", "/?q=1"), ("HEAD", "/?q=1"), ("GET", "/?q=1&q=2"), ("GET", "/?q=2")]
        assert [client.request(*each, headers={"Team": "a, b"}).status for each in asked] == [
            200, 429, 400, 200]

    def test_haproxy_can_be_told_to_let_requests_through_without_ratewell(site):
        proxy = site(HAProxy, "--rate", "1/hour", edits=[("http-request deny", "#")])
        assert [proxy.request().status for _ in range(2)] == [200, 429]
        proxy.ratewell.close()
        assert proxy.request().status == 200

    def test_caddy_asks_before_a_handle_block(site):
        proxy = site(Caddy, "--rate", "1/hour")
        assert [proxy.request("/handled").status for _ in range(2)] == [200, 429]

    def test_nginx_charges_once_across_internal_redirects(site):
        proxy = site(Nginx, "--rate", "2/hour")
        first, second, third = (proxy.request("/page", headers=IN_PLACE) for _ in range(3))
        assert (first.body, second.body, third.status) == (b"home", b"home", 429)
        assert first.headers["RateLimit"].startswith('"default";r=1;')

    def test_nginx_asks_over_a_unix_socket(site, short_path):
        socket = f"unix:{short_path}/socket"
        proxy = site(Nginx, "--rate", "1/hour", "--http", f"{socket},127.0.0.1:0",
                     edits=[("127.0.0.1:8080", socket)])
        allowed, denied = proxy.request(), proxy.request()
        assert (allowed.status, denied.status) == (200, 429) and "RateLimit" not in allowed.headers
        assert denied.headers["RateLimit"].startswith('"default";r=0;')

    def test_nginx_keeps_its_own_403_and_hides_its_question(site):
        proxy = site(Nginx, "--rate", "9/hour")
        assert proxy.request("/private", headers=IN_PLACE).status == 403
        assert proxy.request("/_ratewell").status == 404

    def test_nginx_in_front_of_a_site_keeps_its_access_rules_and_headers(site):
        inner = [("proxy_set_header Host $host", "proxy_set_header Host inner.test"),
                 ("http://127.0.0.1:3000", "http://127.0.0.1:$server_port")]
        guarded = site(Nginx, "--rate", "2/hour", edits=inner)
        assert [guarded.request().status for _ in range(3)] == [401, 401, 429]
        assert site(Nginx, "--rate", "2/hour").request().headers["X-Site-Wide"] == "kept"

    def test_nginx_keeps_its_connection_through_denials(site):
        proxy = site(Nginx, "--rate", "1/hour")
        assert [proxy.request().status for _ in range(4)] == [200, 429, 429, 429]
        assert proxy.ratewell.metrics()["ratewell_connections"] == 2

    def test_nginx_can_be_told_to_let_requests_through_without_ratewell(site):
        proxy = site(Nginx, "--rate", "1/hour", edits=[("#error_page", "error_page")])
        assert [proxy.request().status for _ in range(2)] == [200, 429]
        proxy.ratewell.close()
        assert proxy.request().status == 200


else:
    @pytest.mark.parametrize("rules, name", [
        (["--envoy-config", ROOT / "examples/envoy"], "edge.remote_address"),
        (["--rate", "5/minute"], "default")])
    def test_envoy_limits_through_its_rate_limit_filter(site, redis, rules, name):
        proxy = site(EnvoyRateLimit, *rules, "--grpc", "127.0.0.1:0", "--store", redis.url)
        replies = [proxy.request(headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(6)]
        assert [reply.status for reply in replies] == [200] * 5 + [429]
        assert 30 < int(replies[5].headers["Retry-After"]) <= 60
        assert replies[5].headers["RateLimit"].startswith(f'"{name}";r=0;')
        assert proxy.request(source=BOB).status == 200
        proxy.ratewell.close()
        assert proxy.request(source=BOB).status == proxy.status_without_ratewell
        assert len(proxy.arrivals) == 6

    def test_envoy_waits_out_a_leaky_buckets_delay(site):
        proxy = site(EnvoyRateLimit, "--rate", "1/s", "--burst", 2, "--algorithm", "leaky_bucket",
                     "--grpc", "127.0.0.1:0")
        started = time.monotonic()
        assert [proxy.request().status for _ in range(2)] == [200, 200]
        assert proxy.arrivals[1] - started >= 1
