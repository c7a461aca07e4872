import json
import re
import signal
import subprocess

from harness import ROOT, eventually, raw_post

ALERTS = ROOT / "deploy/prometheus/alerts.yaml"


def test_metrics_count_each_outcome_and_pass_promtool(serve, redis, write):
    server = serve("--store", redis.url, "--threads", 2, "--rules", write("""limits:
      - {name: real, match: {path: /a}, rate: 3/hour}
      - {name: trial, match: {path: /a}, rate: 1/hour, shadow: true}
      - {name: user, match: {path: /a}, per: user, rate: 9/hour}"""))
    for target in ["check?path=/a"] * 2 + ["peek?path=/a", "check?path=/b", "check?cost=x"]:
        server.post(f"/v1/{target}")
    redis.kill()
    assert [server.post("/v1/check?path=/a").status for _ in range(2)] == [200, 429]

    metrics = server.metrics()
    decisions = {tuple(re.findall('"(.*?)"', name)): count for name, count in metrics.items()
                 if name.startswith("ratewell_decisions_total") and count}
    assert decisions == {
        ("real", "allowed", "false"): 2, ("real", "allowed", "true"): 1,
        ("real", "denied", "true"): 1, ("trial", "allowed", "false"): 1,
        ("trial", "shadow_denied", "false"): 1, ("trial", "shadow_denied", "true"): 2,
        ("user", "skipped", "false"): 4}
    assert {name: metrics[f"ratewell_{name}"] for name in EXPECTED} == EXPECTED
    subprocess.run(["promtool", "check", "metrics"], input=server.get("/metrics").body, check=True)


EXPECTED = {
    'requests_total{outcome="allowed"}': 3, 'requests_total{outcome="unjudged"}': 1,
    'failures_total{cause="bad_request"}': 1, "decision_duration_seconds_count": 7,
    "redis_call_duration_seconds_count": 6, "redis_batch_size_sum": 6, "keys_held": 2,
    "redis_servers_down": 1}


def test_a_hundred_thousand_clients_make_no_more_series_than_one(serve):
    server = serve("--rate", "5/hour")
    server.post("/v1/check?key=first")
    series = set(server.metrics())
    with server.connect() as connection:
        for thousand in range(100):
            connection.send("".join(raw_post(f"/v1/check?key={thousand}-{n}") for n in range(1000)))
            connection.skip_replies(1000)
    assert set(server.metrics()) == series
    assert server.metrics()["ratewell_keys_held"] == 100_001


def test_the_alerts_are_valid_and_name_real_metrics(serve):
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)
    served = {name.split("{")[0] for name in serve().metrics()}
    assert set(re.findall(r"ratewell_\w+", ALERTS.read_text())) <= served


def test_json_logs_keep_a_file_name_as_text(serve, write):
    file = write("limits: [{name: a, rate: 1/s}]", 'a"\n\x1b.yaml')
    server = serve("--rules", file, env={"RATEWELL_LOG_FORMAT": "text"})
    file.write_text("nonsense")
    eventually(lambda: r'a"\x0a\x1b.yaml:1' in server.log)

    file.write_text("limits: [{name: a, rate: 1/s}]")
    server = serve("--rules", file, "--log-format", "json")
    file.write_text("nonsense")
    eventually(lambda: "keeping the old rules" in server.log)
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert lines[-1]["level"] == "warning" and 'a"' in lines[-1]["message"]


def test_a_flood_cannot_fill_the_log(serve, write):
    limits = "".join(f"- {{name: l{i}, per: user, rate: 1/s}}\n" for i in range(2000))
    server = serve("--rules", write("limits:\n" + limits))
    for _ in range(20):
        server.post("/v1/check")
        server.get("/v1/auth/nginx")
    assert server.log.count("\n") < 220

    def says_so():
        server.process.send_signal(signal.SIGHUP)
        return "lines were dropped" in server.log
    eventually(says_so)


def test_rules_under_which_too_many_limits_apply_are_warned_of(serve, write):
    rules = write("limits:\n" + "".join(f"- {{name: l{i}, rate: 1/s}}\n" for i in range(1001)))
    server = serve("--rules", rules)
    [warning] = server.get("/healthz").json["warnings"]
    assert "1001 limits have no 'match'" in warning and warning in server.log
