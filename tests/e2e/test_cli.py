import json
import subprocess

import pytest
from harness import BUILD, ROOT, environment, free_port, ratewell

EXAMPLE_RULES = ROOT / "examples/rules.yaml"


def test_the_calls_share_state_and_exit_with_their_verdict(redis):
    def call(verb, *more):
        result = ratewell(verb, "--store", redis.url, "--rate", "3/h", "--json", *more, "key=alice")
        return result.returncode, json.loads(result.stdout)["limits"][0]["remaining"]

    assert call("check", "--cost", 2) == (0, 1)
    assert call("check", "--cost", 2) == (1, 1)
    assert call("peek") == (0, 1)
    assert call("charge", "--cost", 2) == (0, 0)
    assert call("peek") == (1, 0)
    assert call("refund", "--cost", 2) == (0, 1)
    assert call("reset") == (0, 3)


def test_a_verdict_reads_as_text(redis):
    flags = ["--store", redis.url, "--rules", EXAMPLE_RULES, "user=alice", "path=/api/a"]
    assert ratewell("check", "--cost", 5, *flags).stdout == (
        "allowed\n  user: 0 of 5 left, full in 60s\n  api: skipped without 'ip'\n")
    assert ratewell("check", *flags).stdout.startswith("denied; retry after ")


def test_wait_holds_on_until_admitted(redis):
    flags = ["--store", redis.url, "--rate", "1/500ms"]
    assert ratewell("charge", *flags, "--cost", 2).returncode == 0
    assert ratewell("check", *flags, "--wait", "30s").returncode == 0
    hourly = ["--store", redis.url, "--rate", "1/h", "--wait", "30m"]
    assert [ratewell("check", *hourly).returncode for _ in range(2)] == [0, 1]


def test_no_applicable_limit_is_an_error(redis):
    result = ratewell("check", "--store", redis.url, "--rules", EXAMPLE_RULES, "usr=alice")
    assert result.returncode == 2
    assert "needs the attribute 'user'" in result.stderr


def test_an_absent_redis_is_an_error():
    result = ratewell("check", "--store", f"redis://127.0.0.1:{free_port()}", "--rate", "1/s")
    assert (result.returncode, result.stdout) == (2, "")
    assert "refused" in result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("", "Examples:"),
    ("srve", "did you mean 'serve'?"),
    ("serve --rul x", "did you mean '--rules'?"),
    ("serve --rate", "--rate"),
    ("serve --rate 1/s --rate 2/s", "--rate"),
    ("serve --rate 0.5/s", "write 1/2s"),
    ("serve --rate 1/s --rules x", "not both"),
    ("serve --burst 5", "go with --rate"),
    ("serve --rate 1/s --burst 5 --algorithm sliding_log", "burst is for"),
    ("serve --rules absent.yaml", "cannot read absent.yaml: No such file"),
    ("serve --http 8080", "host:port"),
    ("serve --threads 0", "--threads must be"),
    ("serve --store-timeout 250", "with a unit"),
    ("serve --max-memory lots", "512MiB"),
    ("serve --http 127.0.0.1:0 --store postgres://db", "redis://"),
    ("serve --http 127.0.0.1:0 --store redis://127.0.0.1:1 --prefix {a}", "brace"),
    ("check --rate 1/s key=a", "memory would forget"),
    ("check --store redis://127.0.0.1:1 key=a", "--rules FILE or --rate RATE"),
    ("check --rate 1/s alice", "NAME=VALUE"),
    ("check --rate 1/s --cost 1.5", "cost must be"),
    ("validate", "one rules file"),
    ("serve --rules /", "Is a directory"),
    ("serve --envoy-config absent", "not a readable folder"),
    ("serve --tls-key key.pem", "needs --tls-cert"),
    ("validate /dev/zero", "above 2 MiB"),
    ("replay --rate 1/s absent.jsonl", "cannot read absent.jsonl"),
])
def test_a_bad_command_line_names_its_cause(arguments, cause):
    result = ratewell(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("arguments", ["serve URL", "serve --stor URL", "serve --stor=URL", "URL",
                                       "check URL", "serve --rules URL", "serve --http URL"])
def test_a_misplaced_url_does_not_show_its_password(arguments):
    result = ratewell(*arguments.replace("URL", "redis://:hunter2=@127.0.0.1:1").split())
    assert result.returncode == 2
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("command", ["", "serve", "check", "reset", "validate", "replay"])
def test_help_shows_examples(command):
    result = ratewell(*command.split(), "--help")
    assert result.returncode == 0
    assert f"  ratewell {command}" in result.stdout.split("Examples:")[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_validate_shows_how_a_file_is_read(encoding, write):
    saved = EXAMPLE_RULES.read_text().replace("\n", "\r\n").encode(encoding)
    result = ratewell("validate", write(saved))
    assert result.returncode == 0
    assert "  api: 100/s token_bucket, burst 200, per ip\n" in result.stdout


def test_flags_come_from_the_environment_and_the_command_line_wins(serve):
    env = {"RATEWELL_RULES": str(EXAMPLE_RULES), "RATEWELL_THREADS": "1"}
    assert serve(env=env).post("/v1/check?user=a").json["limits"][0]["name"] == "user"
    assert serve("--rate", "7/m", env=env).post("/v1/check").remaining == 6


def test_the_example_program_limits(store):
    def run():
        result = subprocess.run([BUILD / "examples/example_login", store], env=environment(),
                                capture_output=True, text=True, check=True)
        return [line.split(",")[0] for line in result.stdout.splitlines()]

    assert run() == ["allowed"] * 3 + ["denied"]
    assert run().count("allowed") == (3 if store == "memory" else 0)


def test_validate_lists_what_a_limit_is_for_and_warns_of_likely_mistakes(write):
    result = ratewell("validate", write("""limits:
      - {name: a, match: {paht: /login, method: [GET, HEAD]}, rate: 1/s}
      - name: b
        rate: 1/s
        overrides:
          - {match: {plan: [pro, team]}, rate: 2/s}
          - {match: {plan: pro, customer: acme}, rate: 3/s}
          - {match: {plan: [team, free]}, rate: 4/s}
          - {match: {plan: "pro*"}, rate: 5/s}
      - {name: c, concurrent: 20000}"""))
    assert result.returncode == 0 and "    for paht=*** method=GET|HEAD\n" in result.stdout
    typo, hidden, unreachable = (
        line for line in result.stdout.splitlines() if line.startswith("warning"))
    assert "did you mean 'path'" in typo and "override 2 is hidden" in hidden
    assert "10000 reservations" in unreachable


@pytest.mark.parametrize("rules, message", [
    ("limits: [{name: a, rate: '2000/month,30/second'}]", "write two limits"),
    ("limits: [{name: a, rate: 200 per day; 50 per hour}]", "write two limits"),
    ("limits:\n\t- name: a\n\t  rate: 1/s", "not tabs"),
    ("limits:\n  - name: a\n\trate: 1/s", "not tabs"),
    ("limits:\n\u00a0\u00a0- name: a\n\u00a0\u00a0  rate: 1/s", "no-break space"),
])
def test_rules_as_people_paste_them_get_a_message_that_names_the_cause(write, rules, message):
    assert message in ratewell("validate", write(rules)).stderr
