from harness import ratewell

RULES = """show: plan
limits:
  - {name: login, match: {method: POST, path: /login}, per: ip, rate: 5/minute}
  - {name: api, match: {path: /api/*}, unless: {ip: 10.0.0.0/8}, per: ip, rate: 9/s, burst: 20}
  - name: plan
    per: user
    ignore_case: true
    rate: 10/day
    count_from: quota
    overrides: [{match: {plan: pro}, rate: 99/day}]
  - {name: strict, per: tenant, rate: 1/s, on_missing: deny, shadow: true}
  - {name: exports, per: user, concurrent: 2}"""


def explain(write, *pairs):
    result = ratewell("explain", "--rules", write(RULES), *pairs)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_it_gives_each_subject_and_rate_and_why_the_others_do_not_apply(write):
    assert explain(write, "method=get", "path=/API/a/../b", "ip=2001:db8::7", "user=Ann",
                   "plan=pro", "--cost", 3) == [
        "Apply:",
        "  api: 9/s token_bucket, burst 20 for ip=2001:db8::, at a cost of 3",
        "  plan: 99/day sliding_log for user=ann, at a cost of 3; by the override for plan=pro",
        "  strict: would deny the request, which lacks 'tenant'",
        "  exports: 2 concurrent for user=Ann, at a cost of 3; that can never fit; "
        "only to a reservation, or the middleware",
        "Do not apply:",
        "  login: it is for method=POST, and the request has 'GET'"]


def test_an_exemption_a_missing_attribute_and_a_count_are_named(write):
    assert explain(write, "path=/api", "ip=10.1.2.3", "tenant=t")[2:] == [
        "Do not apply:",
        "  login: it is for method=POST, and the request has none",
        "  api: it exempts ip=10.0.0.0/8",
        "  plan: the request lacks 'user'",
        "  exports: the request lacks 'user'"]
    assert explain(write, "user=a\x1b", "plan=pro", "quota=7")[1] == (
        "  plan: 7/day sliding_log for user=a\\x1b, at a cost of 1; the count is from 'quota'")


def test_a_pattern_that_may_be_a_key_is_masked(write):
    rules = write("limits: [{name: a, match: {token: sk-vip}, rate: 1/s}]")
    assert "it is for token=***," in ratewell("explain", "--rules", rules).stdout


def test_a_request_that_a_server_would_refuse_is_an_error(write):
    result = ratewell("explain", "--rules", write(RULES), "ip=nowhere")
    assert result.returncode == 2 and "would refuse" in result.stderr
