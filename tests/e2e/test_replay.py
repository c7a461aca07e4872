import json
import subprocess

import pytest
from harness import PROGRAM, ROOT, environment, ratewell

TIMELINES = json.loads((ROOT / "tests/cases/timelines.json").read_text())


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def decisions(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("timeline", TIMELINES, ids=lambda timeline: timeline["name"])
def test_every_step_of_a_timeline_matches(timeline, store, write):
    steps = [dict(step) for step in timeline["steps"]]
    expected = [step.pop("expect", None) for step in steps]
    result = ratewell("replay", "--rules", write(json.dumps(timeline["rules"])), "--store", store,
                      "--decisions", "-", stdin=lines(steps))
    found = decisions(result)
    assert [(each.pop("file"), each.pop("line")) for each in found] == [
        ("-", number + 1) for number in range(len(steps))]
    for limit in (limit for decision in found for limit in decision.get("limits", [])):
        assert max(limit["limit"] - limit.pop("used"), 0) == limit["remaining"]
    assert found == [
        {**fields, "degraded": False, "skipped": []} if fields else {} for fields in expected]


def test_requests_are_judged_in_time_order_with_ties_in_file_order(write):
    first = write(lines([{"time": 30, "cost": 1}, {"time": 10, "cost": 2}]), "first")
    second = write(lines([{"time": "1970-01-01T01:00:10+01:00", "cost": 4}]), "second")
    result = ratewell("replay", "--rate", "10/m", "--decisions", first, second)
    assert [each["limits"][0]["remaining"] for each in decisions(result)] == [8, 4, 3]
    assert [(each["file"], each["line"]) for each in decisions(result)] == [
        (str(first), 2), (str(second), 1), (str(first), 1)]


def test_a_file_from_windows_reads_as_a_clean_one(write):
    clean = lines([{"time": 1}, {"time": 2}])
    saved = "\ufeff" + clean.replace("\n", "\r\n\r\n").rstrip()
    results = [ratewell("replay", "--rate", "1/m", write(text, "log")) for text in (clean, saved)]
    assert results[0].stdout == results[1].stdout
    assert "2 requests matched, 1 denied" in results[0].stdout


@pytest.mark.parametrize("line, cause", [
    ('{"time": 2, "cost": -1}', "cost must be"),
    ('{"time": 2, "op": "chek"}', "did you mean 'check'?"),
    ('{"time": 1798761600250}', "not milliseconds"),
    ('{"time": "yesterday"}', "RFC 3339"),
    ('{"cost": 1}', "no 'time'"),
    ('{"time": 2, "limit": "other"}', "no limit is named"),
    ('{"time": 2', "not valid JSON"),
    (" " * (1 << 21), "above 1 MiB"),
], ids=lambda value: value[:30])
def test_a_bad_line_is_named(line, cause, write):
    among = write('{"time": 1}\n' + line + '\n{"time": 3}\n', "log")
    result = ratewell("replay", "--rate", "1/m", "--decisions", among)
    assert [each["line"] for each in decisions(result)] == [1, 3]
    assert "log:2: " in result.stderr and cause in result.stderr
    alone = ratewell("replay", "--rate", "1/m", write("\n" + line, "log"))
    assert alone.returncode == 2 and "log:2: " in alone.stderr and cause in alone.stderr


def test_it_keeps_apart_from_live_state_and_cleans_up(redis):
    flags = ["--rate", "1/h", "--store", redis.url]
    assert ratewell("check", *flags, "key=0").returncode == 0
    before = redis.client.keys()
    records = [{"time": 1, "attributes": {"key": number}} for number in range(600)]
    result = ratewell("replay", *flags, "--decisions", "-", stdin=lines(records))
    assert [each["allowed"] for each in decisions(result)] == [True] * 600
    assert redis.client.keys() == before


def test_keys_outlast_the_run_and_go_when_the_reader_does(redis, write):
    records = write(lines({"time": 1, "attributes": {"key": n}} for n in range(5000)), "log")
    command = [PROGRAM, "replay", "--rate", "1/1ms", "--store", redis.url, "--decisions", records]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as replay:
        replay.stdout.readline()
        assert redis.client.ttl(redis.client.randomkey()) > 3600
    assert redis.client.keys() == []


def test_expectations_make_a_test_of_the_rules(write):
    rules = write("limits: [{name: login, per: user, rate: 1/minute}]")

    def replay(*lines):
        text = "\n".join(json.dumps({"time": 1798761600, "attributes": {"user": "ann"}, **line})
                         for line in lines)
        return ratewell("replay", "--rules", rules, "-", stdin=text)

    passed = replay({"expect": "allow"}, {}, {"expect": "deny"})
    assert (passed.returncode, passed.stderr) == (0, "")
    assert "2 of 2 expectations met" in passed.stdout

    failed = replay({"expect": "deny"}, {"expect": "allow"}, {"expect": "deny", "attributes": {}})
    assert (failed.returncode, failed.stderr.splitlines()) == (1, [
        "-:1: expected deny, but 'login' allowed it", "-:2: expected allow, but 'login' denied it",
        "-:3: expected deny, but no enforced limit applies"])

    assert replay({"cots": 1}, {"expect": "allow"}).returncode == 1
    for slip, cause in [({"expect": "alow"}, "allow"), ({"expects": "deny"}, "'expect'"),
                        ({"expect": "deny", "cots": 2}, "'cost'"),
                        ({"expect": "deny", "limit": "other"}, "'other'"),
                        ({"expect": "deny", "op": "reset"}, "for a check")]:
        broken = replay({}, slip)
        assert broken.returncode == 1 and broken.stderr.startswith("-:2: ")
        assert cause in broken.stderr
