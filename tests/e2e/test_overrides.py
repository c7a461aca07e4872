"""Overrides at run time: on one server, and across a fleet."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, Client, Redis, eventually, free_port, ratewell
from topologies import Cluster

RULES = """limits:
  - {name: address, per: ip, rate: 100/hour}
  - {name: monthly, per: customer, rate: 1/month}"""
SECRET = "sk-live-0123456789abcdef"
HEAD = "ratewell:1:@overrides:head:{overrides}"


@pytest.fixture
def start(serve, write):
    rules = write(RULES)
    return lambda *flags, **options: serve("--rules", rules, *flags, **options)


def command(server, *words, **options):
    return ratewell(*words, "--url", f"http://127.0.0.1:{server.port}", **options)


def block(server, **attributes):
    reply = Client(server.port).post("/v1/overrides", {"action": "block", "attributes": attributes})
    assert reply.status == 200, reply.body
    return reply.json["id"]


def is_blocked(server, query):
    return server.post(f"/v1/check?{query}").json.get("reason") == "blocked"


def listed(server):
    return json.loads(command(server, "overrides", "--json").stdout)


def test_the_commands_set_list_and_lift(start, store):
    server = start("--store", store)
    made = command(server, "block", "ip=203.0.113.0/24", "--for", "1h", "--note", "scraping")
    assert made.stdout[16:] == "  block ip=203.0.113.0/24, 1h left  # scraping\n"
    denial = server.post("/v1/check?ip=203.0.113.9")
    assert (denial.status, denial.json["limits"][0]["reason"]) == (429, "blocked")
    assert 3500 < int(denial.headers["Retry-After"]) <= 3600

    command(server, "exempt", "customer=acme")
    command(server, "override", "--limit", "monthly", "customer=b", "--rate", "5000/month")
    assert server.post("/v1/check?customer=acme").json["skipped"][-1]["reason"] == "exempt"
    assert server.post("/v1/check?customer=b").remaining == 4999
    assert [line.split()[1] for line in command(server, "overrides").stdout.splitlines()] == [
        "rate", "exempt", "block"]
    metrics = server.metrics()
    assert metrics[
        'ratewell_decisions_total{limit="monthly",outcome="exempt",degraded="false"}'] == 1
    assert metrics['ratewell_overrides{action="rate"}'] == metrics["ratewell_blocked_total"] == 1

    assert command(server, "lift", made.stdout[:16]).returncode == 0
    assert not is_blocked(server, "ip=203.0.113.9")
    assert "no override with the id" in command(server, "lift", made.stdout[:16]).stderr
    assert "127.0.0.1 set override" in server.log and "127.0.0.1 lifted override" in server.log


@pytest.mark.parametrize("words, message", [
    (["block"], "needs attributes"),
    (["block", "--limit", "address", "ip="], "has no value"),
    (["block", "--limit", "", "ip=192.0.2.1"], "--limit has no value"),
    (["block", "ip=192.0.2.1", "ip=192.0.2.2"], "given twice"),
    (["block", "ip=192.0.2.1", "--for", "60"], "with a unit"),
    (["override", "--limit", "monthly", "--rate", "5/day"], "keeps its limit's period"),
    (["lift", "../reset"], "is no override's id"),
])
def test_a_mistaken_command_changes_nothing(start, words, message):
    server = start()
    result = command(server, *words)
    assert result.returncode == 2 and message in result.stderr
    assert listed(server) == []


def test_the_commands_reach_a_socket_tls_and_the_second_url(start, short_path, pki):
    server = start("--http", f"127.0.0.1:0,unix:{short_path}/s", "--tls-cert", pki / "server.pem",
                   "--tls-key", pki / "server.key", env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    token, secure = {"RATEWELL_ADMIN_TOKEN": "sesame"}, f"https://localhost:{server.port}"
    assert ratewell("overrides", "--url", f"http://127.0.0.1:{free_port()},{secure}", "--url-ca",
                    pki / "ca.pem", env=token).stdout == "No overrides.\n"
    assert "certificate verify failed" in ratewell("overrides", "--url", secure, env=token).stderr
    assert "RATEWELL_ADMIN_TOKEN" in ratewell(
        "overrides", env={"RATEWELL_URL": f"unix:{short_path}/s"}).stderr


def test_proxies_and_envoy_hear_of_a_block(start):
    server = start("--envoy-config", ROOT / "examples/envoy")
    block(server, ip="203.0.113.0/24")
    block(server, **{"header.user-agent": "BadBot"})

    def forwarded(address, agent):
        return server.get("/v1/auth/caddy", {"X-Forwarded-For": address, "User-Agent": agent,
                                             "X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/"})

    assert forwarded("203.0.113.9", "a").json["reason"] == "blocked"
    assert [forwarded("192.0.2.1", agent).status for agent in ["BadBot", "a"]] == [429, 200]
    assert [server.post("/json", {"domain": domain, "descriptors": [
        {"entries": [{"key": "remote_address", "value": address}]}]}).status
        for domain in ["edge", "other"] for address in ["203.0.113.9", "192.0.2.1"]
    ] == [429, 200] * 2


@pytest.mark.parametrize("flags, env, headers, status", [
    ([], {"RATEWELL_ADMIN_TOKEN": "sesame"}, {}, 401),
    ([], {}, {"Host": "rebound.example"}, 403),
    ([], {}, {"Origin": "https://example.com"}, 403),
])
def test_they_need_the_access_that_a_reset_does(start, flags, env, headers, status):
    server = start(*flags, env=env)
    body = {"action": "block", "attributes": {"ip": "192.0.2.1"}}
    assert {server.request(method, path, body, headers).status for method, path in [
        ("POST", "/v1/overrides"), ("GET", "/v1/overrides"),
        ("DELETE", "/v1/overrides/" + "0" * 16)]} == {status}
    assert not is_blocked(server, "ip=192.0.2.1")


def test_values_stay_secret_and_notes_stay_text(start, redis, tmp_path):
    server = start("--store", redis.url, "--decision-log", tmp_path / "denials")
    made = command(server, "block", f"api_key={SECRET}", "--note", "für\x1b[2J\nforged \u202e")
    assert made.stdout.endswith("# für\\x1b[2J\\x0aforged \\xe2\\x80\\xae\n")
    assert is_blocked(server, f"api_key={SECRET}")
    line = json.loads(eventually((tmp_path / "denials").read_text))
    assert (line["reason"], line["override"]) == ("blocked", made.stdout[:16])

    stored = redis.client.hvals(HEAD.replace("head", "records"))[0].decode("latin-1")
    assert "api_key=s***def" in stored
    assert SECRET[3:-3] not in stored + server.log + str(line) + str(listed(server))
    assert "\x1b" not in server.log and "\nforged" not in server.log


@pytest.mark.parametrize("topology", ["one", "cluster"])
def test_a_fleet_shares_them(start, launch, topology):
    url = (Cluster(launch) if topology == "cluster" else launch(Redis)).url
    servers = [start("--store", url, "--threads", 2) for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        ids = list(pool.map(lambda n: block(servers[n % 3], user=n), range(30)))
    eventually(lambda: all({each["id"] for each in listed(server)} == set(ids)
                           for server in servers))
    assert is_blocked(start("--store", url), "user=7")
    one_shot = ratewell("check", "--store", url, "--rate", "5/s", "user=7")
    assert (one_shot.returncode, one_shot.stdout.split()[0]) == (1, "blocked")

    servers[0].request("DELETE", f"/v1/overrides/{ids[7]}")
    assert not is_blocked(servers[0], "user=7")
    eventually(lambda: not any(is_blocked(server, "user=7") for server in servers))


def test_they_move_with_their_slot(start, launch):
    cluster = Cluster(launch)
    setter, other = start("--store", cluster.url), start("--store", cluster.url)
    block(setter, user="first")
    slot = cluster.nodes[0].call("CLUSTER", "KEYSLOT", HEAD)
    source, target = sorted(cluster.primaries,
                            key=lambda node: -node.call("CLUSTER", "COUNTKEYSINSLOT", slot))[:2]
    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(cluster.move_slot, slot, source, target, 0.02)
        while not moving.done():
            block(setter, user="meanwhile")
    block(setter, user="last")
    eventually(lambda: is_blocked(other, "user=last"))
    assert is_blocked(other, "user=first") and other.health()["warnings"] == []


def test_they_hold_through_an_outage_and_a_redis_that_lost_them(start, redis):
    first, second = start("--store", redis.url), start("--store", redis.url)
    kept, lifted = block(first, user="kept"), block(first, user="lifted")
    eventually(lambda: is_blocked(second, "user=lifted"))
    redis.kill()
    for refused in command(first, "block", "user=new"), command(first, "lift", kept):
        assert refused.returncode == 2 and "could not be changed" in refused.stderr
    assert is_blocked(first, "user=kept") and not is_blocked(first, "user=new")
    newcomer = start("--store", redis.url)
    assert "not been able to read" in command(newcomer, "overrides").stderr
    assert "no overrides are in force" in newcomer.health()["warnings"][0]

    def warns(server):
        return any("lost overrides" in warning for warning in server.health()["warnings"])

    redis.start()
    eventually(lambda: warns(first) and warns(second))
    assert command(first, "lift", lifted).returncode == 0
    eventually(lambda: not is_blocked(second, "user=lifted"))
    assert is_blocked(second, "user=kept")

    command(first, "overrides", "--import", "-", stdin=json.dumps(listed(first)))
    eventually(lambda: not warns(first) and not warns(second))
    assert is_blocked(start("--store", redis.url), "user=kept")


def test_an_older_snapshot_undoes_no_change(start, redis):
    server = start("--store", redis.url)
    lifted = block(server, user="lifted")
    command(server, "override", "--limit", "monthly", "--rate", 5)
    redis.client.save()
    # So that the server has read back what the snapshot holds, but most likely not what follows.
    time.sleep(0.3)
    command(server, "override", "--limit", "monthly", "--rate", 7)
    command(server, "lift", lifted)
    redis.kill()
    redis.start()
    eventually(lambda: server.health()["warnings"])
    assert [each.get("rate") for each in listed(server)] == ["7"]
    later = start("--store", redis.url)
    eventually(lambda: not is_blocked(later, "user=lifted"))


def test_they_are_loaded_and_changed_while_redis_is_full(start, redis):
    url = redis.url + "/3"
    first = start("--store", url)
    block(first, user="before")
    redis.call("CONFIG", "SET", "maxmemory", 1)
    later = start("--store", url)
    assert is_blocked(later, "user=before") and later.health()["status"] == "degraded"
    block(later, user="meanwhile")
    eventually(lambda: is_blocked(first, "user=meanwhile"))


def test_a_process_that_was_cut_off_for_long_learns_of_a_lift(start, redis):
    near, far = start("--store", redis.url), start("--store", redis.url)
    lifted = block(near, user="lifted")
    block(near, user="kept")
    eventually(lambda: is_blocked(far, "user=kept"))
    far.freeze()
    near.request("DELETE", f"/v1/overrides/{lifted}")
    # As if the lift were old, so that the next change drops it.
    redis.client.zadd(HEAD.replace("head", "ends"), {lifted: 1})
    block(near, user="new")
    assert not redis.client.hexists(HEAD.replace("head", "records"), lifted)
    far.thaw()
    eventually(lambda: not is_blocked(far, "user=lifted"))
    assert is_blocked(far, "user=kept") and is_blocked(far, "user=new")
    assert far.health()["warnings"] == []


def test_their_keys_expire_unless_one_has_no_end(start, redis):
    def lifetimes():
        return {redis.client.ttl(key) // 3600 for key in redis.client.keys("*@overrides*")}

    server = start("--store", redis.url)
    command(server, "block", "user=a", "--for", "90m")
    assert lifetimes() == {25}
    endless = block(server, user="b")
    assert lifetimes() == {-1}
    command(server, "lift", endless)
    assert lifetimes() == {25}


def test_the_released_acl_refuses_a_change_until_it_has_every_command(start, redis):
    redis.call(*"""ACL SETUSER old on >pw ~ratewell:* +eval +evalsha +time +mget +exists +set
        +setrange +del +expire +zadd +zcard +zrange +zremrangebyrank""".split())
    server = start("--store", redis.url.replace("//", "//old:pw@"))
    assert server.post("/v1/check?ip=192.0.2.1").json["degraded"] is False
    assert server.get("/dashboard/live").json["is_partial"] is False
    further = re.search(r"\| `(.*)` \| .*[Oo]verrides", (ROOT / "docs/redis.md").read_text())[1]
    for missing in further.split():
        redis.call("ACL", "SETUSER", "old", *further.split(), missing.replace("+", "-"))
        assert "Redis answered" in command(server, "block", "user=a").stderr, missing
        assert redis.client.keys("*@overrides*") == []
    redis.call("ACL", "SETUSER", "old", *further.split())
    assert command(server, "lift", block(server, user="a")).returncode == 0


def test_the_memory_store_keeps_them_on_disk(start):
    server = start("--http", f"127.0.0.1:{free_port()}")
    ids = [block(server, api_key=SECRET), block(server, ip="192.0.2.0/24"), block(server, user="c")]
    set_at = time.monotonic()
    eventually(lambda: time.monotonic() - set_at
               > server.metrics()["ratewell_state_unsaved_seconds"])
    server.kill()
    server.start()
    command(server, "lift", ids.pop())
    server.close()
    server.start()
    assert [each["id"] for each in listed(server)] == ids[::-1]
    assert is_blocked(server, f"api_key={SECRET}")
    assert SECRET.encode() not in next(server.folder.glob("state/**/state.db")).read_bytes()


def test_a_list_is_imported_and_moves_to_another_store(start, redis, write):
    lines = [json.dumps({"action": "block", "attributes": {"user": f"u{n}"}, "for": "1h"})
             for n in range(2500)]
    source, target = start(), start("--store", redis.url)
    saved = write("\ufeff" + "\r\n".join(lines) + "\r\n\r\n", "list.jsonl")
    assert command(source, "overrides", "--import", saved).stdout == "Imported 2500.\n"

    exported = listed(source)
    ended = {"action": "block", "limit": "address", "ends": "2001-01-01T00:00:00Z"}
    result = command(target, "overrides", "--import", "-",
                     stdin=json.dumps([exported[0], ended, *exported[1:]]))
    assert result.stdout == "Imported 2500, and left out 1 that had ended.\n"
    later = start("--store", redis.url)
    assert [each["id"] for each in listed(later)] == [each["id"] for each in exported]
    assert is_blocked(later, "user=u0") and not is_blocked(later, "user=u2500")

    stranger = start(env={"RATEWELL_KEY_SECRET": "another"})
    assert "another RATEWELL_KEY_SECRET" in command(
        stranger, "overrides", "--import", "-", stdin=json.dumps(exported)).stderr


@pytest.mark.parametrize("content, message", [
    ("192.0.2.1\n192.0.2.2\n", 'as in {"action": "block"'),
    ('["192.0.2.1"]', "entry 1 is no override"),
    ('[{"action": "block"},]', "near byte 22"),
    ('{"action": "block", "limit": "address"}\n' * 1500 + '\n{"action": "blok"}', "line 1502: "),
    ("", "is empty"),
], ids=["addresses", "strings", "comma", "long", "empty"])
def test_a_bad_import_says_where(start, write, content, message):
    assert message in command(start(), "overrides", "--import", write(content, "list")).stderr


def test_a_likely_mistake_is_set_with_a_warning(start):
    server = start()
    assert "no rule reads the attribute 'usr'" in command(server, "block", "usr=a").stderr
    assert "no wildcard" in command(server, "block", "path=/admin/*").stderr
    assert command(server, "block", "customer=a", "header.x=b").stderr == ""


def test_one_that_new_rules_leave_idle_is_marked_and_can_be_restored(start, write):
    server = start()
    command(server, "block", "--limit", "monthly")
    write(RULES.replace("name: monthly", "name: renamed"))
    eventually(lambda: "overrides have no effect" in str(server.health()["warnings"]))
    assert "has no effect: no limit is named 'monthly'" in command(server, "overrides").stdout
    saved = server.get("/v1/overrides").body.decode()
    assert command(server, "overrides", "--import", "-", stdin=saved).stdout == "Imported 1.\n"


def test_every_change_is_logged(start):
    server = start()
    for number in range(250):
        block(server, user=number)
    assert server.log.count("set override") == 250


def test_there_may_be_200_000(start, store):
    server = start("--store", store)
    lines = "\n".join(f'{{"action":"block","attributes":{{"ip":"10.{n >> 16}.{n >> 8 & 255}.'
                      f'{n & 255}"}}}}' for n in range(200_000))
    assert command(server, "overrides", "--import", "-", stdin=lines).stdout == "Imported 200000.\n"
    assert "may be 200000 overrides" in command(server, "block", "user=a").stderr
    assert command(server, "block", "ip=10.0.0.1", "--note", "again").returncode == 0
