"""The variables that a deployment of envoyproxy/ratelimit leaves in the environment."""

import datetime
import time

import pytest
from harness import eventually, ratewell
from test_envoy_rules import CONFIG, ask, brief, descriptor

MERGE = {"MERGE_DOMAIN_CONFIG": "true"}
DEFAULTS = {"SHADOW_MODE": "false", "QUOTA_MODE": "0", "MERGE_DOMAIN_CONFIG": "F",
            "CONFIG_TYPE": "FILE", "BACKEND_TYPE": "redis", "REDIS_PERSECOND": "False",
            "USE_CALENDAR_MONTH_RATE_LIMIT": "f", "USE_CALENDAR_YEAR_RATE_LIMIT": "FALSE",
            "WEEK_RATE_LIMIT_RESET_DAY": "Thursday", "YEAR_RATE_LIMIT_START_MONTH": "January",
            "STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT": "false", "CACHE_KEY_PREFIX": ""}


@pytest.fixture
def folder(write):
    return write(CONFIG, "config/d.yaml").parent


def one_limit(key, value, count, unit="year"):
    return (f"domain: d\ndescriptors: [{{key: {key}, value: '{value}', "
            f"rate_limit: {{unit: {unit}, requests_per_unit: {count}}}}}]")


def test_shadow_mode_counts_and_denies_nothing(serve, folder, store):
    server = serve("--envoy-config", folder, "--store", store, env={"SHADOW_MODE": "true"})
    own = descriptor("own=x", limit={"requestsPerUnit": 1, "unit": "YEAR"})
    for each in [descriptor("user=ann"), descriptor("model=a"), own,
                 descriptor("tokens=a", hitsAddend=70)]:
        assert [ask(server, each).status for _ in range(3)] == [200] * 3
    assert server.metrics()[
        'ratewell_decisions_total{limit="d.model",outcome="shadow_denied",degraded="false"}'] == 2
    assert "SHADOW_MODE is on" in server.log
    server.post("/v1/overrides", {"action": "block", "attributes": {"ip": "192.0.2.1"}})
    assert ask(server, descriptor("remote_address=192.0.2.1")).status == 429


def test_a_switch_is_read_as_go_reads_it(folder):
    def validate(value):
        return ratewell("validate", folder, env={"SHADOW_MODE": value})

    for value in ["1", "t", "T", "true", "True", "TRUE"]:
        assert "SHADOW_MODE is on" in validate(value).stdout
    for value in ["", "0", "f", "F", "false", "False", "FALSE"]:
        result = validate(value)
        assert result.returncode == 0 and "SHADOW_MODE" not in result.stdout
    for value in ["yes", "on", "tRUE", " true"]:
        assert "SHADOW_MODE must be true or false" in validate(value).stderr


def test_quota_mode_makes_every_descriptor_an_alternative(serve, folder):
    server = serve("--envoy-config", folder, env={"QUOTA_MODE": "true"})
    assert [ask(server, descriptor("user=blocked"), descriptor("user=ann")).status
            for _ in range(3)] == [200, 200, 429]


def test_a_limit_with_room_can_be_spared_what_another_refuses(serve, folder):
    server = serve("--envoy-config", folder, env={"STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT": "1"})
    for hits in [70, 70, 0]:
        last = ask(server, *(descriptor(f"{key}=a", hitsAddend=hits)
                             for key in ["spend", "budget"]))
    assert brief(last) == [("OVER_LIMIT", 0), ("OK", 930)]


def test_months_and_weeks_can_follow_the_calendar(serve, write, store):
    write(one_limit("week", "", 5, "week"), "config/a.yaml")
    folder = write(one_limit("month", "", 5, "month"), "config/b.yaml").parent
    server = serve("--envoy-config", folder, "--store", store, env={
        **MERGE, "USE_CALENDAR_MONTH_RATE_LIMIT": "true", "WEEK_RATE_LIMIT_RESET_DAY": "MONDAY"})

    def day_of_reset(asked):
        [status] = ask(server, asked).json["statuses"]
        end = time.time() + int(status["durationUntilReset"][:-1])
        return datetime.datetime.fromtimestamp(round(end, -2), datetime.timezone.utc)

    assert day_of_reset(descriptor("week=a")).strftime("%u %H") == "1 00"
    own = descriptor("own=a", limit={"requestsPerUnit": 1, "unit": "MONTH"})
    for each in [descriptor("month=a"), own]:
        assert day_of_reset(each).strftime("%d %H") == "01 00"


def test_files_of_one_domain_are_merged_at_the_start_and_at_each_reload(serve, write):
    write(one_limit("path", "*abc*", 1), "config/a.yaml")
    folder = write(one_limit("path", "*b*", 2), "config/b.yaml").parent
    for command in [["validate"], ["serve", "--http", "127.0.0.1:0", "--envoy-config"]]:
        refused = ratewell(*command, folder)
        assert refused.returncode == 2 and "MERGE_DOMAIN_CONFIG=true" in refused.stderr
    assert "2 limits in 1 domain\n" in ratewell("validate", folder, env=MERGE).stdout
    server = serve("--envoy-config", folder, env=MERGE)

    def limit(path):
        [status] = ask(server, descriptor(f"path={path}", hitsAddend=0)).json["statuses"]
        return status.get("currentLimit", {}).get("requestsPerUnit")

    assert [limit(path) for path in ["abc", "ab", "c"]] == [1, 2, None]
    write(one_limit("path", "c", 3), "config/c.yaml")
    eventually(lambda: limit("c") == 3)
    write(one_limit("path", "c", 4), "config/d.yaml")
    eventually(lambda: "d.yaml:2: another descriptor" in server.log)
    assert limit("c") == 3
    assert "d.yaml:2: another descriptor" in ratewell("validate", folder, env=MERGE).stderr


@pytest.mark.parametrize("name, value", [
    ("CONFIG_TYPE", "GRPC_XDS_SOTW"), ("BACKEND_TYPE", "memcache"), ("REDIS_PERSECOND", "true"),
    ("USE_CALENDAR_YEAR_RATE_LIMIT", "1"), ("WEEK_RATE_LIMIT_RESET_DAY", "Sunday"),
    ("QUOTA_MODE", "yes")])
def test_what_cannot_be_honoured_stops_the_start(folder, name, value):
    for command in [["validate"], ["serve", "--http", "127.0.0.1:0", "--envoy-config"]]:
        refused = ratewell(*command, folder, env={name: value})
        assert refused.returncode == 2 and name in refused.stderr and value in refused.stderr


def test_a_key_prefix_must_be_given_as_a_flag(serve, folder, redis):
    flags, env = ["--envoy-config", folder, "--store", redis.url], {"CACHE_KEY_PREFIX": "eu"}
    refused = ratewell("serve", "--http", "127.0.0.1:0", *flags, env=env)
    assert refused.returncode == 2 and "--prefix" in refused.stderr
    assert ask(serve(*flags, "--prefix", "eu", env=env), descriptor("user=ann")).status == 200


def test_default_values_change_nothing(serve, folder):
    server = serve("--envoy-config", folder, env=DEFAULTS)
    assert ask(server, descriptor("user=blocked"), descriptor("user=ann")).status == 429


def test_they_are_not_read_without_envoys_configuration(serve):
    server = serve("--rate", "1/hour", "--grpc", "127.0.0.1:0",
                   env={"SHADOW_MODE": "true", "CONFIG_TYPE": "other", "QUOTA_MODE": "yes"})
    assert [ask(server, descriptor("remote_address=192.0.2.1")).status for _ in "12"] == [200, 429]
