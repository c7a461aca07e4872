"""What the dashboard reads. interop_pages.py has the page itself."""

import re

import pytest
from harness import ROOT, Client, eventually, raw_post

RULES = """limits:
  - {name: address, per: ip, rate: 1/hour, unless: {api_key: sk-staff, ip: 10.0.0.0/8}}
  - {name: key, per: api_key, rate: 1/hour}"""
SECRET = "sk-live-0123456789abcdef"
PRIVATE = [("GET", "/dashboard/live"), ("GET", "/dashboard/rules"),
           *(("POST", f"/dashboard/{name}") for name in ["peek", "reset", "reveal", "override"])]


def rows(server, kind="denied", headers=None):
    limits = server.get("/dashboard/live", headers).json["limits"]
    return [row for _, limit in sorted(limits.items()) for row in limit[kind]]


def act(server, route, row, **more):
    return server.post(f"/dashboard/{route}", {"handle": row["handle"], **more})


def state_of(server, row):
    return server.post("/dashboard/peek", {"handles": [row["handle"]]}).json["states"][0]


def test_denials_on_all_threads_add_up_with_values_masked(serve, write, store):
    server = serve("--rules", write(RULES), "--threads", 3, "--store", store)
    for query, count in [("ip=2001:db8::7", 4), (f"api_key={SECRET}", 7), ("api_key=1234", 2)]:
        for _ in range(count):
            Client(server.port).post(f"/v1/check?{query}")
    assert [(re.sub("#[0-9a-f]{8}$", "#", each["subject"]), each["count"])
            for each in rows(server)] == [
        ("ip=2001:db8::", 3), ("api_key=s***def #", 6), ("api_key=*** #", 1)]
    assert server.get("/dashboard/rules").json[0]["unless"] == "api_key=*** ip=10.0.0.0/8"
    assert SECRET.encode() not in server.get("/dashboard/live").body

    masked = rows(server)[1]
    assert state_of(server, masked)["remaining"] == 0
    assert act(server, "reveal", masked).json["attributes"] == {"api_key": SECRET}
    assert act(server, "reset", masked).remaining == 1
    assert server.post(f"/v1/check?api_key={SECRET}").status == 200
    assert f"127.0.0.1 reset {masked['subject']} under key" in server.log
    assert server.post("/dashboard/reset", {"handle": 1}).status == 400


def test_a_row_can_be_blocked_exempted_and_given_a_rate(serve, write):
    server = serve("--rules", write(RULES))
    check = f"/v1/check?api_key={SECRET}"
    server.post(check)
    [row] = rows(server, "using")
    act(server, "override", row, action="rate", rate="10/hour")
    assert (server.post(check).remaining, state_of(server, row)["limit"]) == (8, 10)
    act(server, "override", row, action="exempt", everywhere=True)
    assert server.post(check).json["limits"] == []
    made = act(server, "override", row, action="block", **{"for": "1h"}).json
    assert (made["limit"], server.post(check).json["reason"]) == ("key", "blocked")
    state = state_of(server, row)
    assert (state["reason"], len(state["overrides"])) == ("blocked", 3)


def test_a_row_shows_a_block_on_one_of_its_attributes(serve, write):
    server = serve("--rules", write("limits: [{name: a, per: [user, tenant], rate: 9/hour}]"))
    server.post("/v1/check?user=alice&tenant=acme")
    server.post("/v1/overrides", {"action": "block", "attributes": {"user": "alice"}})
    assert state_of(server, rows(server, "using")[0])["reason"] == "blocked"


@pytest.mark.parametrize("limit", [
    "rate: 9/hour, count_from: n", "rate: 9/hour, burst: 2, count_from: n",
    "rate: 9/month, timezone: Europe/Paris, count_from: n, anchor_from: day",
    "rate: 9/day, overrides: [{match: {n: 2}, rate: 2/day}]", "concurrent: 9, count_from: n"])
def test_a_row_finds_a_state_under_numbers_of_its_own(serve, write, limit):
    server = serve("--rules", write(f"limits: [{{name: a, per: user, {limit}}}]"))
    query = "user=a&n=2&day=2027-01-31"
    assert [server.post(f"/v1/reserve?{query}").status for _ in range(3)] == [200, 200, 429]
    [row] = rows(server)
    assert [state_of(server, row)[name] for name in ["used", "limit"]] == [2, 2]
    assert rows(server, "using")[0]["count"] == 2
    act(server, "reset", row)
    assert server.post(f"/v1/peek?{query}").remaining == 2


def test_lockouts_shadow_denials_and_missing_attributes_are_told_apart(serve, write):
    server = serve("--rules", write("""limits:
      - {name: login, per: user, rate: 1/hour, lockout: 1h, on_missing: deny}
      - {name: trial, per: user, rate: 0/hour, shadow: true}"""))
    for query in ["user=a"] * 3 + ["ip=192.0.2.1"]:
        server.post(f"/v1/check?{query}")
    limits = server.get("/dashboard/live").json["limits"]
    assert {name: sum(counts) for name, counts in limits["login"]["history"].items()} == {
        "allowed": 1, "denied": 3, "missing": 1, "lockouts": 1}
    assert [(row["shadow"], row["count"]) for row in rows(server)] == [(False, 2), (True, 3)]
    [locked] = rows(server, "locked")
    assert state_of(server, locked)["reason"] == "lockout"
    act(server, "reset", locked)
    assert server.post("/v1/check?user=a").status == 200


def test_subjects_never_look_alike_and_the_rules_say_what_is_shown(serve, write):
    server = serve("--rules", write("""
        show: [User]
        limits:
          - {name: a, per: user, rate: 0/s, unless: {user: root}}
          - {name: b, per: account, rate: 0/s}"""))
    long = "x" * 200
    for query in ["user=Jos%C3%A9", "account=alice", "account=aaron", f"user={long}1",
                  f"user={long}2"]:
        server.post(f"/v1/check?{query}")
    labels = {each["subject"] for each in rows(server)}
    assert len(labels) == 5 and "user=José" in labels
    assert sum(label.startswith("account=a*** #") for label in labels) == 2
    assert server.get("/dashboard/rules").json[0]["unless"] == "user=root"


def test_envoys_subjects_are_shown_by_their_entries(serve):
    server = serve("--envoy-config", ROOT / "examples/envoy")
    server.post("/json", {"domain": "edge", "hitsAddend": 9, "descriptors": [
        {"entries": [{"key": "remote_address", "value": "203.0.113.7"}]}]})
    [row] = rows(server)
    assert row["subject"] == "remote_address=203.0.113.7" and state_of(server, row)["used"] == 0
    server.post("/v1/overrides", {"action": "block", "attributes": {"ip": "203.0.113.0/24"}})
    assert state_of(server, row)["reason"] == "blocked"
    assert "edge.remote_address" in [each["name"] for each in server.get("/dashboard/rules").json]


def test_a_heavy_subject_stands_out_of_a_crowd(serve):
    server = serve("--rate", "0/s", "--threads", 1)
    with server.connect() as connection:
        for start in range(0, 4000, 50):
            crowd = "".join(raw_post(f"/v1/check?key={start + n}") for n in range(50))
            connection.send(crowd + raw_post("/v1/check?ip=203.0.113.7") * 2)
            connection.skip_replies(52)
    assert (rows(server)[0]["subject"], rows(server)[0]["count"]) == (
        "ip=203.0.113.7", 160)


def test_a_heavy_user_is_found_by_sampling(serve):
    server = serve("--rate", "1000000/hour", "--threads", 1)
    with server.connect() as connection:
        for start in range(0, 20_000, 50):
            crowd = "".join(raw_post(f"/v1/check?key={start + n}") for n in range(50))
            connection.send(crowd + raw_post("/v1/check?ip=203.0.113.7&cost=3") * 10)
            connection.skip_replies(60)
    heaviest = rows(server, "using")[0]
    assert heaviest["subject"] == "ip=203.0.113.7"
    # Over ten standard deviations.
    assert heaviest["count"] == pytest.approx(12_000, rel=0.3)


@pytest.mark.parametrize("flags, env, headers, status", [
    ([], {"RATEWELL_ADMIN_TOKEN": "sesame"}, {}, 401),
    (["--http", "0.0.0.0:0"], {}, {}, 403),
    ([], {}, {"Host": "rebound.example"}, 403),
    ([], {}, {"Origin": "https://example.com"}, 403),
    (["--dashboard", "off"], {}, {}, 404),
])
def test_its_data_needs_the_access_that_a_reset_does(serve, flags, env, headers, status):
    server = serve("--rate", "1/s", *flags, env=env)
    assert {server.request(*route, None, headers).status for route in PRIVATE} == {status}
    assert server.get("/", headers).status == (404 if status == 404 else 200)


def test_a_row_outlives_a_reload_and_its_errors_show_no_key(serve, write):
    server = serve("--rules", write(RULES), env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    admin = {"Authorization": "Bearer sesame"}
    assert server.post("/v1/check?ip=192.0.2.1&cost=2").status == 429
    [row] = rows(server, headers=admin)
    write(RULES.replace("1/hour", "3/day"))
    eventually(lambda: server.post("/v1/peek?ip=192.0.2.1").remaining == 3)
    server.post("/v1/check?ip=192.0.2.1")
    assert rows(server, headers=admin) == [row]
    server.post("/dashboard/reset", {"handle": row["handle"]}, admin)
    assert server.post("/v1/peek?ip=192.0.2.1").remaining == 3

    write(RULES.replace("api_key: sk-staff", "api_key:sk-staff"))
    eventually(lambda: "write a space after the colon" in server.log)
    assert "sk-staff" not in server.log
    assert ["colon" in server.get("/healthz", headers).json["rules"]["error"]
            for headers in [admin, {}]] == [True, False]
