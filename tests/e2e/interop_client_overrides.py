"""Overrides at run time, through our Node and Python clients."""

import os
import time
from datetime import datetime, timedelta, timezone

import pytest
from callers import CLIENTS, Caller, program_of
from harness import BUILD, PATIENCE, eventually, free_port
from helpers import kill, running_under
from proxies import Rechunker
from topologies import Relay

RULES = """limits:
  - {name: monthly, per: customer, rate: 3/month}
  - {name: exports, per: user, concurrent: 1}
  - {name: vendor, per: vendor, rate: 100/s, algorithm: token_bucket}"""
ACME = {"attributes": {"customer": 'acme é"'}}
ANN = {"attributes": {"user": "ann"}}
CHANGES = [("block", ACME), ("exempt", ACME), ("override", {**ACME, "limit": "monthly", "rate": 9}),
           ("overrides", {}), ("lift", {"id": "0123"})]


def url_of(port):
    return f"http://127.0.0.1:{port}"


@pytest.fixture(params=CLIENTS)
def caller(request, launch, node_app, python):
    return lambda **options: launch(Caller, program_of(request.param, node_app, python), **options)


@pytest.fixture
def server(serve, write):
    return serve("--rules", write(RULES), env={"RATEWELL_ADMIN_TOKEN": "sesame"})


@pytest.fixture
def client(caller, server):
    return caller(url=url_of(server.port), token="sesame")


def ids_in(overrides):
    return [each["id"] for each in overrides]


def test_each_kind_is_set_takes_effect_is_listed_and_is_lifted(client):
    rate = client("override", {**ACME, "limit": "monthly", "rate": "50/month", "note": '<é"\\'})
    assert (rate["action"], rate["limit"], rate["note"]) == ("rate", "monthly", '<é"\\')
    assert rate["ends"] is rate["ends_in_ms"] is rate["burst"] is None
    assert client("check", ACME)["limits"][0]["remaining"] == 49

    exemption = client("exempt", ACME)
    assert ("monthly", "", "exempt") in [(each["name"], each["missing"], each.get("reason"))
                                         for each in client("check", ACME)["skipped"]]

    block = client("block", {**ACME, "for_": "1h"})
    created, ends = (datetime.fromisoformat(block[field]) for field in ("created", "ends"))
    assert abs(datetime.now(timezone.utc) - created) < timedelta(seconds=PATIENCE)
    assert (ends - created).total_seconds() == pytest.approx(3600, abs=1)
    denial = client("check", ACME)
    assert (denial["allowed"], denial["reason"]) == (False, "blocked")
    assert 3_500_000 < denial["retry_after_ms"] <= block["ends_in_ms"] <= 3_600_000

    assert ids_in(client("overrides", {})) == ids_in([block, exemption, rate])
    for each in block, exemption, rate:
        assert client("lift", {"id": each["id"]})["action"] == each["action"]
        assert client("lift", {"id": each["id"]}) is None
    assert client("check", ACME)["limits"][0]["remaining"] == 1
    assert client.errors.read_text() == ""


def test_a_key_a_count_and_a_burst_may_be_numbers(client):
    client("override", {"attributes": {"vendor": 7}, "limit": "vendor", "rate": 2, "burst": 5})
    assert client("check", {"attributes": {"vendor": 7}})["limits"][0]["remaining"] == 4
    client("block", {"key": 7})
    assert [client("check", {"key": key, "rate": "5/s"})["allowed"] for key in (7, 8)] == [
        False, True]


def test_the_list_follows_its_pages_through_a_proxy(caller, serve, launch):
    server = serve(env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    made = [server.post("/v1/overrides", {"action": "block", "attributes": {"user": str(number)}},
                        {"Authorization": "Bearer sesame"}).json for number in range(2001)]
    client = caller(url=f"{url_of(launch(Rechunker, server.port).port)}/limits", token="sesame")
    assert sorted(ids_in(client("overrides", {}))) == sorted(ids_in(made))


def test_a_slip_never_widens_an_override(client):
    for slip in [{"attributes": {"customer": None}}, {"attributes": {"customer": ""}},
                 {"key": None}, {"customer": "acme"}, {**ACME, "ttl": "1h"}, {"rate": "5/month"}]:
        assert client("block", {"limit": "monthly", **slip})["error"] == "TypeError"
    for slip in [{}, {**ACME, "for_": "1 huor"}, {**ACME, "for_": 3}]:
        assert "answered 400" in client("block", slip)["message"]
    assert client("overrides", {}) == []


def test_an_id_stays_one_part_of_the_path(client):
    kept = client("block", ACME)["id"]
    for stranger in f"{kept}?a", f"{kept}#", f"{kept} \r\n", "é%":
        assert client("lift", {"id": stranger}) is None
    for stranger in "", "..", f"a/../{kept}", None:
        assert client("lift", {"id": stranger})["error"] == "TypeError"
    assert ids_in(client("overrides", {})) == [kept]


def test_a_call_that_fails_never_looks_done(caller, server):
    for url, token, error, cause in [
            (url_of(free_port()), "sesame", "RatewellUnavailableError", "unreachable"),
            (url_of(server.port), "wrong", "RatewellError", "RATEWELL_ADMIN_TOKEN"),
            (url_of(server.port) + "/elsewhere", "sesame", "RatewellError", "no route")]:
        client = caller(url=url, token=token, on_unavailable="allow")
        for change in CHANGES:
            result = client(*change)
            assert result["error"] == error and cause in result["message"]


def test_a_change_that_redis_cannot_store_fails_with_the_cause(caller, serve, redis):
    client = caller(url=url_of(serve("--store", redis.url).port), on_unavailable="allow")
    redis.kill()
    result = client("block", ACME)
    assert result["error"] == "RatewellError" and "answered 503" in result["message"]
    assert "redis" in result["message"].lower()


def test_a_change_passes_a_stopped_server_and_a_lost_reply(caller, serve, launch, redis):
    first, second = (serve("--store", redis.url) for _ in range(2))
    relay = launch(Relay, first.port)
    relay.loses_next_reply, relay.reply_mark = True, b'"ends_in_ms"'
    client = caller(url=list(map(url_of, [free_port(), relay.listener.getsockname()[1],
                                          second.port])))
    block = client("block", ACME)
    assert not relay.loses_next_reply and ids_in(client("overrides", {})) == [block["id"]]
    second.close()
    assert client("lift", {"id": block["id"]})["id"] == block["id"]


def test_a_helper_takes_overrides_with_no_token(caller, write, short_path):
    setter, checker = (caller(embedded={"rules": str(write(RULES)), "name": "shop"}, env={
        "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(short_path),
        "STATE_DIRECTORY": str(short_path / "state")}) for _ in range(2))
    block = setter("block", ACME)
    assert checker("check", ACME)["reason"] == "blocked"
    assert ids_in(checker("overrides", {})) == [checker("lift", {"id": block["id"]})["id"]]
    assert setter("check", ACME)["allowed"]
    for helper in running_under(short_path):
        kill(helper)


def test_workers_wait_out_a_block_that_one_sets_for_a_vendors_429(caller, serve, redis, write):
    servers = [serve("--rules", write(RULES), "--store", redis.url) for _ in range(2)]
    first, *others = (caller(url=url_of(each.port)) for each in [servers[0], *servers])
    request = {"attributes": {"vendor": "maps"}}
    assert all(worker("check", request)["allowed"] for worker in others)

    started = time.monotonic()
    first("block", {"limit": "vendor", "for_": "3s"})
    # It takes a moment to reach the other server.
    eventually(lambda: not others[1]("peek", request)["allowed"] or time.monotonic() > started + 3)
    for worker in others:
        worker.start("acquire", {**request, "timeout": PATIENCE})
    for worker in reversed(others):
        assert worker.result()["allowed"] and time.monotonic() - started >= 2.99
    # They slept, and did not poll.
    assert all(each.metrics()["ratewell_blocked_total"] < 5 for each in servers)


def test_nothing_waits_for_a_block_that_outlasts_its_patience(client):
    for duration in {"for_": "1h"}, {}:
        client("block", {"attributes": {"team": "red"}, **duration})
        request = {"attributes": {"team": "red"}, "timeout": 600}
        denial = client("acquire", request)
        assert (denial["reason"], denial["limits"]) == ("blocked", [])
        assert (denial["retry_after_ms"] is None) == (not duration)
        assert client("reservation", request) == {"error": "RatewellDeniedError",
                                                  "message": "denied by a block"}


def test_a_scope_waits_out_a_block(client):
    started = time.monotonic()
    client("block", {**ANN, "for_": "500ms"})
    assert client("reservation", {**ANN, "timeout": PATIENCE})["allowed"]
    assert time.monotonic() - started >= 0.49
    assert client("leave", {}) == {"is_lost": False}


@pytest.mark.parametrize("action", ["block", "exempt"])
def test_a_scope_frees_its_slot_under_an_override_that_came_later(caller, server, client, action):
    worker = caller(url=url_of(server.port))
    assert worker("reservation", ANN)["limits"][0]["used"] == 1
    override = client(action, ANN)
    assert worker("leave", {}) == {"is_lost": False}
    client("lift", {"id": override["id"]})
    assert client("peek", ANN)["limits"][0]["used"] == 0
    assert worker("peek", ANN)["allowed"] and worker.errors.read_text() == ""


@pytest.mark.parametrize("is_lifted_meanwhile", [False, True])
def test_an_exempt_scope_raises_no_warning(caller, server, client, is_lifted_meanwhile):
    worker, exemption = caller(url=url_of(server.port)), client("exempt", ANN)
    assert worker("reservation", ANN)["limits"] == []
    if is_lifted_meanwhile:
        client("lift", {"id": exemption["id"]})
    assert worker("leave", {}) == {"is_lost": False}
    assert worker("peek", ANN)["allowed"] and worker.errors.read_text() == ""
