"""`/v1/batch`, on which our clients stand."""

import json

import pytest

RULES = """limits:
  - {name: address, per: ip, rate: 6/hour}
  - {name: user, per: user, rate: 9/hour}"""
ADDRESS = {"attributes": {"ip": "192.0.2.1"}}
BOTH = {"attributes": {"ip": "192.0.2.1", "user": "ann"}}


def batch(server, *calls, headers=None):
    lines = (call if isinstance(call, str) else json.dumps(call) for call in calls)
    return server.post("/v1/batch", "\r\n".join(lines), headers).json


def remaining(result):
    return {limit["name"]: limit["remaining"] for limit in result["limits"]}


def test_each_call_stands_alone_and_in_order(serve, store):
    server = serve("--rate", "2/hour", "--store", store, env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    key = {"key": "a"}
    first, broken, peeked, second, denied, reset, unknown = batch(
        server, key, "{", "", {**key, "call": "peek"}, key, key, {**key, "call": "reset"},
        {"call": "chek"})
    assert [each["limits"][0]["remaining"] for each in (first, peeked, second)] == [1, 1, 0]
    assert [each["status"] for each in (broken, reset, unknown)] == [400, 401, 400]
    assert "'check'" in unknown["detail"]
    alone = server.post("/v1/check", key)
    assert denied["headers"]["ratelimit-policy"] == alone.headers["RateLimit-Policy"]
    assert denied["headers"].keys() == {"ratelimit", "ratelimit-policy", "retry-after"}
    assert (denied["allowed"], denied["receipt"]) == (False, "")
    [reset] = batch(server, {**key, "call": "reset"}, headers={"Authorization": "Bearer sesame"})
    assert remaining(reset) == {"default": 2}


def test_a_batch_that_is_too_long_runs_nothing(serve):
    server = serve("--rate", "200/hour")
    assert batch(server) == []
    assert batch(server, *[{}] * 129)["status"] == 413
    assert remaining(batch(server, *[{}] * 128)[-1]) == {"default": 72}


def test_receipts_keep_a_request_from_being_charged_twice(serve, write, store):
    server = serve("--rules", write(RULES), "--store", store)
    [first] = batch(server, ADDRESS)
    [second] = batch(server, {**BOTH, "after": first["receipt"]})
    assert remaining(second) == {"user": 8}
    [dearer] = batch(server, {**BOTH, "cost": 3, "after": first["receipt"] + second["receipt"]})
    assert remaining(dearer) == {"address": 3, "user": 6}
    assert batch(server, {**BOTH, "after": "nonsense"})[0]["status"] == 400


def test_a_lower_quota_on_the_same_state_still_denies(serve):
    server = serve()

    def passes():
        [first] = batch(server, {"key": "a", "rate": "9/hour"})
        [second] = batch(server, {"key": "a", "rate": "2/hour", "after": first["receipt"]})
        return second["allowed"]

    assert [passes() for _ in range(3)] == [True, True, False]


def test_callers_names_make_no_series_and_a_query_keeps_its_attribute(serve):
    server = serve("--rate", "1/hour")
    [named] = batch(server, {"key": "a", "rate": "2/hour", "name": "mine"})
    assert remaining(named) == {"mine": 1}
    assert not [series for series in server.metrics() if "mine" in series]
    assert [server.post(f"/v1/check?name={name}").status for name in "aab"] == [200, 429, 200]


@pytest.mark.parametrize("cause", ["idle", "stopping"])
def test_a_closing_connection_says_that_nothing_more_was_run(serve, cause):
    server = serve("--rate", "1/hour", "--idle-timeout", "1s" if cause == "idle" else "1h")
    with server.connect() as connection:
        connection.send("POST /v1/batch HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.reply().json == []
        if cause == "stopping":
            server.process.terminate()
        assert connection.reply().status == 408
        assert connection.is_closed()
