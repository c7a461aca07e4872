"""What the dashboard reads. interop_pages.py has the page itself."""

import re

import pytest
from harness import ROOT, Client, eventually, raw_post

RULES = """limits:
  - {name: address, per: ip, rate: 1/hour, unless: {api_key: sk-staff, ip: 10.0.0.0/8}}
  - {name: key, per: api_key, rate: 1/hour}"""
SECRET = "sk-live-0123456789abcdef"
PRIVATE = [("GET", "/dashboard/live"), ("GET", "/dashboard/rules"), ("POST", "/dashboard/peek?1"),
           ("POST", "/dashboard/reset?1")]


def denied_most(server):
    return server.get("/dashboard/live").json["denied_most"]


def test_denials_on_all_threads_add_up_with_values_masked(serve, write, store):
    server = serve("--rules", write(RULES), "--threads", 3, "--store", store)
    for query, count in [("ip=2001:db8::7", 4), (f"api_key={SECRET}", 7), ("api_key=1234", 2)]:
        for _ in range(count):
            Client(server.port).post(f"/v1/check?{query}")
    assert [(each["limit"], re.sub("#[0-9a-f]{8}$", "#", each["subject"]), each["denied"])
            for each in denied_most(server)] == [
        ("key", "api_key=s***def #", 6), ("address", "ip=2001:db8::", 3),
        ("key", "api_key=*** #", 1)]
    assert server.get("/dashboard/rules").json[0]["unless"] == "api_key=*** ip=10.0.0.0/8"

    masked = denied_most(server)[0]["id"]
    assert server.post(f"/dashboard/peek?{masked}").remaining == 0
    assert server.post(f"/dashboard/reset?{masked}").remaining == 1
    assert server.post(f"/v1/check?api_key={SECRET}").status == 200
    assert server.post("/dashboard/reset?0").status == 404


def test_subjects_never_look_alike_and_the_rules_say_what_is_shown(serve, write):
    server = serve("--rules", write("""
        show: [User]
        limits:
          - {name: a, per: user, rate: 0/s, unless: {user: root}}
          - {name: b, per: account, rate: 0/s}"""))
    long = "x" * 200
    for query in ["user=alice", "account=alice", "account=aaron", f"user={long}1", f"user={long}2"]:
        server.post(f"/v1/check?{query}")
    labels = {each["subject"] for each in denied_most(server)}
    assert len(labels) == 5 and "user=alice" in labels
    assert sum(label.startswith("account=a*** #") for label in labels) == 2
    assert server.get("/dashboard/rules").json[0]["unless"] == "user=root"


def test_envoys_subjects_are_shown_by_their_entries(serve):
    server = serve("--envoy-config", ROOT / "examples/envoy")
    server.post("/json", {"domain": "edge", "hitsAddend": 9, "descriptors": [
        {"entries": [{"key": "remote_address", "value": "203.0.113.7"}]}]})
    assert denied_most(server)[0]["subject"] == "remote_address=203.0.113.7"
    assert "edge.remote_address" in [each["name"] for each in server.get("/dashboard/rules").json]


def test_a_heavy_subject_stands_out_of_a_crowd(serve):
    server = serve("--rate", "0/s", "--threads", 1)
    with server.connect() as connection:
        for start in range(0, 4000, 50):
            crowd = "".join(raw_post(f"/v1/check?key={start + n}") for n in range(50))
            connection.send(crowd + raw_post("/v1/check?ip=203.0.113.7") * 2)
            connection.skip_replies(52)
    assert (denied_most(server)[0]["subject"], denied_most(server)[0]["denied"]) == (
        "ip=203.0.113.7", 160)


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


def test_a_reload_ends_the_list_and_its_errors_show_no_key(serve, write):
    server = serve("--rules", write(RULES), env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    admin = {"Authorization": "Bearer sesame"}
    assert server.post("/v1/check?ip=192.0.2.1&cost=2").status == 429
    write(RULES.replace("hour", "day"))
    eventually(lambda: server.get("/dashboard/live", admin).json["denied_most"] == [])
    write(RULES.replace("api_key: sk-staff", "api_key:sk-staff"))
    eventually(lambda: "write a space after the colon" in server.log)
    assert "sk-staff" not in server.log
    assert ["colon" in server.get("/healthz", headers).json["rules"]["error"]
            for headers in [admin, {}]] == [True, False]
