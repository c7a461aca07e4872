import json
import subprocess

import pytest
from harness import BUILD, ROOT, environment, free_port, ratewell

RECIPES = ROOT / "examples/recipes"


@pytest.mark.parametrize("file", sorted(RECIPES.glob("*.yaml")), ids=lambda file: file.name)
def test_the_manual_shows_the_file_as_it_is(file):
    assert f"```yaml\n{file.read_text()}```" in (ROOT / "docs/recipes.md").read_text()


def test_login(serve):
    server = serve("--rules", RECIPES / "login.yaml")

    def attempt(ip, account, is_right=False):
        attributes = {"method": "POST", "path": "/login", "ip": ip, "account": account}
        reply = server.post("/v1/reserve", {"attributes": attributes})
        if reply.status == 200:
            server.post("/v1/settle", {"attributes": attributes, "cost": 0 if is_right else None,
                                       "reservation": reply.json["reservation"]})
        return reply.status

    spellings = ["alice", "Alice", " ALICE ", "alice", "aLice", "Alice"]
    assert [attempt("192.0.2.1", "alice", is_right=True) for _ in range(30)] == [200] * 30
    assert [attempt(f"192.0.2.{n}", name) for n, name in enumerate(spellings)] == [200] * 5 + [429]
    for number in range(20):
        assert attempt("203.0.113.7", "own", is_right=True) == 200
        assert attempt("203.0.113.7", f"user{number}") == 200
    assert attempt("203.0.113.7", "one-more") == 429

    assert [attempt("198.51.100.1", "bob") for _ in range(4)] == [200] * 3 + [429]
    guess = server.post("/v1/peek?method=POST&path=/login&ip=198.51.100.1&account=bob").json
    assert guess["limits"][2]["reason"] == "lockout" and guess["retry_after_ms"] > 600_000
    assert attempt("198.51.100.2", "bob") == 200


def test_plans(store):
    steps = [("2027-03-31T23:59:59-04:00", "ann", "free", 1000, (True, 0)),
             ("2027-03-31T23:59:59-04:00", "ann", "free", 1, (False, 0)),
             ("2027-03-31T23:59:59-04:00", "ann", "paid", 1, (True, 98_999)),
             ("2027-03-31T23:59:59-04:00", "acme", "paid", 1, (True, 4_999_999)),
             ("2027-04-01T00:00:00-04:00", "ann", "free", 1, (True, 999)),
             ("2027-04-01T00:00:00-04:00", "", "paid", 1, (False, 0))]
    lines = "\n".join(json.dumps({"time": time, "attributes": {"customer": who, "plan": plan},
                                  "cost": cost}) for time, who, plan, cost, _ in steps)
    result = ratewell("replay", "--rules", RECIPES / "plans.yaml", "--store", store,
                      "--decisions", "-", stdin=lines)
    decisions = map(json.loads, result.stdout.splitlines())
    assert [(each["allowed"], each["limits"][0]["remaining"]) for each in decisions] == [
        step[-1] for step in steps]


def test_contracts_renew_on_their_own_day_and_cross_80_percent_once(store):
    steps = [("2028-02-28T23:59:58-05:00", "check", 1000, 700, (True, 700)),
             ("2028-02-28T23:59:58-05:00", "check", 1000, 100, (True, 800)),
             ("2028-02-28T23:59:59-05:00", "peek", 500, 1, (False, 800)),
             ("2028-02-29T00:00:00-05:00", "check", 1000, 1, (True, 1)),
             ("2028-03-30T23:59:59-04:00", "check", 1000, 1, (True, 2)),
             ("2028-03-31T00:00:00-04:00", "peek", 1000, 1, (True, 0))]
    lines = "\n".join(json.dumps({"time": time, "op": op, "cost": cost, "attributes": {
        "customer": "ann", "plan": "paid", "quota": quota, "billed_on": "2027-01-31"}})
        for time, op, quota, cost, _ in steps)
    result = ratewell("replay", "--rules", RECIPES / "plans.yaml", "--store", store,
                      "--decisions", "-", stdin=lines)
    limits = [json.loads(line)["limits"][0] for line in result.stdout.splitlines()]
    assert [(each["allowed"], each["used"]) for each in limits] == [step[-1] for step in steps]
    assert [number for number, (each, step) in enumerate(zip(limits, steps)) if each["allowed"]
            and each["used"] - step[3] < 0.8 * each["limit"] <= each["used"]] == [1]


def test_the_dashboard_asks_for_a_customers_own_numbers(serve):
    rules = serve("--rules", RECIPES / "plans.yaml").get("/dashboard/rules").body.decode()
    assert '"asks":["billed_on","customer","plan","quota"]' in rules


def test_model_gateway(serve):
    server = serve("--rules", RECIPES / "model-gateway.yaml")

    def call(name, number, tokens):
        reply = server.post(f"/v1/{name}?tenant=acme&tokens={tokens}&reservation=call-{number}")
        return reply.status, [limit["used"] for limit in reply.json["limits"]]

    assert [call("reserve", number, 5200) for number in range(11)][-2:] == [
        (200, [10, 52_000, 10]), (429, [10, 52_000, 10])]
    assert call("settle", 1, 1460) == (200, [10, 48_260, 9])
    assert call("reserve", 10, 60_000) == (429, [10, 48_260, 9])
    assert "'tokens'" in server.post("/v1/reserve?tenant=acme").json["detail"]


def test_exports(serve, redis):
    flags = ["--rules", RECIPES / "exports.yaml", "--store", redis.url]
    server = serve(*flags)
    for held, status in [("a", 0), ("b", 1)]:
        assert server.post("/v1/check", {"attributes": {"path": "/exports/1", "tenant": "acme"},
                                         "reservation": held}).json["reservation"] == held
        job = ratewell("run", *flags, "--limit", "exports", "tenant=acme", "--", "true")
        assert job.returncode == status


def test_vendor_workers(redis):
    def worker(store):
        return subprocess.Popen([BUILD / "examples/example_vendor_worker", RECIPES / "vendor.yaml",
                                 store, "5"], stdout=subprocess.PIPE, text=True, env=environment())

    seconds, micros = redis.client.time()
    workers = [worker(redis.url) for _ in range(3)]
    calls = sorted(int(line.split()[-1]) for each in workers
                   for line in each.communicate()[0].splitlines())
    assert len(calls) == 15
    started = seconds * 1000 + micros // 1000
    assert all(call >= started + 100 * turn for turn, call in enumerate(calls))
    assert worker(f"redis://127.0.0.1:{free_port()}").communicate()[0] == "putting the job back\n"
