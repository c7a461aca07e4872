"""The Grafana dashboard's queries, in a real Prometheus that scrapes real servers."""

import json
import math
import re
from urllib.parse import urlencode

import pytest
from harness import ROOT, Client, Process, accepts, eventually, free_port

DASHBOARD = json.loads((ROOT / "deploy/grafana/ratewell.json").read_text())
QUERIES = {panel["title"]: panel["targets"] for panel in DASHBOARD["panels"] if "targets" in panel}
WINDOW_SECONDS = 600
RULES = """limits:
  - {name: login, match: {path: /a}, rate: 3/hour, lockout: 2h}
  - {name: trial, match: {path: /a}, rate: 1/hour, shadow: true}
  - {name: user, match: {path: /a}, per: user, rate: 9/hour}
  - {name: search, match: {path: /b}, rate: 100/hour}
"""


def instance_of(server):
    return f"127.0.0.1:{server.port}"


def expanded(query, **chosen):
    """As Grafana fills in its variables. By default each is All."""
    values = {"__rate_interval": f"{WINDOW_SECONDS}s", "job": "limiter", **{
        each["name"]: each["allValue"] for each in DASHBOARD["templating"]["list"]
        if "allValue" in each}, **chosen}
    return re.sub(r"\$(\w+)", lambda name: values[name[1]], query)


class Prometheus(Process):
    def __init__(self, folder, instances):
        self.port = free_port()
        jobs = {"limiter": instances, "other": [f"127.0.0.1:{self.port}"]}
        config = folder.with_suffix(".yaml")
        config.write_text(json.dumps({"scrape_configs": [
            {"job_name": job, "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
            for job, targets in jobs.items()]}))
        super().__init__(folder, ["prometheus", f"--config.file={config}", "--storage.tsdb.path=.",
                                  f"--web.listen-address=127.0.0.1:{self.port}"])
        self.wait_until(lambda: accepts(self.port) and self.get("/-/ready").status == 200)

    def get(self, target):
        return Client(self.port).get(target)

    def ask(self, route, fields):
        reply = self.get(f"/api/v1/{route}?{urlencode(fields)}")
        assert reply.status == 200, reply.body
        return reply.json["data"]

    def wait_for(self, query):
        """Returns the value, once the query has one."""
        [series] = eventually(lambda: self.ask("query", {"query": query})["result"])
        return float(series["value"][1])

    def last_scrape(self, server):
        return self.wait_for(f'timestamp(ratewell_warnings{{instance="{instance_of(server)}"}})')

    def settled_time(self, servers):
        """One at which all were up, and before which no scrape is still to be stored."""
        time = max(map(self.last_scrape, servers))
        self.wait_for(f"min(timestamp(up)) >= {time}")
        query = f"count(ratewell_warnings) == {len(servers)}"
        return self.ask("query", {"query": query, "time": time})["result"] and time

    def panel(self, title, time, **chosen):
        """Each line's legend and value."""
        lines = {}
        for target in QUERIES[title]:
            fields = {"query": expanded(target["expr"], **chosen), "time": time}
            found = self.ask("query", fields)["result"]
            assert found, f"{title} has no data"
            for series in found:
                legend = target.get("legendFormat", "").replace("{{", "{").replace("}}", "}")
                lines[legend.format(**series["metric"])] = float(series["value"][1])
        return lines

    def choices(self, variable):
        [query] = [each["query"] for each in DASHBOARD["templating"]["list"]
                   if each["name"] == variable]
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", expanded(query)).groups()
        return set(self.ask(f"label/{label}/values", {"match[]": series}))


def test_every_panel_has_data_that_matches_the_traffic(launch, serve, redis, write):
    rules = write(RULES)
    first, second = servers = [serve("--store", redis.url, "--rules", rules) for _ in range(2)]
    instances = [*map(instance_of, servers), f"127.0.0.1:{free_port()}"]
    prometheus = launch(Prometheus, instances)
    prometheus.wait_for("count(up) == 4 and count(ratewell_warnings) == 2")

    for user in "eve", "mallory":
        assert first.post("/v1/overrides", {"action": "block", "attributes": {"user": user}}
                          ).status == 200
    for query in ["path=/a"] * 5 + ["path=/c", "cost=x"] + ["user=eve"] * 4:
        first.post(f"/v1/check?{query}")
    eventually(lambda: second.metrics()['ratewell_overrides{action="block"}'] == 2)
    write(RULES + "  - {name: new, match: {path: /d}, rate: 1/hour}", "next.yaml").replace(rules)
    eventually(lambda: all(each.health()["rules"]["limits"] == 5 for each in servers))
    redis.kill()
    for _ in range(7):
        second.post("/v1/check?path=/b")
    prometheus.wait_for('sum(ratewell_requests_total) == 17 and '
                        'sum(ratewell_rules_reloads_total{result="ok"}) == 2')

    def counts(title, server, seconds_in_unit=1, **chosen):
        """From zero and up to a scrape, Prometheus extrapolates nothing, so these are exact."""
        lines = prometheus.panel(title, prometheus.last_scrape(server),
                                 instance=instance_of(server), **chosen)
        return pytest.approx({legend: rate * WINDOW_SECONDS / seconds_in_unit
                              for legend, rate in lines.items() if rate}, abs=0.1)

    assert counts("Verdicts", first) == {"allowed": 3, "denied": 6, "unjudged": 1}
    assert counts("Failures", first) == {"bad_request": 1}
    assert counts("Denials by limit", first) == {"login": 2}
    assert counts("Shadow denials by limit", first) == {"trial": 4}
    assert counts("Skipped by limit", first) == {"user": 5}
    assert counts("Allowed by limit", first, limit="(login|search)") == {"login": 3}
    assert counts("Lockouts started", first, 60) == {"login": 1}
    assert counts("Blocked", first) == {"blocked": 4}
    assert counts("Rules reloads", second, 60) == {"ok": 1}
    assert counts("Degraded verdicts", second) == {"allowed": 7}

    now = eventually(lambda: prometheus.settled_time(servers))
    shown = {title: prometheus.panel(title, now) for title in QUERIES}
    assert all(math.isfinite(value) for lines in shown.values() for value in lines.values()), shown
    assert shown["Checks"][""] == pytest.approx(sum(
        prometheus.panel("Checks", now, instance=each)[""] for each in instances[:2]))
    assert (shown["Servers up"], shown["Servers down"]) == ({"": 2}, {"": 1})
    assert shown["Overrides in force"] == {"block": 2, "exempt": 0, "rate": 0}
    assert shown["Failing Redis servers"][instance_of(second)] == 1
    assert shown["Outage ledger"] == {instance_of(first): 0, instance_of(second): 1}

    assert prometheus.choices("job") == {"limiter"}
    assert prometheus.choices("instance") == set(instances)
    assert prometheus.choices("limit") >= {"login", "trial", "user", "search", "new"}
