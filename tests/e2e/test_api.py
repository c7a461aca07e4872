import re

import pytest
from harness import ROOT, ratewell


def test_a_check_is_200_until_it_is_429(serve, store):
    server = serve("--rate", "2/minute", "--store", store)
    first = server.post("/v1/check", {"attributes": {"key": "alice"}})
    assert (first.status, first.headers["Content-Type"]) == (200, "application/json")
    assert first.json == {
        "allowed": True, "retry_after_ms": 0, "delay_ms": 0, "degraded": False, "skipped": [],
        "limits": [{"name": "default", "allowed": True, "limit": 2, "remaining": 1, "used": 1,
                    "retry_after_ms": 0, "reset_after_ms": 60000}]}
    assert first.headers["RateLimit-Policy"] == '"default";q=2;w=60'
    assert first.headers["RateLimit"] == '"default";r=1;t=60;a=1;w=60'
    assert "Retry-After" not in first.headers

    denied = server.post("/v1/check?key=alice&cost=2")
    wait = -(-denied.json["retry_after_ms"] // 1000)
    assert (denied.status, denied.headers["Retry-After"]) == (429, str(wait))
    assert denied.headers["RateLimit"] == f'"default";r=1;t={wait};a=1;w={wait}'

    never = server.post("/v1/check?key=alice&cost=3")
    assert (never.status, never.json["retry_after_ms"]) == (429, None)
    assert "Retry-After" not in never.headers


def test_peek_charge_refund_and_reset_are_200(serve, store):
    server = serve("--rate", "5/hour", "--store", store)
    replies = [server.post(f"/v1/{verb}?key=a&cost={cost}") for verb, cost in
               [("peek", 1), ("charge", 7), ("peek", 1), ("refund", 4), ("reset", 1)]]
    assert [(reply.status, reply.json["allowed"], reply.remaining) for reply in replies] == [
        (200, True, 5), (200, True, 0), (200, False, 0), (200, True, 2), (200, True, 5)]


def test_a_caller_brings_its_own_limit_with_no_rules(serve, store):
    server = serve("--store", store)
    own = {"rate": "1/hour", "burst": 3, "algorithm": "leaky_bucket"}
    assert server.post("/v1/check", {"attributes": {"key": "k"}, **own}).remaining == 2
    assert server.post("/v1/check", {"key": "k", **own}).json["delay_ms"] > 3_000_000
    assert server.post("/v1/check?key=k&rate=1/hour&burst=3&algorithm=leaky_bucket").remaining == 0
    assert server.post("/v1/check?key=k").status == 400


@pytest.mark.parametrize("cost", [-1, 1.5, "abc", 10**13])
def test_a_bad_cost_is_refused_and_changes_nothing(serve, store, cost):
    server = serve("--rate", "5/hour", "--store", store)
    server.post("/v1/check")
    for verb in ["check", "charge", "refund"]:
        for reply in [server.post(f"/v1/{verb}", {"cost": cost}),
                      server.post(f"/v1/{verb}?cost={cost}")]:
            assert reply.status == reply.json["status"] == 400
            assert reply.headers["Content-Type"] == "application/problem+json"
            assert "cost must be" in reply.json["detail"]
    assert server.post("/v1/peek").remaining == 4


def test_other_mistakes_get_a_problem_that_stays_text(serve):
    server = serve("--rate", "5/hour")
    assert server.post("/v1/check?key=a", {"cost": 1}).status == 400
    assert server.post("/v1/chek").status == 404
    wrong_method = server.get("/v1/check")
    assert (wrong_method.status, wrong_method.headers["Allow"]) == (405, "POST")
    hostile = server.post("/v1/check?ip=%22%0D%0AX:%20%FF%1B")
    assert hostile.json["detail"].endswith(r"""not '"\x0d\x0aX: \xff\x1b'""")


def test_a_skipped_limit_shows_in_the_decision_and_once_in_the_log(serve):
    server = serve("--rules", ROOT / "examples/rules.yaml")
    for _ in range(3):
        assert server.post("/v1/check?usr=a").json["skipped"] == [
            {"name": "user", "missing": "user"}]
    assert server.log.count("limit 'user' was skipped") == 1


def test_headers_stay_small_and_name_the_refusing_limit(serve, write):
    limits = "".join(f"- {{name: l{i}, rate: {500 - i}/h}}\n" for i in range(500))
    reply = serve("--rules", write("limits:\n" + limits)).post("/v1/check?cost=2")
    assert len(reply.json["limits"]) == 500
    assert reply.headers["RateLimit"].startswith('"l499";')
    assert len(reply.headers["RateLimit"]) < 1000


def test_the_printed_curl_line_reaches_a_limit(serve):
    server = serve("--rules", ROOT / "examples/rules.yaml")
    target = server.wait_until(lambda: re.search(r"curl .*(/v1/\S+)'", server.log))[1]
    assert [server.post(target).status for _ in range(6)] == [200] * 5 + [429]


def test_a_full_memory_store_that_may_forget_nobody_says_so(serve):
    server = serve("--rate", "2/hour", "--max-memory", "4KiB", "--on-store-failure", "deny")
    replies = [server.post(f"/v1/check?key={number}") for number in range(200)]
    assert replies[-1].status == 503 and "--max-memory" in replies[-1].json["detail"]
    assert server.post("/v1/check?key=0").remaining == 0


def test_health_names_the_store(serve, store):
    health = serve("--store", store).get("/healthz")
    assert (health.status, health.json["status"]) == (200, "ok")
    assert store.startswith(health.json["store"]["kind"])


def test_a_port_in_use_is_an_error(serve):
    result = ratewell("serve", "--http", f"127.0.0.1:{serve().port}")
    assert result.returncode == 2 and "already in use" in result.stderr


@pytest.mark.parametrize("verb", ["refund", "reset"])
class TestGivingBack:
    def test_with_no_token_a_web_page_cannot(self, serve, verb):
        server = serve("--rate", "5/hour")
        server.post("/v1/check")
        for headers in [{"Origin": "https://example.com"}, {"Origin": "null"},
                        {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"},
                        {"Host": "rebound.example.com"}, {"Host": "localhost.example.com"}]:
            assert server.post(f"/v1/{verb}", headers=headers).status == 403, headers
        assert server.post("/v1/peek").remaining == 4
        own_origin = {"Origin": f"http://127.0.0.1:{server.port}"}
        assert server.post(f"/v1/{verb}", headers=own_origin).remaining == 5

    def test_with_no_token_a_public_listener_refuses(self, serve, verb):
        reply = serve("--rate", "5/hour", "--http", "0.0.0.0:0").post(f"/v1/{verb}")
        assert reply.status == 403 and "RATEWELL_ADMIN_TOKEN" in reply.json["detail"]

    def test_a_token_is_needed_once_set(self, serve, verb):
        server = serve("--rate", "5/hour", env={"RATEWELL_ADMIN_TOKEN": "sesame"})
        assert server.post("/v1/check").status == 200
        for wrong in ["", "Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame"]:
            assert server.post(f"/v1/{verb}", headers={"Authorization": wrong}).status == 401
        assert server.post(f"/v1/{verb}", headers={"Authorization": "bearer sesame"}).remaining == 5
