import json
import random

import pytest
from harness import ALGORITHMS, log_line, ratewell, replay_summary


def crowd():
    """Subject n sends n requests within a minute, and as many an hour later."""
    return "".join(log_line(start + index * 59 // n, f"10.0.{n // 256}.{n % 256}")
                   for start in (0, 3600) for n in range(1, 201) for index in range(n))


def test_the_figures_of_a_known_crowd(write):
    summary = replay_summary("--rate", "150/minute", write(crowd(), "log"))
    [limit] = summary["limits"]
    assert (limit["matched"], limit["denied"]) == (200 * 201, 50 * 51)
    assert (limit["subjects_seen"], limit["subjects_affected"]) == (200, 50)
    assert limit["denied_most"][:2] == [{"subject": "ip=10.0.0.200", "denied": 100},
                                        {"subject": "ip=10.0.0.199", "denied": 98}]
    peaks = limit["peak_use"]
    assert (peaks["p99"], peaks["p99_9"], peaks["max"]) == (198, 200, 200)
    assert peaks["distribution"][-2:] == [{"from": 101, "to": 150, "subjects": 50},
                                          {"from": 151, "to": 200, "subjects": 50}]
    for traffic in summary["traffic"], limit["traffic"]:
        assert sum(traffic["denied"][:2]) == sum(traffic["denied"][120:]) == 25 * 51
        assert traffic["step_s"] == 30


@pytest.mark.parametrize("most_cost", [1, 900])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_n_for_all_is_the_least_that_denies_nobody(write, algorithm, most_cost):
    chance = random.Random(1)
    log = write("".join(json.dumps({
        "time": round(second, 3), "key": chance.randrange(4), "cost": chance.randint(1, most_cost)})
        + "\n" for second in sorted(chance.uniform(0, 900) for _ in range(1500))), "log")

    def under(n):
        return replay_summary("--rate", f"{n}/minute", "--algorithm", algorithm, log)["limits"][0]

    enough = under(5)["peak_use"]["max"]
    assert under(enough)["denied"] == 0
    # A full bucket also has its refill, so it can do with less.
    assert under(enough - 1)["denied"] > 0 or algorithm.endswith("bucket")


def test_a_limit_is_not_judged_on_an_attribute_that_the_log_lacks(write):
    rules = write("""limits:
      - {name: a, per: tenant, rate: 1/s, on_missing: deny}
      - {name: b, per: header.x-api-key, rate: 1/s, on_missing: share}
      - {name: c, per: ip, rate: 1/s, cost: tokens}
      - {name: d, per: ip, rate: 1/s, match: {host: site.test}}
      - {name: e, per: ip, rate: 1/s, match: {path: /other}}
      - {name: f, per: header.user-agent, rate: 1/s, on_missing: deny}""")
    log = write(log_line() * 3, "log")
    assert [(limit["matched"], limit["denied"], limit["missing"])
            for limit in replay_summary("--rules", rules, log)["limits"]] == [
        (0, 0, "tenant"), (0, 0, "header.x-api-key"), (0, 0, "tokens"), (0, 0, "host"),
        (0, 0, None), (3, 3, None)]
    assert ratewell("replay", "--rules", rules, log).stdout.count("Not judged") == 4


def test_what_a_limit_was_judged_without_is_named(write):
    rules = write("limits: [{name: a, per: user | ip, rate: 1/s, unless: {header.x-key: '*'}}]")
    [limit] = replay_summary("--rules", rules, write(log_line(), "log"))["limits"]
    assert limit["judged_without"] == ["header.x-key", "user"]


def test_a_subject_under_an_override_has_no_say_in_n(write):
    rules = write("limits: [{name: a, per: user, rate: 5/s, "
                  "overrides: [{match: {user: pro}, rate: 50/s}]}]")
    log = write(log_line(user="pro") * 40 + log_line(user="free") * 3, "log")
    [limit] = replay_summary("--rules", rules, log)["limits"]
    assert (limit["subjects_seen"], limit["peak_use"]["max"]) == (2, 3)


def test_the_summary_gives_the_whole_rule(write):
    plans = ", ".join(f"{{match: {{user: u{n}}}, rate: {n}/10m}}" for n in range(12))
    rules = write("show: [user]\nlimits: [{name: a, per: user, rate: 5/10 minutes, match: {path: /}"
                  f", unless: {{key: secret}}, overrides: [{plans}]}}]")
    log = write(log_line(user="u2") * 2 + log_line(user="other"), "log")
    [limit] = replay_summary("--rules", rules, log)["limits"]
    assert limit["clauses"][:3] + limit["clauses"][12:] == [
        "for path=/", "unless key=***", "or 0/10m sliding_log for user=u0", "and 2 more"]
    assert (limit["period"], limit["overridden"]) == ("10m", 2)
    text = ratewell("replay", "--rules", rules, log).stdout
    assert "    for path=/\n" in text and "2 requests under an override" in text


def test_denials_in_shadow_or_for_a_missing_attribute_are_told_apart(write):
    rules = write("""limits:
      - {name: trial, per: ip, rate: 1/hour, shadow: true}
      - {name: keyed, per: query.key, rate: 9/hour, on_missing: deny}""")
    log = write(log_line(request="GET /?key=a HTTP/1.1") * 3 + log_line(), "log")
    summary = replay_summary("--rules", rules, log)
    assert (summary["denied"], summary["shadow_denied"]) == (1, 2)
    assert [(limit["shadow"], limit["denied_for_lack"], limit["lacked"])
            for limit in summary["limits"]] == [(True, 0, None), (False, 1, "query.key")]
    text = ratewell("replay", "--rules", rules, log).stdout
    assert "3 denied in shadow" in text and "1 of those for lack of 'query.key'" in text


def test_terminal_escapes_stay_text(write):
    log = write(log_line(user=r"\x1b[2J\x9b") + "\x1b]0;[a\x07\n" + log_line().replace(
        "Jan", "\x1b[H"), "log\x1b[m")
    result = ratewell("replay", "--rules", write("limits: [{name: a, per: user, rate: 0/s}]"), log)
    assert r"user=\x1b[2J\x9b" in result.stdout and "2 lines could not" in result.stdout
    assert result.stdout.replace("\n", "").isprintable()
