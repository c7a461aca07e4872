"""What Envoy's descriptors mean, asked through POST /json."""

import pytest
import yaml
from harness import ROOT, eventually, ratewell

CONFIG = """
domain: d
descriptors:
  - key: user
    rate_limit: {unit: YEAR, requests_per_unit: 2, name: Per user}
    detailed_metric: true
    value_to_metric: true
    metadata: {any: {thing: 1}}
    descriptors:
      - {key: path, value: /files/*, rate_limit: {unit: year, requests_per_unit: 3}}
      - {key: path, value: /f*, rate_limit: {unit: year, requests_per_unit: 4}}
      - {key: path, value: /files/big, rate_limit: {unit: year, requests_per_unit: 5}}
      - {key: path, value: /shared/*, share_threshold: true,
         rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: user, value: blocked, rate_limit: {unit: second}}
  - {key: user, value: admin, rate_limit: {unlimited: true}}
  - {key: user, value: nothing, rate_limit: , descriptors: }
  - {key: vip, rate_limit: {unit: week, requests_per_unit: 9, replaces: [{name: Per user}]}}
  - {key: trial, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: model, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: tokens, charge_after: true, rate_limit: {rate: 100/hour}}
  - {key: spend, rate_limit: {unit: year, requests_per_unit: 100}}
  - {key: budget, rate_limit: {unit: year, requests_per_unit: 1000}}
  - {key: either, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 100}}
  - {key: watched, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 100}}
  - {key: smooth, rate_limit: {unit: hour, requests_per_unit: 1, burst: 3}}
  - {key: odd, rate_limit: {rate: 5/10 minutes}}
"""


def descriptor(*pairs, **more):
    return {"entries": [dict(zip(["key", "value"], pair.split("="))) for pair in pairs], **more}


def ask(server, *descriptors, domain="d", **more):
    return server.post("/json", {"domain": domain, "descriptors": descriptors, **more})


def brief(reply):
    return [(each["code"], each.get("limitRemaining", 0)) for each in reply.json["statuses"]]


@pytest.fixture
def service(serve, write, store):
    return serve("--envoy-config", write(CONFIG, "config/d.yaml").parent, "--store", store)


def test_replies_are_proto3_json(service):
    reply = ask(service, descriptor("user=ann"), descriptor("other=x"), descriptor("user=admin"))
    limited = reply.json["statuses"][0]
    assert 0 < int(limited.pop("durationUntilReset")[:-1]) <= 365 * 86400
    assert (reply.status, reply.json["overallCode"]) == (200, "OK")
    assert limited == {"code": "OK", "limitRemaining": 1,
                       "currentLimit": {"requestsPerUnit": 2, "unit": "YEAR", "name": "Per user"}}
    assert reply.json["statuses"][1:] == [
        {"code": "OK"}, {"code": "OK", "limitRemaining": 4294967295}]
    assert service.health()["warnings"] == []
    assert ask(service, descriptor("user=ann"), domain="unknown").json["statuses"] == [
        {"code": "OK"}]
    assert "check the filter's 'domain'" in service.health()["warnings"][0]
    assert service.get("/healthcheck").body == b"OK"


def test_a_descriptor_is_matched_entry_by_entry(service):
    def limit(*pairs):
        [status] = ask(service, descriptor(*pairs)).json["statuses"]
        return status.get("currentLimit", {}).get("requestsPerUnit")

    assert [limit("user=a", f"path={path}") for path in ["/files/big", "/files/a", "/fun", "/x"]] \
        == [5, 3, 4, None]
    assert limit("user=admin", "path=/files/a") is None
    assert limit("user=a", "path=/files/a", "more=x") is None
    assert limit("user=nothing") is None
    assert ask(service, descriptor("user=blocked")).status == 429


def test_each_value_has_its_own_counter_unless_they_share(service):
    assert [brief(ask(service, descriptor("user=a", f"path=/files/{n}"))) for n in "12"] == [
        [("OK", 2)], [("OK", 2)]]
    assert [ask(service, descriptor(f"user={user}", f"path=/shared/{n}")).status
            for user, n in ["a1", "a2", "b3"]] == [200, 429, 200]


def test_a_denial_charges_no_descriptor_and_says_when_to_retry(service):
    ask(service, descriptor("user=ann"), hitsAddend=2)
    denied = ask(service, descriptor("user=bob"), descriptor("user=ann"))
    assert (denied.status, brief(denied)) == (429, [("OK", 2), ("OVER_LIMIT", 0)])
    headers = {each["key"]: each["value"] for each in denied.json["responseHeadersToAdd"]}
    assert headers["retry-after"] + "s" == denied.json["statuses"][1]["durationUntilReset"]
    assert set(headers) == {"retry-after", "ratelimit", "ratelimit-policy"}


def test_hits_add_up_look_or_come_back(service):
    ann = descriptor("user=ann")
    assert brief(ask(service, ann, ann, ann)) == [("OVER_LIMIT", 2)] * 3
    assert brief(ask(service, ann, ann)) == [("OK", 0)] * 2
    assert brief(ask(service, {**ann, "hitsAddend": 0}, hitsAddend=5)) == [("OK", 0)]
    assert brief(ask(service, {**ann, "is_negative_hits": True})) == [("OK", 1)]
    refund = {"domain": "d", "descriptors": [{**ann, "isNegativeHits": True}]}
    assert service.post("/json", refund, {"Origin": "https://example.com"}).status == 403


def test_a_descriptors_own_limit_skips_matching(service):
    own = descriptor("anything=x", limit={"requestsPerUnit": 1, "unit": "YEAR"})
    assert [ask(service, own).status for _ in range(2)] == [200, 429]
    assert ask(service, own, domain="unknown").json["statuses"] == [{"code": "OK"}]


def test_a_replaced_limit_is_not_counted(service):
    reply = ask(service, descriptor("user=ann"), descriptor("vip=ann"))
    assert reply.json["statuses"][0] == {"code": "OK"}
    assert reply.json["statuses"][1]["currentLimit"] == {"requestsPerUnit": 9, "unit": "WEEK"}
    assert brief(ask(service, descriptor("user=ann"))) == [("OK", 1)]


def test_shadow_mode_counts_and_reports_ok(service):
    assert [brief(ask(service, descriptor("trial=a"))) for _ in range(2)] == [[("OK", 0)]] * 2
    assert service.metrics()[
        'ratewell_decisions_total{limit="d.trial",outcome="shadow_denied",degraded="false"}'] == 1


def test_quota_mode_denies_only_when_all_are_over(service):
    a, b = descriptor("model=a"), descriptor("model=b")
    ask(service, a)
    assert brief(ask(service, a, b, descriptor("user=blocked"))) == [
        ("OVER_LIMIT", 0), ("OK", 1), ("OVER_LIMIT", 0)]
    one_left = ask(service, a, b)
    assert (one_left.status, brief(one_left)) == (200, [("OVER_LIMIT", 0), ("OK", 0)])
    none_left = ask(service, a, b, descriptor("user=ann"))
    assert (none_left.status, brief(none_left)[2]) == (429, ("OK", 2))


def test_hits_that_are_charged_after_count_whatever_the_verdict(service):
    def tokens(who, hits, *others):
        return ask(service, descriptor(f"tokens={who}", hitsAddend=hits), *others)

    assert [tokens("a", hits).status for hits in [0, 90, 0, 60, 0, 1]] == [200] * 3 + [429] * 3
    assert brief(tokens("a", 1, descriptor("user=ann"))) == [("OVER_LIMIT", 0), ("OK", 2)]
    assert tokens("b", 70, descriptor("user=blocked")).status == 429
    assert brief(tokens("b", 0)) == [("OK", 30)]


@pytest.mark.parametrize("key, more", [
    ("spend", {}), ("either", {}), ("own", {"limit": {"requestsPerUnit": 100, "unit": "YEAR"}})])
def test_usage_that_is_reported_afterwards_denies_the_next_look(service, key, more):
    def statuses(who, *hits):
        return [ask(service, descriptor(f"{key}={who}", hitsAddend=each, **more)).status
                for each in hits]

    assert statuses("a", 0, 70, 0, 70, 0) == [200, 200, 200, 429, 429]
    assert statuses("b", 0, 10**12, 0) == [200, 429, 429]
    assert statuses("c", 100, 0, 1, 0) == [200, 200, 429, 429]


def test_a_report_may_give_its_hits_for_the_whole_request(service):
    assert [ask(service, descriptor("spend=a"), hitsAddend=70).status for _ in "12"] == [200, 429]
    look = ask(service, descriptor("spend=a", hitsAddend=0), descriptor("user=ann"))
    assert brief(look) == [("OVER_LIMIT", 0), ("OK", 2)]
    headers = {each["key"]: each["value"] for each in look.json["responseHeadersToAdd"]}
    assert headers["retry-after"] + "s" == look.json["statuses"][0]["durationUntilReset"]


def test_a_report_that_one_limit_refuses_still_counts_under_the_others(service):
    for _ in range(2):
        ask(service, descriptor("spend=a", hitsAddend=70), descriptor("budget=a", hitsAddend=70))
    assert brief(ask(service, descriptor("budget=a", hitsAddend=0))) == [("OK", 860)]


def test_a_shadow_limit_counts_reports_too(service):
    assert [brief(ask(service, descriptor("watched=a", hitsAddend=hits)))
            for hits in [70, 70, 0]] == [[("OK", 30)], [("OK", 30)], [("OK", 0)]]
    assert service.metrics()[
        'ratewell_decisions_total{limit="d.watched",outcome="shadow_denied",degraded="false"}'] == 2


def test_denied_requests_cost_later_requests_nothing_whatever_their_hits(service):
    def request(hits):
        return ask(service, *(descriptor(f"{key}=a", hitsAddend=hits)
                              for key in ["spend", "budget"]))

    assert [request(70).status for _ in range(20)] == [200] + [429] * 19
    assert brief(request(30)) == [("OK", 0), ("OK", 900)]


def test_denied_requests_of_one_hit_do_not_show_under_another_limit(service):
    for _ in range(3):
        assert ask(service, descriptor("user=blocked"), descriptor("spend=a")).status == 429
    assert brief(ask(service, descriptor("spend=a", hitsAddend=0))) == [("OK", 100)]


def test_a_flood_of_denied_requests_is_written_to_redis_once(serve, write, redis):
    server = serve("--envoy-config", write(CONFIG, "config/d.yaml").parent, "--store", redis.url)

    def states_after(count):
        for _ in range(count):
            ask(server, descriptor("user=ann"))
        return {key: redis.client.get(key) for key in redis.states()}

    first = states_after(3)
    assert len(first) == 2 and states_after(20) == first


def test_a_reset_from_the_dashboard_forgets_refused_hits(service):
    ask(service, descriptor("spend=a", hitsAddend=500))
    [row] = service.get("/dashboard/live").json["limits"]["d.spend"]["denied"]
    [limit] = service.post("/dashboard/reset", {"handle": row["handle"]}).json["limits"]
    assert limit["remaining"] == 100
    assert brief(ask(service, descriptor("spend=a", hitsAddend=0))) == [("OK", 100)]


def test_a_limit_may_have_any_rate_and_algorithm(service):
    assert [ask(service, descriptor("smooth=a")).status for _ in range(4)] == [200] * 3 + [429]
    assert ask(service, descriptor("odd=a")).json["statuses"][0]["currentLimit"] == {
        "requestsPerUnit": 30, "unit": "HOUR"}


def test_native_rules_judge_the_descriptors_as_one_request(serve, write):
    server = serve("--rules", write("""limits:
      - {name: site, match: {domain: d}, rate: 9/hour}
      - {name: address, per: ip, rate: 5/hour, on_missing: deny}
      - {name: user, match: {generic_key.2: b}, per: user, rate: 1/hour}"""))
    both = [descriptor("remote_address=2001:db8::1"),
            descriptor("generic_key=a", "generic_key=b", "user=ann")]
    assert brief(ask(server, *both)) == [("OK", 4), ("OK", 0)]
    assert brief(ask(server, *both)) == [("OK", 4), ("OVER_LIMIT", 0)]
    assert ask(server, descriptor("user=bob")).status == 429
    assert server.post("/v1/peek?domain=d&limit=site").remaining == 8


def test_a_bad_request_is_400(serve):
    server = serve("--rate", "5/hour")
    ann = descriptor("user=ann")
    for reply in [ask(server, ann, domain=""), ask(server), ask(server, *[ann] * 257),
                  ask(server, ann, hitsAddend=-1), ask(server, {**ann, "hitsAddend": 2**64 - 1}),
                  ask(server, {**ann, "limit": {"requestsPerUnit": 1}}),
                  server.post("/json", "{"), server.post("/json", '{"a":' * 9000)]:
        assert reply.status == 400 and reply.json["detail"]


@pytest.mark.parametrize("line, cause", [
    ("{key: a, rate_limt: {}}", "did you mean 'rate_limit'?"),
    ("{key: a}, {key: a}", "another descriptor"),
    ("{value: a}", "needs a key"),
    ("{key: a, rate_limit: {unit: minutes}}", "did you mean 'minute'?"),
    ("{key: a, rate_limit: {unit: day, unlimited: true}}", "takes no unit"),
    ("{key: a, rate_limit: {unit: day, rate: 1/s}}", "not both"),
    ("{key: a, rate_limit: {unit: day, name: n, replaces: [{name: n}]}}", "another limit"),
    ("{key: a, value: b, share_threshold: true}", "with a *"),
])
def test_validate_names_a_mistake_in_a_folder(write, line, cause):
    folder = write("\ufeffdomain: good\r\ndescriptors: []\r\n", "config/a.yaml").parent
    assert ratewell("validate", folder).returncode == 0
    write(f"domain: d\ndescriptors: [{line}]", "config/b.yaml")
    result = ratewell("validate", folder)
    assert result.returncode == 2 and "b.yaml:2: " in result.stderr and cause in result.stderr


def test_a_linked_folder_is_read_and_a_lone_file_is_pointed_to_its_folder(write):
    folder = write("domain: a", "config/a.yaml").parent
    (folder / "more").symlink_to(write("domain: b", "config/..data/more/b.yaml").parent)
    assert "in 2 domains" in ratewell("validate", folder).stdout
    assert "give its folder" in ratewell("validate", folder / "a.yaml").stderr
    (folder / "circle").symlink_to(".")
    assert ratewell("validate", folder).returncode == 2


def test_the_folder_is_reloaded_and_counts_are_kept(serve, write):
    folder = write(CONFIG, "config/d.yaml").parent
    write(CONFIG, "config/..data/d.yaml")
    server = serve("--envoy-config", folder)
    ask(server, descriptor("user=ann"))
    write(CONFIG, "config/twin.yaml")
    eventually(lambda: "another file has the domain" in server.log)
    write(CONFIG.replace("domain: d", "domain: e"), "config/twin.yaml")
    write(CONFIG.replace("requests_per_unit: 2", "requests_per_unit: 20"), "config/d.yaml")
    eventually(lambda: brief(ask(server, descriptor("user=ann", hitsAddend=0))) == [("OK", 19)])
    assert brief(ask(server, descriptor("user=ann"), domain="e")) == [("OK", 1)]


def test_a_file_may_have_a_name(write):
    folder = write("name: n\n" + CONFIG, "config/d.yaml").parent
    assert "in 1 domain\n" in ratewell("validate", folder).stdout


def test_that_services_redis_url_without_a_store_stops_the_start():
    result = ratewell("serve", "--http", "127.0.0.1:0", "--envoy-config", ROOT / "examples/envoy",
                      env={"REDIS_URL": "secret@cache:6379"})
    assert result.returncode == 2 and "--store" in result.stderr and "secret" not in result.stderr


def test_the_kubernetes_manifests_arguments_and_configuration_start_a_server(serve, write, redis):
    config, deployment, _ = yaml.safe_load_all(
        (ROOT / "deploy/kubernetes/ratewell.yaml").read_text())
    folder = write(config["data"]["edge.yaml"], "config/edge.yaml").parent
    arguments = " ".join(deployment["spec"]["template"]["spec"]["containers"][0]["args"][1:])
    for old, new in [("/etc/ratewell/config", str(folder)), ("0.0.0.0:8080", "127.0.0.1:0"),
                     ("0.0.0.0:8081", "127.0.0.1:0")]:
        arguments = arguments.replace(old, new)
    server = serve(*arguments.split(), env={"RATEWELL_STORE": redis.url})
    assert brief(ask(server, descriptor("remote_address=a"), domain="edge")) == [("OK", 99)]


def test_descriptors_that_reach_too_many_limits_together_are_refused(serve, write, redis):
    limits = "".join(f"- {{name: log{i}, per: user, rate: 5/h}}\n" for i in range(128))
    server = serve("--rules", write("limits:\n" + limits), "--store", redis.url)
    descriptors = [{"entries": [{"key": "user", "value": str(i)}]} for i in range(256)]
    refused = server.post("/json", {"domain": "d", "descriptors": descriptors})
    assert refused.status == 400 and "over 1000 limits" in refused.json["detail"]
    assert not redis.client.keys("*log*")
